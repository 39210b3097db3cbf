package group

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/fanlog/fanlog/api"
)

// Kafka members assign the partitions themselves.
// The group only brings them together, at two barriers:
//
//	Joining ─ all have joined ─▶ Syncing ─ the leader assigns ─▶ Stable
//	   ▲                            │                              │
//	   └─────────── a member joins, leaves or times out ───────────┘
//
// A generation starts when Joining ends, so that members can still commit what they
// are about to give up. The leader is the oldest member. Nothing here blocks: a
// caller asks again once the phase or the members have changed.

// Phase is where a group stands between two generations.
type Phase int

// The phases. A group without Kafka members is always Stable.
const (
	Stable Phase = iota
	Joining
	Syncing
)

// Refusals that only Kafka members meet.
var (
	ErrRebalancing = &api.Error{Code: "rebalancing", Message: "the group is rebalancing: join it again"}
	ErrFenced      = &api.Error{Code: "fenced", Message: "a newer member has this instance id: give each consumer its own"}
	ErrFull        = &api.Error{Code: "group_full", Message: "the group has the most members that it may: let some leave or time out"}
	ErrMismatch    = &api.Error{Code: "protocol_mismatch", Message: "the members have no protocol in common"}
)

// Protocol is a way to deal that a member knows, with what it tells the leader.
type Protocol struct {
	Name     string
	Metadata []byte
}

// Candidate is a member that joins, for the first time or again.
type Candidate struct {
	KafkaMember
	ClientID, Host string
	// Kind must be the same for all members. Protocols start with the best liked.
	Kind      string
	Protocols []Protocol
	Topics    []string
	// RebalanceTimeout is how long a barrier should wait for it.
	Session, RebalanceTimeout time.Duration
}

// KafkaMember is who a member says it is.
type KafkaMember struct {
	ID string
	// Instance, if set, outlives the member's process. One that comes back within
	// its session gets its share again, with no rebalance.
	Instance string
}

// Round is what a member learns when Joining ends.
type Round struct {
	Generation               int64
	Member, Leader, Protocol string
	// Members is set for the leader alone.
	Members []MemberDescription
}

// MemberDescription describes a member. Metadata and Share are those of the chosen protocol.
type MemberDescription struct {
	KafkaMember
	ClientID, Host  string
	Metadata, Share []byte
	Assignment      map[string][]int
}

// Share is what the leader deals to one member.
type Share struct {
	// Opaque goes to the member. Assignment is its meaning, for people to see.
	Opaque     []byte
	Assignment map[string][]int
}

// barrier is the state of a group of Kafka members.
type barrier struct {
	kind, protocol string
	phase          Phase
	deadline       time.Time // of the phase; zero until Expire has seen it begin
	dealt          bool      // in this generation
}

// kafkaState is what a member has if it is a Kafka client.
type kafkaState struct {
	instance, host   string
	protocols        []Protocol
	rebalanceTimeout time.Duration
	footprint        int // of the candidate that it was
	// arrived says that it waits at this phase's barrier, and so cannot be heard.
	arrived bool
	round   *Round // nil until the Joining that it takes part in ends
	share   []byte
}

// Phase returns where the group stands.
func (g *Group) Phase() Phase {
	if g.barrier == nil {
		return Stable
	}
	return g.barrier.phase
}

// Invite lets a new member join with this id, until its session runs out. The
// limit is on members and invitations together.
func (g *Group) Invite(now time.Time, id string, session time.Duration, limit int) error {
	maps.DeleteFunc(g.invited, func(_ string, until time.Time) bool { return !until.After(now) })
	if len(g.members)+len(g.invited) >= limit {
		return ErrFull
	}
	if g.invited == nil {
		g.invited = map[string]time.Time{}
	}
	g.invited[id] = now.Add(session)
	return nil
}

