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
//	namespace  name  log  partition  next offset, note, counted, uncommitted
type groupState struct {
	name      string
	namespace *namespaceState
	// generation is at least any that a caller has been told of.
	generation int64
	offsets    map[record.Source]record.Offset
	// notes holds the text that came with a commit, where there was any.
	notes map[record.Source]string
	// missed totals the gaps up to each partition's counted offset. There is one
	// of those for each partition that is saved, with a commit or without.
	missed  int64
	counted map[record.Source]record.Offset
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
	counted     int64
	uncommitted bool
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
	})
}

func (s *namespaceState) group(name string) (*groupState, error) {
	if g, ok := s.groups.Get(name); ok {
		return g, nil
	}
	return nil, api.ErrNotFound.Withf("group %.256q does not exist: it appears when a member joins, so check the name and the namespace", name)
}

func (s *namespaceState) enterGroup(name string, generation int64) *groupState {
	g := &groupState{
		name: name, namespace: s, generation: generation,
		offsets: map[record.Source]record.Offset{}, notes: map[record.Source]string{},
		counted: map[record.Source]record.Offset{},
	}
	s.groups.Set(name, g)
	return g
}

// ensureGroup returns a group of a namespace that exists, and creates it if need be.
func (m *Machine) ensureGroup(s *namespaceState, name string) *groupState {
	g, ok := s.groups.Get(name)
	if !ok {
		g = s.enterGroup(name, 0)
		m.saveGeneration(g, 0)
	}
	return g
}

func (m *Machine) saveGeneration(g *groupState, generation int64) {
	g.generation = max(g.generation, generation)
	m.saveGroup(g)

}

func (m *Machine) saveGroup(g *groupState) {
	m.state.Save(groupKey(g.namespace, g.name), (&SavedGroup{number: g.generation, counted: g.missed}).Code)
}

func (m *Machine) savePartition(g *groupState, source record.Source) {
	next, committed := g.offsets[source]
	counted := g.counted[source]
	g.counted[source] = counted // so that it has an entry
	m.state.Save(g.offsetKey(source), (&SavedGroup{Source: source, number: int64(next), note: g.notes[source], counted: int64(counted), uncommitted: !committed}).Code)
}

func (m *Machine) saveOffset(g *groupState, o GroupOffset) {
	m.countGap(g, o.Source)
	g.setOffset(o)
	m.savePartition(g, o.Source)
}

func (m *Machine) saveOffsets(g *groupState, offsets []GroupOffset) {
	for _, o := range offsets {
		if m.readable(o.Source) != nil {
			m.saveOffset(g, o)
		}
	}
}

func (g *groupState) setOffset(o GroupOffset) {
	g.offsets[o.Source] = o.Next
	delete(g.notes, o.Source)
	if o.Note != "" {
		g.notes[o.Source] = o.Note
	}
}

// deleteOffset takes a commit away. The group goes on reading the topic while it has others there.
func (m *Machine) deleteOffset(g *groupState, source record.Source) {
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

func (m *Machine) forgetPartition(g *groupState, source record.Source) {
	delete(g.offsets, source)
	delete(g.notes, source)
	delete(g.counted, source)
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
			g.counted[saved.Source] = record.Offset(saved.counted)
			if !saved.uncommitted {
				g.setOffset(GroupOffset{Source: saved.Source, Next: record.Offset(saved.number), Note: saved.note})
			}
		default:
			m.state.Reject(key, errors.New("it belongs to no group"))
		}
	}
}

func (m *Machine) deleteGroup(g *groupState) {
	for source := range g.counted {
		m.state.Delete(g.offsetKey(source))
	}
	m.state.Delete(groupKey(g.namespace, g.name))
	g.namespace.groups.Delete(g.name)
	m.out.Evicted = append(m.out.Evicted, Group{g})
}

// committedTopics returns those that the group has a place in: by a commit, or by a join.
func (m *Machine) committedTopics(g *groupState) map[string]*topicState {
	topics := map[string]*topicState{}
	for source := range g.counted {
		t := m.topics[source.Log]
		topics[t.name] = t
	}
	return topics
}
