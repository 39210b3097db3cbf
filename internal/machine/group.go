package machine

import (
	"errors"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/machine/table"
	"github.com/fanlog/fanlog/internal/storage/codec"
	"github.com/fanlog/fanlog/internal/storage/format"
	"github.com/fanlog/fanlog/internal/storage/record"
	"github.com/fanlog/fanlog/internal/storage/state"
)

// groupState is saved as it changes, under these keys:
//
//	namespace  name                  generation, missed
//	namespace  name  log  partition  next offset, note, counted, uncommitted, past the end, emptied
type groupState struct {
	name      string
	namespace *namespaceState
	// generation is at least any that a caller has been told of.
	generation int64
	// missed totals the gaps up to each partition's counted offset.
	missed     int64
	partitions map[record.Source]groupPartition
}

// groupPartition is a group's place in a partition, with a commit or without.
type groupPartition struct {
	committed bool
	next      record.Offset
	note      string // the text that came with the commit
	// pastEnd reports that the partition had not reached next when it was committed.
	pastEnd bool
	counted record.Offset
	// emptied counts the offsets of its gap that compaction had emptied when retention passed them.
	emptied int64
}

func groupKey(s *namespaceState, name string) state.Key {
	return state.Groups.Key().Uint64(uint64(s.id())).Text(name)
}

func (g *groupState) offsetKey(source record.Source) state.Key {
	return groupKey(g.namespace, g.name).Uint64(uint64(source.Log)).Uint32(source.Partition)
}

// SavedGroup is the value of either kind of key: a source is that of an offset.
type SavedGroup struct {
	Source record.Source
	number int64
	note   string
	// counted is a group's missed messages, or the offset up to which a partition's are among them.
	counted              int64
	uncommitted, pastEnd bool
	emptied              int64
}

// Code lists its fields.
func (s *SavedGroup) Code(c *codec.Coder) {
	codec.Uint(c, &s.Source.Log)
	codec.Uint(c, &s.Source.Partition)
	codec.Int(c, &s.number)
	codec.String(c, &s.note)
	codec.Since(c, format.V2, func(c *codec.Coder) {
		codec.Int(c, &s.counted)
		codec.Bool(c, &s.uncommitted)
		codec.Bool(c, &s.pastEnd)
		codec.Int(c, &s.emptied)
	})
}

func (s *namespaceState) group(name string) (*groupState, error) {
	if g, ok := s.groups.Get(name); ok {
		return g, nil
	}
	return nil, api.ErrNotFound.Withf("group %.256q does not exist: it appears when a member joins, so check the name and the namespace", name)
}

func (s *namespaceState) enterGroup(name string, generation int64) *groupState {
	g := &groupState{name: name, namespace: s, generation: generation, partitions: map[record.Source]groupPartition{}}
	s.groups.Set(name, g)
	return g
}

// ensureGroup returns a group of a namespace that exists, and creates it if need be.
func (m *Machine) ensureGroup(s *namespaceState, name string) *groupState {
	g, ok := s.groups.Get(name)
	if !ok {
		g = s.enterGroup(name, 0)
		m.saveGroup(g)
	}
	return g
}

func (m *Machine) saveGroup(g *groupState) {
	m.state.Save(groupKey(g.namespace, g.name), (&SavedGroup{number: g.generation, counted: g.missed}).Code)
}

func (m *Machine) savePartition(g *groupState, source record.Source, p groupPartition) {
	if m.format >= format.V2 && p.next > m.span(source).End {
		p.pastEnd = true
	}
	g.partitions[source] = p
	m.state.Save(g.offsetKey(source), (&SavedGroup{source, int64(p.next), p.note, int64(p.counted), !p.committed, p.pastEnd, p.emptied}).Code)
}

func (m *Machine) saveOffset(g *groupState, o GroupOffset) {
	m.savePartition(g, o.Source, groupPartition{committed: true, next: o.Next, note: o.Note, counted: m.countGap(g, o.Source)})
}

func (m *Machine) saveOffsets(g *groupState, offsets []GroupOffset) {
	for _, o := range offsets {
		if m.readable(o.Source) != nil {
			m.saveOffset(g, o)
		}
	}
}

// deleteOffset takes a commit away. The group goes on reading the topic while it has others there.
func (m *Machine) deleteOffset(g *groupState, source record.Source) {
	if _, saved := g.partitions[source]; !saved || m.format == format.V1 {
		m.forgetPartition(g, source)
		return
	}
	m.savePartition(g, source, groupPartition{counted: m.countGap(g, source)})
	for other, p := range g.partitions {
		if other.Log == source.Log && p.committed {
			return
		}
	}
	m.stopReading(g, m.topics[source.Log])
}

func (m *Machine) forgetPartition(g *groupState, source record.Source) {
	delete(g.partitions, source)
	m.state.Delete(g.offsetKey(source))
}

// loadGroups runs at start, after the topics are loaded.
func (m *Machine) loadGroups(namespaces map[NamespaceID]*namespaceState) {
	var g *groupState
	for key, value := range m.state.Scan(state.Groups.Key(), state.Groups.Key()) {
		var saved SavedGroup
		m.state.Decode(key, value, saved.Code)
		s := namespaces[NamespaceID(table.KeyNumber(key))]
		name, rest, ok := state.CutText(key[1+8:])
		switch {
		case ok && s != nil && len(rest) == 0:
			g = s.enterGroup(name, saved.number)
			g.missed = saved.counted
		case ok && g != nil && g.namespace == s && g.name == name:
			g.partitions[saved.Source] = groupPartition{!saved.uncommitted, record.Offset(saved.number), saved.note, saved.pastEnd, record.Offset(saved.counted), saved.emptied}
		default:
			m.state.Reject(key, errors.New("it belongs to no group"))
		}
	}
}

func (m *Machine) deleteGroup(g *groupState) {
	for source := range g.partitions {
		m.state.Delete(g.offsetKey(source))
	}
	m.state.Delete(groupKey(g.namespace, g.name))
	g.namespace.groups.Delete(g.name)
	m.out.Evicted = append(m.out.Evicted, Group{g})
}

// committedTopics returns those that the group has a place in: by a commit, or by a join.
func (m *Machine) committedTopics(g *groupState) map[string]*topicState {
	topics := map[string]*topicState{}
	for source := range g.partitions {
		t := m.topics[source.Log]
		topics[t.name] = t
	}
	return topics
}