// KafkaJoin brings a member, or one that is invited, to the first barrier. It keeps
// the candidate's memory.
func (g *Group) KafkaJoin(now time.Time, c Candidate) error {
	m, err := g.kafkaMember(c.KafkaMember)
	invited := g.invited[c.ID].After(now)
	if invited {
		delete(g.invited, c.ID)
		m = g.instance(c.Instance)
	} else if err != nil {
		return err
	}
	topics := slices.Compact(slices.Sorted(slices.Values(c.Topics)))
	if err := cmp.Or(g.checkProtocols(c, m), g.checkSubscriptions(len(topics), m)); err != nil {
		return err
	}
	if g.barrier == nil {
		g.barrier = &barrier{}
	}
	resumes := invited && m != nil && g.Phase() == Stable && slices.Equal(topics, m.topics) &&
		slices.ContainsFunc(c.Protocols, func(p Protocol) bool { return p.Name == g.barrier.protocol })
	if m == nil {
		m = &member{kafkaState: &kafkaState{instance: c.Instance}}
		g.members = append(g.members, m)
	}
	// One that resumes is not told that it leads, or it would deal for nothing.
	leader := g.members[0].id
	delete(g.byID, m.id)
	g.byID[c.ID], g.barrier.kind = m, c.Kind
	g.subscribe(m, topics)
	m.id, m.clientID, m.session, m.deadline = c.ID, c.ClientID, c.Session, now.Add(c.Session)
	m.footprint = c.Footprint()
	m.host, m.protocols, m.rebalanceTimeout, m.round = c.Host, c.Protocols, c.RebalanceTimeout, nil
	if resumes {
		m.round = &Round{Generation: g.generation, Member: m.id, Leader: leader, Protocol: g.barrier.protocol}
		return nil
	}
	g.reopen()
	m.arrived = true
	g.passTime(now)
	return nil
}

func (g *Group) subscribe(m *member, topics []string) {
	if slices.Equal(m.topics, topics) {
		return
	}
	g.countReader(topics, +1)
	g.countReader(m.topics, -1)
	m.topics = topics
	for _, topic := range topics {
		g.partitions[topic] = 0
	}
	m.claims = slices.DeleteFunc(m.claims, func(c Claim) bool { return !m.subscribes(c.Topic) })
}

// checkProtocols keeps it so that there is a protocol which all members know.
func (g *Group) checkProtocols(c Candidate, self *member) error {
	if g.barrier == nil && len(g.members) > 0 {
		return ErrMismatch.Withf("group %q has members that use HTTP or Go: stop them first, or use another group", g.name)
	}
	if len(c.Protocols) > maxProtocols {
		return ErrMismatch.Withf("the member has %d assignment strategies, past the limit of %d: give it fewer", len(c.Protocols), maxProtocols)
	}
	alone := len(g.members) == 0 || (len(g.members) == 1 && self != nil)
	if c.Kind == "" || (!alone && c.Kind != g.barrier.kind) ||
		!slices.ContainsFunc(c.Protocols, func(p Protocol) bool { return g.allKnow(p.Name, self) }) {
		return ErrMismatch.Withf("group %q has no assignment strategy in common with this member: give all members the same", g.name)
	}
	return nil
}

func (g *Group) allKnow(protocol string, except *member) bool {
	return !slices.ContainsFunc(g.members, func(m *member) bool { return m != except && m.protocol(protocol) == nil })
}

func (p *kafkaState) protocol(name string) *Protocol {
	if i := slices.IndexFunc(p.protocols, func(known Protocol) bool { return known.Name == name }); i >= 0 {
		return &p.protocols[i]
	}
	return nil
}

// Round returns the outcome of a member's KafkaJoin, or nil while it must wait.
func (g *Group) Round(p KafkaMember) (*Round, error) {
	m, err := g.kafkaMember(p)
	if err != nil {
		return nil, err
	}
	return m.round, nil
}

// Sync brings a member to the second barrier, and returns its share once the leader
// has dealt. Only the leader's shares count. It keeps their memory.
func (g *Group) Sync(now time.Time, p KafkaMember, generation int64, shares map[string]Share) (share []byte, dealt bool, err error) {
	m, err := g.hear(now, p, generation)
	switch {
	case err != nil:
		return nil, false, err
	case g.barrier.dealt:
	case g.Phase() == Joining:
		return nil, false, ErrRebalancing
	case m != g.members[0]:
		m.arrived = true
		return nil, false, nil
	default:
		g.enter(Stable)
		g.barrier.dealt = true
		for _, m := range g.members {
			m.take(shares[m.id])
			m.deadline = now.Add(m.session)
		}
	}
	return m.share, true, nil
}

func (m *member) take(s Share) {
	m.share, m.claims = s.Opaque, nil
	for _, topic := range m.topics {
		for _, index := range slices.Compact(slices.Sorted(slices.Values(s.Assignment[topic]))) {
			m.claims = append(m.claims, Claim{Partition: Partition{topic, index}})
		}
	}
}

// KafkaHeartbeat renews a member's session, and tells it when it must join again.
func (g *Group) KafkaHeartbeat(now time.Time, p KafkaMember, generation int64) error {
	_, err := g.hear(now, p, generation)
	if err == nil && g.Phase() == Joining {
		return ErrRebalancing
	}
	return err
}

