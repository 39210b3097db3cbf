package machine

import (
	"slices"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/machine/queue"
	"github.com/fanlog/fanlog/internal/rules/route"
	"github.com/fanlog/fanlog/internal/storage/codec"
)

// AlterQueueOp changes a queue's settings, if they are still as they were read.
type AlterQueueOp struct {
	Queue    queue.ID
	From, To api.QueueConfig
}

func (op *AlterQueueOp) code(c *codec.Coder) {
	codec.Uint(c, &op.Queue)
	queue.CodeConfig(c, &op.From)
	queue.CodeConfig(c, &op.To)
}

func (op *AlterQueueOp) apply(m *Machine) error {
	q := m.named(op.Queue)
	if q == nil || len(queue.Differences(new(q.Whole()), &op.From)) > 0 || !slices.Equal(q.Filters, op.From.Filters) {
		return ErrStale
	}
	selector, err := route.Compile(RouteSpec(&op.To))
	if err != nil {
		return err
	}
	if op.To.Kind != op.From.Kind && q.Unfinished() > 0 {
		return api.ErrInvalid.Withf("kind cannot change from %q to %q while queue %q has %d unfinished messages: consume or purge them first",
			op.From.Kind, op.To.Kind, q.name, q.Unfinished())
	}
	restarts := op.To.Kind == api.KindEndpoint && (op.To.Syntax != op.From.Syntax || !slices.Equal(op.To.Filters, op.From.Filters))
	if op.To.Order != op.From.Order && !restarts && (q.Unfinished() > 0 || q.backfill != nil) {
		return api.ErrInvalid.Withf("order cannot change from %q to %q while queue %q has %d unfinished messages: consume or purge them first",
			op.From.Order, op.To.Order, q.name, q.Unfinished())
	}
	if restarts {
		restartEndpoint(m, q)
	}
	m.out.use(q, Reconfigured, "")
	m.serial++
	m.state.EditCatalog(func() {
		q.filterAge.replace(op.From.Filters, op.To.Filters, m.serial)
		q.namespace.routes.Remove(q.selector, q)
		q.Configure(op.To)
		q.selector = selector
		q.namespace.routes.Add(selector, q)
	})

	m.saveQueue(q)
	m.touch(q)
	return nil
}

// restartEndpoint discards an endpoint's backlog in one step, by giving it a new queue
// and leaving the old one to be emptied like any that is deleted.
func restartEndpoint(m *Machine, q *queueState) {
	old := &queueState{Queue: q.Queue}
	m.lastQueue++
	fresh := m.queueStore.Open(m.lastQueue, q.Whole())
	fresh.Succeed(old.Queue)
	m.state.EditCatalog(func() { q.Queue, q.backfill = fresh, nil })
	m.queues[fresh.ID()] = q
	m.discard(old)
}

// PauseQueueOp pauses or resumes a queue.
type PauseQueueOp struct {
	Namespace, Name string
	Paused          bool
}

func (op *PauseQueueOp) code(c *codec.Coder) {
	codec.String(c, &op.Namespace)
	codec.String(c, &op.Name)
	codec.Bool(c, &op.Paused)
}

func (op *PauseQueueOp) apply(m *Machine) error {
	q, err := m.namespace(op.Namespace).queue(op.Name)
	if err == nil {
		q.SetPaused(op.Paused)
		m.touch(q)
	}
	return err
}
