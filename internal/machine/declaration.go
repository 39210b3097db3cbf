package machine

import (
	"maps"
	"slices"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/machine/queue"
	"github.com/fanlog/fanlog/internal/protocol/amqpform"
	"github.com/fanlog/fanlog/internal/storage/codec"
)

// Declaration is how an AMQP client has declared a queue, as any that declares it again must. It never changes.
type Declaration struct {
	Durable bool
	// AutoDelete deletes the queue when its last AMQP consumer goes.
	AutoDelete bool
	// Owner, unless zero, is the connection that alone may use the queue, which ends with it.
	Owner     uint64
	Arguments amqpform.Table
}

func (d *Declaration) code(c *codec.Coder) {
	codec.Bool(c, &d.Durable)
	codec.Bool(c, &d.AutoDelete)
	codec.Uint(c, &d.Owner)
	codec.String(c, &d.Arguments)
}

// Declaration is nil for a queue that was made through another door.
func (q Queue) Declaration() *Declaration { return q.state.declaration }

// DeclareQueueOp makes a queue for an AMQP client. Its result is the queue, and its id as the number.
type DeclareQueueOp struct {
	CreateQueueOp
	Declaration Declaration
}

func (op *DeclareQueueOp) code(c *codec.Coder) {
	codec.Nested(c, op.CreateQueueOp.code)
	op.Declaration.code(c)
}

func (op *DeclareQueueOp) apply(m *Machine) error {
	if err := op.CreateQueueOp.apply(m); err != nil {
		return err
	}
	q := m.result.Queue.state
	m.state.EditCatalog(func() { q.declaration = new(op.Declaration) })
	m.saveQueue(q)
	m.result.Number = int64(q.ID())
	return nil
}

// DropQueueOp deletes one queue, and none that has since been given its name. As in RabbitMQ, only
// pending messages keep it from being empty. Its result is their number.
type DropQueueOp struct {
	Queue   queue.ID
	IfEmpty bool
}

func (op *DropQueueOp) code(c *codec.Coder) {
	codec.Uint(c, &op.Queue)
	codec.Bool(c, &op.IfEmpty)
}

func (op *DropQueueOp) apply(m *Machine) error {
	q := m.named(op.Queue)
	if q == nil {
		return nil
	}
	m.result.Number = q.Counts().Pending
	if op.IfEmpty && m.result.Number > 0 {
		return api.ErrNotEmpty.Withf("queue %q has pending messages (%d): consume or purge them", q.name, m.result.Number)
	}
	m.deleteQueue(q)
	return nil
}

// closeChannels is part of each start, which no connection outlives. What their channels held
// is pending again, and the queues that were only for them are deleted.
func (m *Machine) closeChannels() {
	for _, id := range slices.Sorted(maps.Keys(m.queues)) {
		q := m.named(id)
		if q == nil {
			continue
		}
		if d := q.declaration; d != nil && (d.Owner != 0 || (d.AutoDelete && !d.Durable)) {
			m.expireQueue(q, "it is exclusive, or auto-delete and not durable, and its AMQP connections have ended")
		} else if q.HasLeases() {
			q.ReturnHeld(m.now)
			m.queueStore.Trim()
		}
	}
}
