package machine

import (
	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/machine/queue"
	"github.com/fanlog/fanlog/internal/storage/codec"
)

// SweepOp is one step of a sweep. Its result is the sweep after that, and the number that it has met.
type SweepOp struct {
	Queue queue.ID
	Sweep queue.Sweep
}

func (op *SweepOp) code(c *codec.Coder) {
	codec.Uint(c, &op.Queue)
	codec.Nested(c, op.Sweep.Code)
}

func (op *SweepOp) apply(m *Machine) error {
	q := m.named(op.Queue)
	if q == nil {
		return api.ErrNotFound
	}
	m.result.Sweep = new(op.Sweep)
	m.result.Number = q.Step(m.now, m.result.Sweep)
	m.touch(q)
	return nil
}
