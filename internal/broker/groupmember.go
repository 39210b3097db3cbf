package broker

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/codec"
	"github.com/fanlog/fanlog/internal/consume"
	"github.com/fanlog/fanlog/internal/format"
	coordinator "github.com/fanlog/fanlog/internal/group"
	"github.com/fanlog/fanlog/internal/record"
)

const (
	defaultSession = 30 * time.Second
	minSession     = 100 * time.Millisecond
	maxSession     = 24 * time.Hour
	maxMembers     = 10_000
)

func (h groupHandle) Consume(ctx context.Context, o api.JoinOptions, handle func(context.Context, api.Record) error) error {
	return consume.Group(ctx, h, o, handle)
}

func (h groupHandle) Join(ctx context.Context, o api.JoinOptions) (membership api.Membership, err error) {
	applicant, err := h.checkJoin(o)
	if err != nil {
		return api.Membership{}, err
	}
	op := &joinGroupOp{space: h.namespace.name, name: strings.Clone(h.name)}
	err = h.view(ctx, func(s *space) error {
		if g, ok := s.groups.named.Get(h.name); ok {
			if g.expire(h.b.clock.now()); g.members.CheckJoin() != nil {
				return g.members.CheckJoin()
			}
		}
		op.plan(s, o, h.b.format)
		return countPartitions(s, o.Topics, applicant.Topics)
	})
	if err == nil {
		err = h.b.do(ctx, op)
	}
	if err != nil {
		return api.Membership{}, err
	}
	err = h.report(ctx, func(g *consumerGroup) error {
		if err := cmp.Or(g.members.CheckJoin(), g.checkRoom(), countPartitions(g.space, o.Topics, applicant.Topics)); err != nil {
			return err
		}
		membership = g.members.Join(h.b.clock.now().Time(), applicant)
		g.rebalanced()
		return nil
	})
	if err != nil {
		// Nobody will speak for the member, if it got in at all.
		_ = h.Leave(context.WithoutCancel(ctx), applicant.ID)
		return api.Membership{}, err
	}
	return membership, nil
}

func newMemberID() string { return strings.ToLower(rand.Text()) }

func (g *consumerGroup) checkRoom() error {
	if g.members.Len() >= maxMembers {
		return api.ErrTooLarge.Withf("group %q has the most members that a group may, %d: let some leave or time out", g.name, maxMembers)
	}
	return nil
}

func (h groupHandle) checkJoin(o api.JoinOptions) (coordinator.Applicant, error) {
	applicant := coordinator.Applicant{
		ID:       newMemberID(),
		ClientID: strings.Clone(o.ClientID),
		Topics:   map[string]int{},
		Session:  cmp.Or(o.SessionTimeout, defaultSession),
	}
	switch {
	case len(o.Topics) == 0:
		return applicant, api.ErrInvalid.Withf("the member has no topics: name at least one created topic to read")
	case applicant.Session < minSession || applicant.Session > maxSession:
		return applicant, api.ErrInvalid.Withf("session_timeout cannot be %v: it must be from %v to %v", o.SessionTimeout, minSession, maxSession)
	case o.ClientID != "":
		if err := h.b.checkName("client", o.ClientID); err != nil {
			return applicant, err
		}
	}
	return applicant, h.b.checkName("group", h.name)
}

func countPartitions(s *space, topics []string, counts map[string]int) error {
	for _, name := range topics {
		t, err := s.topic(name)
		if err != nil {
			return err
		}
		counts[t.name] = t.config.Partitions
	}
	return nil
}

// joinGroupOp is the durable part of a join, which the member itself is not.
type joinGroupOp struct {
	space, name string
	// fromLatest are the topics whose partitions without a commit get one at
	// their end. Only the join that creates a group has any: later, that
	// would skip what was published for the group.
	fromLatest []string
	// topics are those that the group reads from now on.
	topics []string
}

