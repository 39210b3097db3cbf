package machine

import (
	"slices"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/base/plural"
	"github.com/fanlog/fanlog/internal/machine/queue"
	"github.com/fanlog/fanlog/internal/rules/route"
	"github.com/fanlog/fanlog/internal/rules/setting"
	"github.com/fanlog/fanlog/internal/storage/codec"
	"github.com/fanlog/fanlog/internal/storage/format"
	"github.com/fanlog/fanlog/internal/storage/record"
)

// CreateQueueOp makes a queue. Its result is the queue.
type CreateQueueOp struct {
	Namespace NamespaceRef
	Name      string
	Config    api.QueueConfig
	// History says where the queue's history starts. It ends where apply finds
	// each partition's end, and live traffic takes over.
	History []Span
	// Since leaves the messages with older timestamps out of it.
	Since   record.Time
	Creator Creator
}

func (op *CreateQueueOp) code(c *codec.Coder) {
	op.Namespace.code(c)
	codec.String(c, &op.Name)
	queue.CodeConfig(c, &op.Config)
	codec.Slice(c, &op.History, codeSpan)
	codec.Since(c, format.V2, func(c *codec.Coder) {
		codec.Int(c, &op.Since)
		op.Creator.code(c)
	})
}

func (op *CreateQueueOp) apply(m *Machine) error {
	if err := op.checkQuotas(m); err != nil {
		return err
	}
	return op.create(m, nil)
}

func (op *CreateQueueOp) create(m *Machine, session *mqttSession) error {
	selector, err := route.Compile(RouteSpec(&op.Config))
	if err != nil {
		return err
	}
	s, err := m.ensureNamespace(op.Namespace)
	if err != nil {
		return err
	}
	if _, exists := s.queues.Get(op.Name); exists {
		return api.ErrExists.Withf("queue %q already exists: open or alter it, or choose another name", op.Name)
	}
	m.lastQueue++
	q := &queueState{Queue: m.queueStore.Open(m.lastQueue, op.Config), name: op.Name, namespace: s, selector: selector, session: session, creator: op.Creator.Name}
	m.serial++
	q.filterAge.created = m.serial
	for _, span := range op.History {
		if p := m.readable(span.Source); p != nil && span.Next < p.End() {
			span.End = p.End()
			q.backfill = append(q.backfill, span)
		}
	}
	if len(q.backfill) > 0 {
		q.since = op.Since
		q.StartFilling()
	}
	m.attach(q)
	m.saveQueue(q)
	m.result.Queue = Queue{q}
	return nil
}

// DeleteQueueOp deletes a queue.
type DeleteQueueOp struct {
	Namespace, Name string
	IfEmpty         bool
	// AtMost, unless zero, is the most unfinished messages that may go with it.
	AtMost int64
}

func (op *DeleteQueueOp) code(c *codec.Coder) {
	codec.String(c, &op.Namespace)
	codec.String(c, &op.Name)
	codec.Bool(c, &op.IfEmpty)
	codec.Since(c, format.V2, func(c *codec.Coder) { codec.Int(c, &op.AtMost) })
}

func (op *DeleteQueueOp) apply(m *Machine) error {
	q, err := m.namespace(op.Namespace).queue(op.Name)
	if err != nil {
		return err
	}
	if err := op.check(q.Unfinished()); err != nil {
		return err
	}
	m.deleteQueue(q)
	return nil
}

// check refuses the deletion of a queue that has so many unfinished messages, if its conditions say so.
func (op *DeleteQueueOp) check(unfinished int64) error {
	if op.IfEmpty && unfinished > 0 {
		return api.ErrNotEmpty.Withf("queue %q has unfinished messages (%d): consume or purge them, or delete without if_empty", op.Name, unfinished)
	}
	if op.AtMost > 0 && unfinished > op.AtMost {
		return api.ErrNotEmpty.Withf("queue %q has %s, and at_most is %d: look at them, or raise at_most", op.Name, plural.Count(unfinished, "unfinished message"), op.AtMost)
	}
	return nil
}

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
	if q == nil || len(setting.Queue.Differences(new(q.Whole()), &op.From)) > 0 || !slices.Equal(q.Filters, op.From.Filters) {
		return ErrStale
	}
	selector, err := route.Compile(RouteSpec(&op.To))
	if err != nil {
		return err
	}
	if op.To.Kind != op.From.Kind && q.Unfinished() > 0 {
		return api.ErrInvalid.Withf("kind cannot change from %q to %q while queue %q has %s: consume or purge them first",
			op.From.Kind, op.To.Kind, q.name, plural.Count(q.Unfinished(), "unfinished message"))
	}
	if op.To.MaxPriority != op.From.MaxPriority && q.Unfinished() > 0 {
		return api.ErrInvalid.Withf("max_priority cannot change while queue %q has %s: consume or purge them first", q.name, plural.Count(q.Unfinished(), "unfinished message"))
	}
	if op.To.Kind == api.KindEndpoint && len(q.bindings) > 0 {
		return api.ErrInvalid.Withf("queue %q is bound to an exchange, as an endpoint cannot be: remove its bindings first", q.name)
	}
	restarts := op.To.Kind == api.KindEndpoint && (op.To.Syntax != op.From.Syntax || !slices.Equal(op.To.Filters, op.From.Filters))
	if op.To.Order != op.From.Order && !restarts && (q.Unfinished() > 0 || q.backfill != nil) {
		return api.ErrInvalid.Withf("order cannot change from %q to %q while queue %q has %s: consume or purge them first",
			op.From.Order, op.To.Order, q.name, plural.Count(q.Unfinished(), "unfinished message"))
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
		q.selector, q.traits = selector, traitsOf(q)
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
