// Package group coordinates the members of a consumer group. It has no I/O,
// goroutine or clock: the caller brings the time and the lock, and stores the
// offsets and the generation. Members live in memory only.
//
// # Guarantees
//
//   - Every change of members or partitions starts a generation with a higher number.
//   - Each partition of a subscribed topic has exactly one member, who subscribes to it.
//   - A commit passes only from a member that has been told of the current
//     generation, and only for its own partitions.
//   - A partition that changes hands gets a new [Claim], even if it comes back,
//     so that its reader knows to start again from its commit.
//
// Those hold where the group deals the partitions. Its members can instead be
// Kafka members, who deal among themselves (kafka.go): they have the same sessions and
// generations, but what each reads is their own affair. The two kinds never mix.
package group

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/rules/route"
)

// Group is one consumer group. It is not safe for concurrent use.
type Group struct {
	name       string
	generation int64
	members    []*member // in the order of joining
	byID       map[string]*member
	partitions map[string]int // of each topic that a member subscribes to; 0 if Kafka members deal it
	// readers counts the members of each of those topics, and subscriptions is their sum.
	readers       map[string]int
	subscriptions int

	barrier *barrier             // nil unless the members are Kafka members
	invited map[string]time.Time // the ids that new members may use, and until when
}

// Applicant describes a member that is about to join.
type Applicant struct {
	// ID must never have been used in the group.
	ID       string
	ClientID string
	// Topics holds how many partitions each of its topics has now.
	Topics  map[string]int
	Session time.Duration
	// Selector, unless nil, picks the messages that it is sent.
	Selector *route.Selector
	// Selection is what that was compiled from.
	Selection route.Spec
}

type member struct {
	id          string
	clientID    string
	topics      []string // sorted
	session     time.Duration
	selector    *route.Selector
	selection   route.Spec
	deadline    time.Time
	told        int64   // the newest generation that it has been told of
	claims      []Claim // sorted by partition
	turn        int     // the claim that its next poll starts with
	*kafkaState         // nil unless it is a Kafka client
}

// New returns a group without members, whose generations follow the given one.
func New(name string, generation int64) *Group {
	return &Group{name: name, generation: generation, byID: make(map[string]*member), partitions: make(map[string]int), readers: make(map[string]int)}
}

// Generation returns the current generation.
func (g *Group) Generation() int64 { return g.generation }

// Reach moves a group without members on to a generation, unless it is past it.
func (g *Group) Reach(generation int64) {
	if len(g.members) == 0 {
		g.generation = max(g.generation, generation)
	}
}

// Len counts the members.
func (g *Group) Len() int { return len(g.members) }

// Subscribes reports whether any member reads the topic.
func (g *Group) Subscribes(topic string) bool {
	_, subscribed := g.partitions[topic]
	return subscribed
}

// countReader notes that a member has come to read some topics or, if sign is -1, no longer does.
func (g *Group) countReader(topics []string, sign int) {
	g.subscriptions += sign * len(topics)
	for _, topic := range topics {
		g.readers[topic] += sign
		if g.readers[topic] == 0 {
			delete(g.readers, topic)
			delete(g.partitions, topic)
		}
	}
}

// CheckJoin refuses a [Group.Join] while the members are Kafka members.
func (g *Group) CheckJoin() error {
	if g.barrier != nil {
		return api.ErrGroupActive.Withf("group %q has Kafka clients as members, who share partitions only with each other: stop them first, or use another group", g.name)
	}
	return nil
}

// Members describes the members, in the order of joining.
func (g *Group) Members() []api.MemberInfo {
	infos := make([]api.MemberInfo, len(g.members))
	for i, m := range g.members {
		infos[i] = api.MemberInfo{MemberID: m.id, ClientID: m.clientID, Assignment: m.assignment()}
	}
	return infos
}

// Join adds a member, which fences the others until their next heartbeat.
func (g *Group) Join(now time.Time, a Applicant) api.Membership {
	m := &member{id: a.ID, clientID: a.ClientID, topics: slices.Sorted(maps.Keys(a.Topics)), session: a.Session, selector: a.Selector, selection: a.Selection}
	g.members = append(g.members, m)
	g.byID[m.id] = m
	g.countReader(m.topics, +1)
	for topic, n := range a.Topics {
		g.partitions[topic] = max(g.partitions[topic], n)
	}
	g.rebalance()
	return g.tell(now, m)
}

// Heartbeat renews a member's session and lifts its fence.
func (g *Group) Heartbeat(now time.Time, id string) (api.Membership, error) {
	m, err := g.member(id)
	if err != nil {
		return api.Membership{}, err
	}
	return g.tell(now, m), nil
}

// Leave removes a member.
func (g *Group) Leave(id string) error {
	leaver, err := g.member(id)
	if err == nil {
		g.remove(func(m *member) bool { return m == leaver })
	}
	return err
}

// Expire removes the members whose sessions have run out by now, opens a barrier
// that is due, and reports whether it did either.
func (g *Group) Expire(now time.Time) bool {
	removed := g.remove(func(m *member) bool {
		if m.kafkaState != nil && m.arrived {
			m.deadline = now.Add(m.session)
		}
		return !m.deadline.After(now)
	})
	return g.passTime(now) || removed
}

// Deadline returns when Expire will next have work, unless members are heard
// from first. It is zero in a group without members.
func (g *Group) Deadline() time.Time {
	if len(g.members) == 0 {
		return time.Time{}
	}
	return slices.MinFunc(g.members, func(a, b *member) int { return a.deadline.Compare(b.deadline) }).deadline
}

// Clear removes all of the members.
func (g *Group) Clear() { g.remove(func(*member) bool { return true }) }

// Check fails with [api.ErrUnknownMember] unless there is such a member.
func (g *Group) Check(id string) error {
	_, err := g.member(id)
	return err
}

