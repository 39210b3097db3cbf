package machine

import (
	"github.com/fanlog/fanlog/internal/machine/queue"
	"github.com/fanlog/fanlog/internal/storage/codec"
)

// TransactionOp publishes, and settles held deliveries of any queues: all of that or, if the
// publish is refused, none. A delivery that has been purged meanwhile is passed over.
type TransactionOp struct {
	Publish     *PublishOp
	Settlements []QueueSettlement
	// Answered reports that a client is told of it. No client is of an ack, so that needs no sync.
	Answered bool
}

// QueueSettlement is a settlement with its queue.
type QueueSettlement struct {
	Queue queue.ID
	queue.Settlement
}

// CountSettled counts the deliveries of some.
func CountSettled(list []QueueSettlement) (count int) {
	for i := range list {
		for _, r := range list[i].Receipts {
			count += int(r.End - r.First)
		}
	}
	return count
}

func (op *TransactionOp) code(c *codec.Coder) {
	codeOptional(c, &op.Publish, (*PublishOp).code)
	codec.Slice(c, &op.Settlements, func(c *codec.Coder, s *QueueSettlement) {
		codec.Uint(c, &s.Queue)
		codec.Nested(c, s.Settlement.Code)
	})
	codec.Bool(c, &op.Answered)
}

func (op *TransactionOp) messages() *PublishOp { return op.Publish }

func (op *TransactionOp) apply(m *Machine) error {
	if op.Publish != nil {
		if err := op.Publish.apply(m); err != nil {
			return err
		}
	}
	for i := range op.Settlements {
		if q := m.named(op.Settlements[i].Queue); q != nil {
			q.Settle(m.now, &op.Settlements[i].Settlement)
			m.touch(q)
			m.queueStore.Trim()
		}
	}
	return nil
}
