package broker

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/tidwall/btree"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/codec"
	"github.com/fanlog/fanlog/internal/format"
	coordinator "github.com/fanlog/fanlog/internal/group"
	"github.com/fanlog/fanlog/internal/record"
	"github.com/fanlog/fanlog/internal/state"
)

// groups holds a namespace's consumer groups. Its zero value has none.
type groups struct {
	named btree.Map[string, *consumerGroup]
	// active are those that have members. It is not durable.
	active map[*consumerGroup]struct{}
}

// consumerGroup is saved as it changes, under these keys:
//
//	namespace  name                  generation, missed
//	namespace  name  log  partition  next offset, note, counted, uncommitted
type consumerGroup struct {
	name  string
	space *space
	// generation is at least any that a caller has been told of.
	generation int64
	offsets    map[record.Source]record.Offset
	// notes holds the text that came with a commit, where there was any.
	notes map[record.Source]string
	// missed totals the gaps up to each partition's counted offset. There is one
	// of those for each partition that is saved, with a commit or without.
	missed  int64
	counted map[record.Source]record.Offset

	// The rest is not durable, so no operation's outcome may depend on it.
	members  *coordinator.Group
	watchers watchers // of a new generation
}

func groupKey(s *space, name string) state.Key {
	return state.Groups.Key().Uint64(uint64(s.id())).Text(name)
}

func (g *consumerGroup) offsetKey(source record.Source) state.Key {
	return groupKey(g.space, g.name).Uint64(uint64(source.Log)).Uint32(source.Partition)
}

// savedGroup is the value of either kind of key: a source is that of an offset.
type savedGroup struct {
	source record.Source
	number int64
	note   string
	// counted is a group's missed messages, or the offset up to which a partition's are among them.
	counted     int64
	uncommitted bool
}

func (s *savedGroup) code(c *codec.Coder) {
	codec.Uint(c, &s.source.Log)
	codec.Uint(c, &s.source.Partition)
	codec.Int(c, &s.number)
	codec.String(c, &s.note)
	codec.Since(c, format.V2, func(c *codec.Coder) {
		codec.Int(c, &s.counted)
		codec.Bool(c, &s.uncommitted)
	})
}

func (s *space) group(name string) (*consumerGroup, error) {
	if g, ok := s.groups.named.Get(name); ok {
		return g, nil
	}
	return nil, api.ErrNotFound.Withf("group %.256q does not exist: it appears when a member joins, so check the name and the namespace", name)
}

func (s *space) enterGroup(name string, generation int64) *consumerGroup {
	g := &consumerGroup{
		name: name, space: s, generation: generation,
		offsets: map[record.Source]record.Offset{}, notes: map[record.Source]string{},
		counted: map[record.Source]record.Offset{},
		members: coordinator.New(name, generation),
	}
	s.groups.named.Set(name, g)
	return g
}

// ensureGroup returns a group of a namespace that exists, and creates it if need be.
func (m *machine) ensureGroup(s *space, name string) *consumerGroup {
	g, ok := s.groups.named.Get(name)
	if !ok {
		g = s.enterGroup(name, 0)
		m.saveGeneration(g, 0)
	}
	return g
}

func (m *machine) saveGeneration(g *consumerGroup, generation int64) {
	g.generation = max(g.generation, generation)
	m.saveGroup(g)
	g.members.Reach(g.generation) // in replay, where no member has made it so
}

func (m *machine) saveGroup(g *consumerGroup) {
	m.put(groupKey(g.space, g.name), (&savedGroup{number: g.generation, counted: g.missed}).code)
}

func (m *machine) savePartition(g *consumerGroup, source record.Source) {
	next, committed := g.offsets[source]
	counted := g.counted[source]
	g.counted[source] = counted // so that it has an entry
	m.put(g.offsetKey(source), (&savedGroup{source, int64(next), g.notes[source], int64(counted), !committed}).code)
}

func (m *machine) saveOffset(g *consumerGroup, o groupOffset) {
	m.countGap(g, o.source)
	g.setOffset(o)
	m.savePartition(g, o.source)
}

func (g *consumerGroup) setOffset(o groupOffset) {
	g.offsets[o.source] = o.next
	delete(g.notes, o.source)
	if o.note != "" {
		g.notes[o.source] = o.note
	}
}

// deleteOffset takes a commit away. The group goes on reading the topic while it has others there.
func (m *machine) deleteOffset(g *consumerGroup, source record.Source) {
	if _, saved := g.counted[source]; !saved || m.format == format.V1 {
		m.forgetPartition(g, source)
		return
	}
	m.countGap(g, source)
	delete(g.offsets, source)
	delete(g.notes, source)
	m.savePartition(g, source)
	for other := range g.offsets {
		if other.Log == source.Log {
			return
		}
	}
	m.stopReading(g, m.topics[source.Log])
}

func (m *machine) forgetPartition(g *consumerGroup, source record.Source) {
	delete(g.offsets, source)
	delete(g.notes, source)
	delete(g.counted, source)
	m.state.Delete(g.offsetKey(source))
}

// loadGroups runs at start, after the topics are loaded.
func (m *machine) loadGroups(spaces map[spaceID]*space) {
	var g *consumerGroup
	for key, value := range m.state.Scan(state.Groups.Key(), state.Groups.Key()) {
		var saved savedGroup
		m.decode(key, value, saved.code)
		s := spaces[spaceID(keyNumber(key))]
		name, rest, ok := state.CutText(key[1+8:])
		switch {
		case ok && s != nil && len(rest) == 0:
			g = s.enterGroup(name, saved.number)
			g.missed = saved.counted
		case ok && g != nil && g.space == s && g.name == name:
			g.counted[saved.source] = record.Offset(saved.counted)
			if !saved.uncommitted {
				g.setOffset(groupOffset{saved.source, record.Offset(saved.number), saved.note})
			}
		default:
			m.reject(key, errors.New("it belongs to no group"))
		}
	}
}

