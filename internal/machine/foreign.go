package machine

import (
	"github.com/fanlog/fanlog/internal/machine/table/keyindex"
	"github.com/fanlog/fanlog/internal/storage/codec"
	"github.com/fanlog/fanlog/internal/storage/record"
	"github.com/fanlog/fanlog/internal/storage/state"
)

// The first slice of a wide namespace has the groups, but its logs of the other slices' partitions stay
// empty. For those foreign partitions it keeps the span that its broker has last told it of, and judges
// commits and gaps by that.

func foreignKey(source record.Source) state.Key {
	return state.Meta.Key().Text("foreign").Uint64(uint64(source.Log)).Uint32(source.Partition)
}

func (m *Machine) isForeign(source record.Source) bool {
	return !m.slice.HasPartition(int(source.Partition))
}

// span returns the offsets that a created topic's partition has for readers, as far as the machine knows.
func (m *Machine) span(source record.Source) Span {
	if m.isForeign(source) {
		return m.loadForeignSpan(source).Span
	}
	p := m.logs.Partition(source)
	return Span{source, p.Start(), p.End()}
}

type foreignSpan struct {
	Span
	// emptied counts the offsets before Next that had no message: see [Emptied].
	emptied int64
}

func (s *foreignSpan) code(c *codec.Coder) {
	codeSpan(c, &s.Span)
	codec.Int(c, &s.emptied)
}

func (m *Machine) loadForeignSpan(source record.Source) foreignSpan {
	s := foreignSpan{Span: Span{Source: source}}
	m.state.Load(foreignKey(source), s.code)
	return s
}

// Span returns the offsets that a created topic's partition has for readers. A foreign one may have moved on.
func (v View) Span(source record.Source) Span { return v.m.span(source) }

// Furthest returns the later start and the later end of two spans of one partition.
func (s Span) Furthest(other Span) Span {
	return Span{s.Source, max(s.Next, other.Next), max(s.End, other.End)}
}

// forgetAcrossSlices deletes what the first slice knows of a topic's foreign partitions, or another keeps for it.
func (m *Machine) forgetAcrossSlices(t *topicState) {
	for p := range t.config.Partitions {
		switch source := t.source(p); {
		case m.slice.IsFirst() && m.isForeign(source):
			m.state.Delete(foreignKey(source))
		case !m.slice.IsFirst() && !m.isForeign(source):
			m.state.Delete(emptiedKey(source))
		}
	}
}

// NoteSpansOp tells how far foreign partitions have come. They never move back.
type NoteSpansOp struct {
	Spans []Span
	// Emptied is empty, or has that of each span's partition, from the start that the machine knows.
	Emptied []Emptied
}

func (op *NoteSpansOp) code(c *codec.Coder) {
	codec.Slice(c, &op.Spans, codeSpan)
	codec.Slice(c, &op.Emptied, func(c *codec.Coder, e *Emptied) { e.Code(c) })
}

func (op *NoteSpansOp) apply(m *Machine) error {
	budget := keyindex.Budget(StepCost)
	for i, s := range op.Spans {
		if m.readable(s.Source) == nil || !m.isForeign(s.Source) {
			continue
		}
		var emptied Emptied
		if i < len(op.Emptied) {
			emptied = op.Emptied[i]
		}
		old := m.loadForeignSpan(s.Source)
		now := foreignSpan{s.Furthest(old.Span), old.emptied}
		if now.Next > old.Next {
			now.emptied = max(old.emptied, emptied.before(now.Next))
		}
		m.state.Save(foreignKey(s.Source), now.code)
		m.spareGroups(Span{s.Source, old.Next, now.Next}, now.emptied-old.emptied, &budget, func(from record.Offset) int64 {
			return now.emptied - max(old.emptied, emptied.before(from))
		})
	}
	return nil
}