// Session returns how long a member may be silent, or 0 if there is no such member.
func (g *Group) Session(id string) time.Duration {
	if m := g.byID[id]; m != nil {
		return m.session
	}
	return 0
}

// Selector returns the one that a member has joined with, or nil, and what that was compiled from.
func (g *Group) Selector(id string) (*route.Selector, route.Spec) {
	if m := g.byID[id]; m != nil {
		return m.selector, m.selection
	}
	return nil, route.Spec{}
}

// Grow deals out a topic's new partitions, and reports whether that changed the group.
func (g *Group) Grow(topic string, partitions int) bool {
	if dealt := g.partitions[topic]; dealt == 0 || partitions <= dealt {
		return false
	}
	g.partitions[topic] = partitions
	g.rebalance()
	return true
}

// DropTopic removes the members of a deleted topic, and reports whether there
// were any. Were they to stay, they could commit their old offsets on a new
// topic of the same name, and so skip its messages.
func (g *Group) DropTopic(topic string) bool {
	return g.Subscribes(topic) && g.remove(func(m *member) bool { return m.subscribes(topic) })
}

// Admit decides whether a member may commit these offsets. A commit that is
// admitted renews the session.
func (g *Group) Admit(now time.Time, id string, generation int64, offsets api.Offsets) error {
	m, err := g.member(id)
	if err != nil {
		return err
	}
	if generation != g.generation || m.told != g.generation {
		return api.ErrStaleGeneration.Withf("group %q has rebalanced, so this commit of generation %d is refused: send a heartbeat or a poll for the new assignment", g.name, generation)
	}
	for topic, partitions := range offsets {
		for index := range partitions {
			if m.claim(Partition{topic, index}) == nil {
				return api.ErrInvalid.Withf("partition %d of topic %.200q is not assigned to member %q: commit only the partitions of its assignment", index, topic, id)
			}
		}
	}
	m.deadline = now.Add(m.session)
	return nil
}

func (g *Group) member(id string) (*member, error) {
	if m := g.byID[id]; m != nil && m.kafkaState == nil {
		return m, nil
	}
	return nil, g.unknown(id)
}

func (g *Group) unknown(id string) error {
	return api.ErrUnknownMember.Withf("group %q has no member %.200q, which may have timed out or been lost in a restart: join again", g.name, id)
}

func (g *Group) tell(now time.Time, m *member) api.Membership {
	m.deadline, m.told = now.Add(m.session), g.generation
	return api.Membership{MemberID: m.id, Generation: g.generation, Assignment: m.assignment()}
}

func (g *Group) remove(gone func(*member) bool) bool {
	before := len(g.members)
	g.members = slices.DeleteFunc(g.members, func(m *member) bool {
		leaves := gone(m)
		if leaves {
			delete(g.byID, m.id)
			g.countReader(m.topics, -1)
		}
		return leaves
	})
	if len(g.members) == before {
		return false
	}
	if g.barrier != nil && len(g.members) > 0 {
		g.reopen()
		return true
	}
	g.barrier = nil
	g.rebalance()
	return true
}

// rebalance starts a generation. A partition that stays with its member keeps its claim.
func (g *Group) rebalance() {
	g.generation++
	hands := make([]*hand, len(g.members))
	for i, m := range g.members {
		hands[i] = newHand(m.assignment())
	}
	assign(hands, g.partitions)
	for i, m := range g.members {
		claims := make([]Claim, 0, hands[i].load)
		for _, topic := range m.topics {
			for _, index := range hands[i].held[topic] {
				c := Claim{Partition{topic, index}, g.generation}
				if kept := m.claim(c.Partition); kept != nil {
					c = *kept
				}
				claims = append(claims, c)
			}
		}
		m.claims = claims
	}
}

func (m *member) subscribes(topic string) bool {
	_, ok := slices.BinarySearch(m.topics, topic)
	return ok
}

// assignment has an entry for each topic, even one of which it has nothing.
func (m *member) assignment() map[string][]int {
	assignment := make(map[string][]int, len(m.topics))
	for _, topic := range m.topics {
		assignment[topic] = []int{}
	}
	for _, c := range m.claims {
		assignment[c.Topic] = append(assignment[c.Topic], c.Index)
	}
	return assignment
}

// Partition names one partition of a created topic.
type Partition struct {
	Topic string
	Index int
}

// Claim is a member's hold on a partition.
type Claim struct {
	Partition
	// Since is the generation in which the member got the partition.
	Since int64
}

// Claims returns a member's partitions in the order in which to read them. That starts
// after the one that was last served, so that a busy one starves no other.
func (g *Group) Claims(id string) []Claim {
	m := g.byID[id]
	if m == nil || len(m.claims) == 0 {
		return nil
	}
	turn := m.turn % len(m.claims)
	return slices.Concat(m.claims[turn:], m.claims[:turn])
}

// Serve notes that a member is about to be sent messages of a partition. Reading needs
// no lock, so that may have changed hands since. Serve then reports false, and what was
// read must not be sent.
func (g *Group) Serve(id string, c Claim) bool {
	m := g.byID[id]
	if m == nil {
		return false
	}
	i, ok := m.find(c.Partition)
	if !ok || m.claims[i] != c {
		return false
	}
	m.turn = i + 1
	return true
}

func (m *member) claim(p Partition) *Claim {
	if i, ok := m.find(p); ok {
		return &m.claims[i]
	}
	return nil
}

func (m *member) find(p Partition) (int, bool) {
	return slices.BinarySearchFunc(m.claims, p, func(c Claim, p Partition) int {
		return cmp.Or(strings.Compare(c.Topic, p.Topic), cmp.Compare(c.Index, p.Index))
	})
}