// dropGroups runs in apply when a namespace is deleted.
func (m *machine) dropGroups(s *space) {
	for _, g := range s.groups.named.Values() {
		m.deleteGroup(g)
	}
}

func (m *machine) deleteGroup(g *consumerGroup) {
	for source := range g.counted {
		m.state.Delete(g.offsetKey(source))
	}
	m.state.Delete(groupKey(g.space, g.name))
	g.space.groups.named.Delete(g.name)
	g.evictMembers()
}

// forgetTopicInGroups runs in apply just before a topic is deleted.
func (m *machine) forgetTopicInGroups(t *topic) {
	for _, g := range t.space.groups.named.Values() {
		m.stopReading(g, t)
		if g.members.DropTopic(t.name) {
			g.rebalanced()
		}
	}
}

// topicGrew runs in apply after a topic has gained partitions.
func (m *machine) topicGrew(t *topic) {
	for g := range t.space.groups.active {
		if g.members.Grow(t.name, t.config.Partitions) {
			g.rebalanced()
		}
	}
}

// groupHandle is the API's handle on whichever group has a name.
type groupHandle struct {
	namespace
	name string
}

func (n namespace) Group(name string) api.Group { return groupHandle{n, name} }

func (h groupHandle) Name() string { return h.name }

func (n namespace) Groups(ctx context.Context, page api.Page) (names []string, err error) {
	err = n.view(ctx, func(s *space) error {
		groups, err := onPage(&s.groups.named, page)
		for _, g := range groups {
			names = append(names, g.name)
		}
		return err
	})
	return names, err
}

// visit runs use on the group as it is now, with the machine locked.
func (h groupHandle) visit(ctx context.Context, use func(g *consumerGroup) error) error {
	if err := h.b.checkName("group", h.name); err != nil {
		return err
	}
	return h.view(ctx, func(s *space) error {
		g, err := s.group(h.name)
		if err != nil {
			return err
		}
		g.expire(h.b.clock.now())
		return use(g)
	})
}

// report is visit for the calls that tell their caller the generation. It
// returns once that is on disk, so that a restart cannot take it back.
func (h groupHandle) report(ctx context.Context, use func(g *consumerGroup) error) error {
	var unsaved int64
	err := h.visit(ctx, func(g *consumerGroup) error {
		err := use(g)
		if g.members.Generation() > g.generation {
			unsaved = g.members.Generation()
		}
		return err
	})
	if err != nil || unsaved == 0 {
		return err
	}
	return h.b.do(ctx, &commitOp{space: h.namespace.name, name: h.name, generation: unsaved})
}

func (h groupHandle) Info(ctx context.Context) (info api.GroupInfo, err error) {
	err = h.report(ctx, func(g *consumerGroup) error {
		info = api.GroupInfo{Name: h.name, Generation: g.members.Generation(), Members: g.members.Members()}
		info.Partitions = h.b.groupPartitions(g, info.Members)
		info.Missed = g.missed
		for _, p := range info.Partitions {
			info.Missed += p.Gap
		}
		return nil
	})
	return info, err
}

// groupPartitions describes each partition of the topics that a group reads or has read.
func (m *machine) groupPartitions(g *consumerGroup, members []api.MemberInfo) (partitions []api.GroupPartition) {
	topics := m.committedTopics(g)
	owners := map[coordinator.Partition]string{}
	for _, member := range members {
		for name, indexes := range member.Assignment {
			if t, created := g.space.topics.Get(name); created { // a peer may wait for one
				topics[name] = t
			}
			for _, index := range indexes {
				owners[coordinator.Partition{Topic: name, Index: index}] = member.MemberID
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(topics)) {
		t := topics[name]
		for index := range t.config.Partitions {
			valid := offsetRange(m.logs.Partition(t.source(index)))
			committed := int64(-1)
			if next, ok := g.commit(t.source(index)); ok {
				committed = int64(next)
			}
			var gap int64
			if committed >= 0 || g.reads(t) { // a peer's topic counts from its first commit
				gap = m.gap(g, t.source(index))
			}
			partitions = append(partitions, api.GroupPartition{
				Topic: name, Partition: index, Committed: committed, Latest: valid.Latest,
				Gap:      gap,
				Lag:      m.logs.Partition(t.source(index)).Count(m.readFrom(g, t.source(index))),
				MemberID: owners[coordinator.Partition{Topic: name, Index: index}],
			})
		}
	}
	return partitions
}

// committedTopics returns those that the group has a place in: by a commit, or by a join.
func (m *machine) committedTopics(g *consumerGroup) map[string]*topic {
	topics := map[string]*topic{}
	for source := range g.counted {
		t := m.topics[source.Log]
		topics[t.name] = t
	}
	return topics
}

func (n namespace) DeleteGroup(ctx context.Context, name string) error {
	if err := (groupHandle{n, name}).visit(ctx, (*consumerGroup).checkIdle); err != nil {
		return err
	}
	return n.b.do(ctx, &deleteGroupOp{n.name, name})
}

type deleteGroupOp struct{ space, name string }

func (*deleteGroupOp) kind() opKind { return opDeleteGroup }

func (op *deleteGroupOp) code(c *codec.Coder) {
	codec.String(c, &op.space)
	codec.String(c, &op.name)
}

func (op *deleteGroupOp) apply(m *machine) error {
	g, err := m.space(op.space).group(op.name)
	if err == nil {
		m.deleteGroup(g)
	}
	return err
}
