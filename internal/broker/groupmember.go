package broker

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/machine"
	coordinator "github.com/fanlog/fanlog/internal/machine/group"
	"github.com/fanlog/fanlog/internal/rules/route"
	"github.com/fanlog/fanlog/internal/shard"
	"github.com/fanlog/fanlog/internal/storage/format"
)

const (
	defaultSession = 30 * time.Second
	minSession     = 100 * time.Millisecond
	maxSession     = 24 * time.Hour
	maxMembers     = 10_000
)

func (h groupHandle) Join(ctx context.Context, o api.JoinOptions) (membership api.Membership, err error) {
	o.Topics = slices.Compact(slices.Sorted(slices.Values(o.Topics)))
	if err := h.mayUse(ctx, o.Topics...); err != nil {
		return membership, err
	}
	applicant, err := h.checkJoin(o)
	if err != nil {
		return api.Membership{}, err
	}
	applicant.Selection = route.Spec{Filters: slices.Clone(o.Filters), Syntax: o.Syntax, MatchHeaders: maps.Clone(o.MatchHeaders), Where: o.Where}
	applicant.Selector, err = compileReader(applicant.Selection, h.b.options.Limits)
	if err != nil {
		return api.Membership{}, err
	}
	op := &machine.JoinGroupOp{Namespace: h.namespace.name, Name: strings.Clone(h.name)}
	var starting []foreignPartition // those of the topics that the group begins to read
	err = h.view(ctx, func(v shard.View, s machine.Namespace) error {
		g, missing := v.Group(s, h.name)
		if missing == nil && g.Members.CheckJoin() != nil {
			return g.Members.CheckJoin()
		}
		if missing != nil && o.FromLatest {
			op.FromLatest = o.Topics
		}
		if v.Format() >= format.V2 {
			op.Topics = o.Topics
		}
		for _, name := range o.Topics {
			if t, unknown := s.Topic(name); unknown == nil && (missing != nil || !g.Reads(t)) {
				starting = h.b.appendForeign(starting, t)
			}
		}
		members := coordinator.New(h.name, 0)
		if missing == nil {
			members = g.Members
		}
		return cmp.Or(countPartitions(s, o.Topics, applicant.Topics), members.CheckRoom(applicant))
	})
	if err == nil {
		err = h.refresh(ctx, starting, measurement{patient: op.FromLatest != nil})
	}
	for i := 0; op.FromLatest != nil && i < len(starting); i++ {
		op.ForeignEnds = append(op.ForeignEnds, machine.GroupOffset{Source: starting[i].source, Next: starting[i].End})
	}
	if err == nil {
		err = h.b.shard.Do(ctx, op)
	}
	if err != nil {
		return api.Membership{}, err
	}
	err = h.report(ctx, func(_ shard.View, g shard.Group) error {
		if err := cmp.Or(g.Members.CheckJoin(), checkMemberLimit(g), countPartitions(g.Namespace(), o.Topics, applicant.Topics), g.Members.CheckRoom(applicant)); err != nil {
			return err
		}
		membership = g.Members.Join(h.b.Now(), applicant)
		g.Rebalanced()
		return nil
	})
	if err != nil {
		// Nobody will speak for the member, if it got in at all.
		_ = h.leave(context.WithoutCancel(ctx), applicant.ID)
		return api.Membership{}, err
	}
	return membership, nil
}

func newMemberID() string { return strings.ToLower(rand.Text()) }

func checkMemberLimit(g shard.Group) error {
	if g.Members.Len() >= maxMembers {
		return api.ErrTooLarge.Withf("group %q has the most members that a group may, %d: let some leave or time out", g.Name(), maxMembers)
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

func countPartitions(s machine.Namespace, topics []string, counts map[string]int) error {
	for _, name := range topics {
		t, err := s.Topic(name)
		if err != nil {
			return err
		}
		counts[t.Name()] = t.Config().Partitions
	}
	return nil
}

func (h groupHandle) Heartbeat(ctx context.Context, memberID string) (membership api.Membership, err error) {
	if err := h.mayUse(ctx); err != nil {
		return membership, err
	}
	err = h.report(ctx, func(_ shard.View, g shard.Group) error {
		membership, err = g.Members.Heartbeat(h.b.Now(), memberID)
		return err
	})
	return membership, h.forMember(err, memberID)
}

func (h groupHandle) Leave(ctx context.Context, memberID string) error {
	if err := h.mayUse(ctx); err != nil {
		return err
	}
	return h.leave(ctx, memberID)
}

func (h groupHandle) leave(ctx context.Context, memberID string) error {
	return h.forMember(h.visit(ctx, func(_ shard.View, g shard.Group) error {
		err := g.Members.Leave(memberID)
		if err == nil {
			g.Rebalanced()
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
