package broker

import (
	"context"
	"errors"
	"slices"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/codec"
	"github.com/fanlog/fanlog/internal/queue"
	"github.com/fanlog/fanlog/internal/route"
)

func (q queueHandle) Alter(ctx context.Context, change func(*api.QueueConfig) error) error {
	for {
		op := &alterQueueOp{}
		err := q.lookup(ctx, func(box *mailbox) error {
			op.queue, op.from = box.ID(), box.Whole()
			return nil
		})
		if err != nil {
			return err
		}
		op.to = queue.Clone(op.from)
		if err := change(&op.to); err != nil {
			return err
		}
		if !op.to.Since.IsZero() {
			return api.ErrInvalid.Withf("since counts only when a queue is created, and %q exists: replay into it instead", q.name)
		}
		if op.to, err = q.b.ResolveQueue(op.from, op.to); err != nil {
			return err
		}
		if err := checkNewPrefixes(&op.from, &op.to); err != nil {
			return err
		}
		if err := q.b.do(ctx, op); !isStale(err) {
			return err
		}
	}
}

// QueueDefaults returns the settings that a queue gets unless it is given others.
func (b *Broker) QueueDefaults() api.QueueConfig { return b.options.QueueDefaults }

// keepOff returns defaults that do not turn on what a queue has turned off.
func keepOff(defaults api.QueueConfig, current *api.QueueConfig) api.QueueConfig {
	if current.MaxActive == 0 {
		defaults.MaxActive = 0
	}
	if current.MaxMessages == 0 {
		defaults.MaxMessages = 0
	}
	if current.TTL == 0 {
		defaults.TTL = 0
	}
	if current.ExpiresAfter == 0 {
		defaults.ExpiresAfter = 0
	}
	return defaults
}

// pointEndpoint gives an endpoint the filter that a pull names.
func (q queueHandle) pointEndpoint(ctx context.Context, filter string) error {
	errUnchanged := errors.New("unchanged")
	err := q.Alter(ctx, func(c *api.QueueConfig) error {
		if c.Kind != api.KindEndpoint {
			return api.ErrInvalid.Withf(`a pull can set the filter of kind "endpoint" only, and %q is of kind %q: leave out filter, or alter the queue`, q.name, c.Kind)
		}
		if slices.Equal(c.Filters, []string{filter}) {
			return errUnchanged
		}
		c.Filters = []string{filter}
		return nil
	})
	if errors.Is(err, errUnchanged) {
		return nil
	}
	return err
}

// alterQueueOp changes a queue's settings, if they are still as they were read.
type alterQueueOp struct {
	queue    queue.ID
	from, to api.QueueConfig
}

func (*alterQueueOp) kind() opKind { return opAlterQueue }

func (op *alterQueueOp) code(c *codec.Coder) {
	codec.Uint(c, &op.queue)
	queue.CodeConfig(c, &op.from)
	queue.CodeConfig(c, &op.to)
}

func (op *alterQueueOp) apply(m *machine) error {
	box := m.named(op.queue)
	if box == nil || len(queue.Differences(new(box.Whole()), &op.from)) > 0 || !slices.Equal(box.Filters, op.from.Filters) {
		return errStale
	}
	selector, err := route.Compile(routeSpec(&op.to))
	if err != nil {
		return err
	}
	if op.to.Kind != op.from.Kind && box.Unfinished() > 0 {
		return api.ErrInvalid.Withf("kind cannot change from %q to %q while queue %q has %d unfinished messages: consume or purge them first",
			op.from.Kind, op.to.Kind, box.name, box.Unfinished())
	}
	restarts := op.to.Kind == api.KindEndpoint && (op.to.Syntax != op.from.Syntax || !slices.Equal(op.to.Filters, op.from.Filters))
	if op.to.Order != op.from.Order && !restarts && (box.Unfinished() > 0 || box.backfill != nil) {
		return api.ErrInvalid.Withf("order cannot change from %q to %q while queue %q has %d unfinished messages: consume or purge them first",
			op.from.Order, op.to.Order, box.name, box.Unfinished())
	}
	if restarts {
		m.restart(box)
	}
	if box.consumers != nil {
		box.forgetSilent(m.now) // or a longer lease would bring them back
	}
	m.serial++
	m.editCatalog(func() {
		box.seniority.replace(op.from.Filters, op.to.Filters, m.serial)
		box.space.routes.Remove(box.selector, box)
		box.Configure(op.to)
		box.selector = selector
		box.space.routes.Add(selector, box)
	})
	box.lastUsed = 0
	m.saveMailbox(box)
	m.touch(box)
	return nil
}

// restart discards an endpoint's backlog in one step, by giving it a new queue
// and leaving the old one to be emptied like any that is deleted.
func (m *machine) restart(box *mailbox) {
	old := &mailbox{Queue: box.Queue}
	m.lastQueue++
	fresh := m.queues.Open(m.lastQueue, box.Whole())
	fresh.Succeed(old.Queue)
	m.editCatalog(func() { box.Queue, box.backfill = fresh, nil })
	m.mailboxes[fresh.ID()] = box
	m.discard(old)
}

func (q queueHandle) Pause(ctx context.Context) error { return q.setPaused(ctx, true) }

func (q queueHandle) Resume(ctx context.Context) error { return q.setPaused(ctx, false) }

func (q queueHandle) setPaused(ctx context.Context, paused bool) error {
	if _, err := q.id(ctx); err != nil {
		return err
	}
	return q.b.do(ctx, &pauseQueueOp{q.namespace.name, q.name, paused})
}

type pauseQueueOp struct {
	space, name string
	paused      bool
}

func (*pauseQueueOp) kind() opKind { return opPauseQueue }

func (op *pauseQueueOp) code(c *codec.Coder) {
	codec.String(c, &op.space)
	codec.String(c, &op.name)
	codec.Bool(c, &op.paused)
}

func (op *pauseQueueOp) apply(m *machine) error {
	box, err := m.space(op.space).mailbox(op.name)
	if err == nil {
		box.SetPaused(op.paused)
		m.touch(box)
	}
	return err
}