func (op *joinGroupOp) plan(s *space, o api.JoinOptions, active format.Version) {
	if _, exists := s.groups.named.Get(op.name); o.FromLatest && !exists {
		op.fromLatest = slices.Clone(o.Topics)
	}
	if active >= format.V2 {
		op.topics = slices.Clone(o.Topics)
	}
}

func (*joinGroupOp) kind() opKind { return opJoinGroup }

func (op *joinGroupOp) code(c *codec.Coder) {
	codec.String(c, &op.space)
	codec.String(c, &op.name)
	codec.Slice(c, &op.fromLatest, codec.String)
	codec.Since(c, format.V2, func(c *codec.Coder) { codec.Slice(c, &op.topics, codec.String) })
}

func (op *joinGroupOp) apply(m *machine) error {
	s := m.spaces[op.space]
	if s == nil {
		return errNamespaceDeleted
	}
	if err := countPartitions(s, slices.Concat(op.fromLatest, op.topics), map[string]int{}); err != nil {
		return err
	}
	g := m.ensureGroup(s, op.name)
	for _, name := range op.topics {
		t, _ := s.topics.Get(name)
		m.startReading(g, t)
	}
	for _, name := range op.fromLatest {
		t, _ := s.topics.Get(name)
		for p := range t.config.Partitions {
			if _, committed := g.offsets[t.source(p)]; !committed {
				m.saveOffset(g, groupOffset{source: t.source(p), next: m.logs.Partition(t.source(p)).End()})
			}
		}
	}
	return nil
}

var errNamespaceDeleted = api.ErrNotFound.Withf("the namespace was deleted during the call")

func (h groupHandle) Heartbeat(ctx context.Context, memberID string) (membership api.Membership, err error) {
	err = h.report(ctx, func(g *consumerGroup) error {
		membership, err = g.members.Heartbeat(h.b.clock.now().Time(), memberID)
		return err
	})
	return membership, h.forMember(err, memberID)
}

func (h groupHandle) Leave(ctx context.Context, memberID string) error {
	return h.forMember(h.visit(ctx, func(g *consumerGroup) error {
		err := g.members.Leave(memberID)
		if err == nil {
			g.rebalanced()
		}
		return err
	}), memberID)
}

// forMember tells a member of a group that does not exist what it can act on.
func (h groupHandle) forMember(err error, memberID string) error {
	if errors.Is(err, api.ErrNotFound) {
		return api.ErrUnknownMember.Withf("group %q does not exist, so it has no member %.200q: join it", h.name, memberID)
	}
	return err
}

// rebalanced follows each change of generation, or of the phase between two.
func (g *consumerGroup) rebalanced() {
	groups := &g.space.groups
	if groups.active == nil {
		groups.active = map[*consumerGroup]struct{}{}
	}
	if groups.active[g] = struct{}{}; g.members.Len() == 0 {
		delete(groups.active, g)
	}
	g.watchers.notify()
}

func (g *consumerGroup) checkIdle() error {
	if n := g.members.Len(); n > 0 {
		return api.ErrGroupActive.Withf("group %q has members (%d): stop them first, or wait for their sessions to run out", g.name, n)
	}
	return nil
}

// evictMembers removes any who joined while a reset or a deletion was on its way.
func (g *consumerGroup) evictMembers() {
	g.members.Clear()
	g.rebalanced()
}

func (g *consumerGroup) expire(now record.Time) {
	if g.members.Expire(now.Time()) {
		g.rebalanced()
	}
}

// expireMembers is for the groups that nobody calls any more.
func (b *Broker) expireMembers(now record.Time) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, s := range b.spaces {
		for g := range s.groups.active {
			g.expire(now)
		}
	}
}

// hasMembers runs with the machine locked.
func (b *Broker) hasMembers() bool {
	for _, s := range b.spaces {
		if len(s.groups.active) > 0 {
			return true
		}
	}
	return false
}