// AdmitKafkaCommit decides whether a member may commit. With no id and no generation it
// is nobody, who may commit while the group has no members.
func (g *Group) AdmitKafkaCommit(now time.Time, p KafkaMember, generation int64) error {
	if p.ID == "" && generation < 0 && len(g.members) == 0 {
		return nil
	}
	_, err := g.hear(now, p, generation)
	if err == nil && g.Phase() == Syncing {
		return ErrRebalancing
	}
	return err
}

// KafkaLeave removes a member, which may be named by its instance alone.
func (g *Group) KafkaLeave(p KafkaMember) error {
	if _, ok := g.invited[p.ID]; ok {
		delete(g.invited, p.ID)
		return nil
	}
	if m := g.instance(p.Instance); m != nil && p.ID == "" {
		p.ID = m.id
	}
	leaver, err := g.kafkaMember(p)
	if err == nil {
		g.remove(func(m *member) bool { return m == leaver })
	}
	return err
}

// Describe lists the members. Kind and protocol are empty unless they are Kafka members.
func (g *Group) Describe() (kind, protocol string, members []MemberDescription) {
	if g.barrier != nil {
		kind, protocol = g.barrier.kind, g.barrier.protocol
	}
	for _, m := range g.members {
		info := MemberDescription{KafkaMember: KafkaMember{ID: m.id}, ClientID: m.clientID, Assignment: m.assignment()}
		if m.kafkaState != nil {
			info.Instance, info.Host, info.Share = m.instance, m.host, m.share
			if chosen := m.protocol(protocol); chosen != nil {
				info.Metadata = chosen.Metadata
			}
		}
		members = append(members, info)
	}
	return kind, protocol, members
}

func (g *Group) instance(name string) *member {
	if g.barrier != nil && name != "" {
		if i := slices.IndexFunc(g.members, func(m *member) bool { return m.instance == name }); i >= 0 {
			return g.members[i]
		}
	}
	return nil
}

func (g *Group) kafkaMember(p KafkaMember) (*member, error) {
	m := g.byID[p.ID]
	switch {
	case m != nil && m.kafkaState != nil && (p.Instance == "" || p.Instance == m.instance):
		return m, nil
	case g.instance(p.Instance) != nil:
		return nil, ErrFenced
	}
	return nil, g.unknown(p.ID)
}

func (g *Group) hear(now time.Time, p KafkaMember, generation int64) (*member, error) {
	m, err := g.kafkaMember(p)
	if err != nil {
		return nil, err
	}
	if generation != g.generation {
		return nil, api.ErrStaleGeneration.Withf("group %q is past generation %d: join it again", g.name, generation)
	}
	m.deadline = now.Add(m.session)
	return m, nil
}

// reopen calls all members back to the first barrier.
func (g *Group) reopen() {
	if g.Phase() != Joining {
		g.enter(Joining)
	}
}

func (g *Group) enter(phase Phase) {
	g.barrier.phase, g.barrier.deadline = phase, time.Time{}
	for _, m := range g.members {
		m.arrived = false
	}
}

// passTime opens a barrier that all have reached, or goes on without those who are
// too late for it. It reports whether it did either.
func (g *Group) passTime(now time.Time) (changed bool) {
	absent := func(m *member) bool { return !m.arrived }
	for g.Phase() != Stable {
		b := g.barrier
		switch {
		case b.phase == Joining && !slices.ContainsFunc(g.members, absent):
			g.startGeneration(now)
		case b.deadline.IsZero():
			b.deadline = now.Add(slices.MaxFunc(g.members, func(x, y *member) int { return cmp.Compare(x.rebalanceTimeout, y.rebalanceTimeout) }).rebalanceTimeout)
			return changed
		case b.deadline.After(now):
			return changed
		default:
			g.remove(absent)
		}
		changed = true
	}
	return changed
}

func (g *Group) startGeneration(now time.Time) {
	g.generation++
	g.enter(Syncing)
	g.barrier.protocol, g.barrier.dealt = g.elect(), false
	leader := g.members[0]
	for _, m := range g.members {
		m.take(Share{})
		m.deadline = now.Add(m.session)
		m.round = &Round{Generation: g.generation, Member: m.id, Leader: leader.id, Protocol: g.barrier.protocol}
	}
	_, _, leader.round.Members = g.Describe()
}

// elect returns the protocol that most members like best, of those that all know.
func (g *Group) elect() (winner string) {
	votes := map[string]int{}
	for _, p := range g.members[0].protocols {
		if g.allKnow(p.Name, nil) {
			votes[p.Name] = 0
		}
	}
	most := 0
	for _, m := range g.members {
		name := m.protocols[slices.IndexFunc(m.protocols, func(p Protocol) bool { _, ok := votes[p.Name]; return ok })].Name
		votes[name]++
		if votes[name] > most {
			winner, most = name, votes[name]
		}
	}
	return winner
}
