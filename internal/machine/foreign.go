package machine

import (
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
		return m.loadForeignSpan(source)
	}
	p := m.logs.Partition(source)
	return Span{source, p.Start(), p.End()}
}

func (m *Machine) loadForeignSpan(source record.Source) Span {
	s := Span{Source: source}
	m.state.Load(foreignKey(source), func(c *codec.Coder) { codeSpan(c, &s) })
	return s
}

// Span returns the offsets that a created topic's partition has for readers. A foreign one may have moved on.
func (v View) Span(source record.Source) Span { return v.m.span(source) }

// Furthest returns the later start and the later end of two spans of one partition.
func (s Span) Furthest(other Span) Span {
	return Span{s.Source, max(s.Next, other.Next), max(s.End, other.End)}
}

func (m *Machine) forgetForeignSpans(t *topicState) {
	for p := range t.config.Partitions {
		if m.slice.IsFirst() && m.isForeign(t.source(p)) {
			m.state.Delete(foreignKey(t.source(p)))
		}
	}
}

// NoteSpansOp tells how far foreign partitions have come. They never move back.
type NoteSpansOp struct{ Spans []Span }

func (op *NoteSpansOp) code(c *codec.Coder) { codec.Slice(c, &op.Spans, codeSpan) }

func (op *NoteSpansOp) apply(m *Machine) error {
	for _, s := range op.Spans {
		if m.readable(s.Source) != nil && m.isForeign(s.Source) {
			s = s.Furthest(m.span(s.Source))
			m.state.Save(foreignKey(s.Source), func(c *codec.Coder) { codeSpan(c, &s) })
		}
	}
	return nil
}
