package machine

import (
	"github.com/fanlog/fanlog/internal/storage/codec"
	"github.com/fanlog/fanlog/internal/storage/record"
	"github.com/fanlog/fanlog/internal/storage/state"
)

// Every shard records its audit events in a trail of its own, and passes them on to shard 0's.
// That notes how far it has collected each, in the same operation as the event.

// TrailPosition is a place in the trail of a source, such as another shard.
type TrailPosition struct {
	Source      string
	Incarnation record.Incarnation
	Offset      record.Offset
}

func (p *TrailPosition) key() state.Key { return state.Meta.Key().Text("collected").Text(p.Source) }

func (p *TrailPosition) codeValue(c *codec.Coder) {
	codec.Uint(c, &p.Incarnation)
	codec.Int(c, &p.Offset)
}

// CollectOp goes with the event at a position, and is stale if that has been collected.
//
// With AtEnd it goes with none, and the position is the end of the trail. Its result's Number is
// then the next offset to collect. That goes back only for a source that has lost its future.
type CollectOp struct {
	TrailPosition
	AtEnd bool
}

func (op *CollectOp) code(c *codec.Coder) {
	codec.String(c, &op.Source)
	op.codeValue(c)
	codec.Bool(c, &op.AtEnd)
}

func (op *CollectOp) apply(m *Machine) error {
	next := TrailPosition{Source: op.Source}
	m.state.Load(next.key(), next.codeValue)
	switch {
	case !op.AtEnd && op.Offset < next.Offset:
		return ErrStale
	case !op.AtEnd:
		next.Offset = op.Offset + 1
	case op.Incarnation != next.Incarnation:
		next.Offset = min(next.Offset, op.Offset)
	}
	next.Incarnation = op.Incarnation
	m.state.Save(next.key(), next.codeValue)
	m.result.Number = int64(next.Offset)
	return nil
}
