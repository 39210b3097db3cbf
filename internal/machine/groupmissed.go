package machine

import (
	"github.com/fanlog/fanlog/internal/machine/table/keyindex"
	"github.com/fanlog/fanlog/internal/storage/format"
	"github.com/fanlog/fanlog/internal/storage/record"
)

// A group misses the messages that retention removes before it has committed them. Retention
// does not look at groups: a gap is the distance from a commit to its partition's start, and
// it is added to the group's total when the commit moves or goes.
//
//	   commit       start           end
//	─────┼─── gap ────┼───── lag ────┤

// commit returns the group's commit in a partition. Kafka's clients may store one that is negative,
// or past the end. That counts as none, even once the partition has grown past it.
func (m *Machine) commit(g *groupState, source record.Source) (next record.Offset, ok bool) {
	p := g.partitions[source]
	return p.next, p.committed && !p.pastEnd && p.next >= 0 && p.next <= m.span(source).End
}

// resumeAt returns where the group goes on in a partition, which may be before its start.
func (m *Machine) resumeAt(g *groupState, source record.Source) record.Offset {
	if next, ok := m.commit(g, source); ok {
		return next
	}
	if m.format == format.V1 { // which does not know since when a group has read a topic
		return m.logs.Partition(source).Start()
	}
	return g.partitions[source].counted
}

// gap counts the messages of a partition that the group has missed, and that its total lacks.
func (m *Machine) gap(g *groupState, source record.Source) int64 {
	stored := m.topics[source.Log].countStored(source, m.gapStart(g, source), m.span(source).Next)
	return max(stored-g.partitions[source].emptied, 0)
}

func (m *Machine) gapStart(g *groupState, source record.Source) record.Offset {
	return max(m.resumeAt(g, source), g.partitions[source].counted)
}

// passEmptied runs when retention passes a span, of which the index is about to forget what
// compaction had removed. It returns how many that is, and keeps them out of the groups' gaps.
// What the budget does not reach counts as missed.
func (m *Machine) passEmptied(span Span, budget *keyindex.Budget) int64 {
	t, survivors := m.topics[span.Source.Log], m.keys.Survivors(span.Source)
	end := min(span.End, survivors.Horizon)
	emptiedFrom := func(from record.Offset) int64 {
		return max(t.countStored(span.Source, from, end)-survivors.CountBetween(from, end, budget), 0)
	}
	all := emptiedFrom(span.Next)
	m.spareGroups(span, all, budget, emptiedFrom)
	return all
}

// spareGroups keeps out of the groups' gaps the offsets of a span that had no message. All counts
// those, and emptiedFrom the ones from an offset on.
func (m *Machine) spareGroups(span Span, all int64, budget *keyindex.Budget, emptiedFrom func(record.Offset) int64) {
	if all == 0 {
		return
	}
	t := m.topics[span.Source.Log]
	for _, g := range t.namespace.groups.Scan {
		if !budget.Take() {
			break
		}
		if !g.reads(t) {
			continue
		}
		own := all
		if from := m.gapStart(g, span.Source); from > span.Next {
			own = emptiedFrom(from)
		}
		if p := g.partitions[span.Source]; own > 0 {
			p.emptied += own
			m.savePartition(g, span.Source, p)
		}
	}
}

// startReading notes where a topic starts when a group first reads it: what went
// before was never the group's to miss. Later partitions are its own from offset 0.
func (m *Machine) startReading(g *groupState, t *topicState) {
	if !g.reads(t) {
		m.noteStarts(g, t)
	}
}

func (g *groupState) reads(t *topicState) bool {
	_, entered := g.partitions[t.source(0)]
	return entered
}

func (m *Machine) noteStarts(g *groupState, t *topicState) {
	for index := range t.config.Partitions {
		source := t.source(index)
		if _, committed := m.commit(g, source); !committed {
			p := g.partitions[source]
			p.counted = m.span(source).Next
			m.savePartition(g, source, p)
		}
	}
}

// countGap runs before a commit changes. It returns how far the partition is counted, for the caller to save.
func (m *Machine) countGap(g *groupState, source record.Source) record.Offset {
	if m.format == format.V1 {
		return 0
	}
	m.startReading(g, m.topics[source.Log])
	if gap := m.gap(g, source); gap > 0 {
		g.missed += gap
		m.saveGroup(g)
	}
	return m.span(source).Next
}

// stopReading forgets all that a group knows of a topic, but for what it has missed.
func (m *Machine) stopReading(g *groupState, t *topicState) {
	if g.reads(t) {
		for index := range t.config.Partitions {
			m.countGap(g, t.source(index))
		}
	}
	for source := range g.partitions {
		if source.Log == t.id {
			m.forgetPartition(g, source)
		}
	}
}

// noteGroupsStarts is the migration to format 2.
func (m *Machine) noteGroupsStarts() {
	for _, s := range m.namespaces {
		for _, g := range s.groups.Values() {
			for _, t := range m.committedTopics(g) {
				m.noteStarts(g, t)
			}
		}
	}
}
