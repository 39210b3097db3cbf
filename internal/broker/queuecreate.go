package broker

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/codec"
	"github.com/fanlog/fanlog/internal/format"
	"github.com/fanlog/fanlog/internal/queue"
	"github.com/fanlog/fanlog/internal/record"
	"github.com/fanlog/fanlog/internal/route"
)

func (n namespace) CreateQueue(ctx context.Context, name string, config api.QueueConfig) (api.Queue, error) {
	op, err := n.planQueue(name, config)
	if err == nil {
		err = n.createQueue(ctx, op)
	}
	if err != nil {
		return nil, err
	}
	return queueHandle{n, name}, nil
}

func (n namespace) EnsureQueue(ctx context.Context, name string, config api.QueueConfig) (api.Queue, error) {
	for {
		op, err := n.planQueue(name, config)
		if err != nil {
			return nil, err
		}
		err = n.lookup(ctx, func(s *space) error {
			box, err := s.mailbox(name)
			if err != nil {
				return err
			}
			return mismatch("queue", name, queue.Contradicted(box.Whole(), config))
		})
		if errors.Is(err, api.ErrNotFound) {
			err = n.createQueue(ctx, op)
		}
		if err == nil {
			return queueHandle{n, name}, nil
		}
		if !errors.Is(err, api.ErrExists) {
			return nil, err
		}
	}
}

func mismatch(what, name string, differences []string) error {
	if len(differences) == 0 {
		return nil
	}
	return api.ErrConfigMismatch.Withf("%s %q exists, but differs in %s: alter it, or open it as it is",
		what, name, strings.Join(differences, ", "))
}

func (n namespace) planQueue(name string, config api.QueueConfig) (*createQueueOp, error) {
	ref, err := n.ref()
	if err != nil {
		return nil, err
	}
	if err := n.b.checkName("queue", name); err != nil {
		return nil, err
	}
	config, err = n.b.resolveQueue(config, n.b.options.QueueDefaults)
	return &createQueueOp{space: ref, name: strings.Clone(name), config: config}, err
}

func (b *Broker) resolveQueue(config, defaults api.QueueConfig) (api.QueueConfig, error) {
	config, err := queue.Resolve(config, defaults)
	if err != nil {
		return config, err
	}
	return config, routeSpec(&config).Check(b.options.Limits)
}

func (n namespace) createQueue(ctx context.Context, op *createQueueOp) (err error) {
	if err := route.CheckPrefixes(op.config.Syntax, op.config.Filters...); err != nil {
		return err
	}
	since := op.config.Since
	if op.config.Since = (time.Time{}); since.IsZero() {
		return n.b.do(ctx, op)
	}
	if op.history, err = n.spansSince(ctx, op.config.Filters, since); err != nil {
		return err
	}
	if n.b.Format() >= format.V2 { // before, the history is all from its first message on
		op.since = record.TimeOf(since)
	}
	// The history is added whether or not the caller waits for it.
	filled := make(chan struct{})
	c := newCall(op)
	c.applied = func(err error) {
		if err == nil {
			n.b.workers.Go(func() {
				n.b.backfill(op.created)
				close(filled)
			})
		}
	}
	n.b.proposals.add(c)
	if err := c.wait(ctx); err != nil {
		return err
	}
	select {
	case <-filled:
		return nil
	case <-ctx.Done():
		return outcomeUnknown(ctx.Err())
	}
}

type createQueueOp struct {
	space  spaceRef
	name   string
	config api.QueueConfig
	// history says where the queue's history starts. It ends where apply finds
	// each partition's end, and live traffic takes over.
	history []span
	// since leaves the messages with older timestamps out of it.
	since record.Time

	device  *device // for a [connectOp] to set
	created *mailbox
}

func (*createQueueOp) kind() opKind { return opCreateQueue }

func (op *createQueueOp) code(c *codec.Coder) {
	op.space.code(c)
	codec.String(c, &op.name)
	queue.CodeConfig(c, &op.config)
	codec.Slice(c, &op.history, codeSpan)
	codec.Since(c, format.V2, func(c *codec.Coder) { codec.Int(c, &op.since) })
}

func (op *createQueueOp) apply(m *machine) error {
	selector, err := route.Compile(routeSpec(&op.config))
	if err != nil {
		return err
	}
	s, err := m.ensureSpace(op.space)
	if err != nil {
		return err
	}
	if _, exists := s.queues.Get(op.name); exists {
		return api.ErrExists.Withf("queue %q already exists: open or alter it, or choose another name", op.name)
	}
	m.lastQueue++
	box := &mailbox{Queue: m.queues.Open(m.lastQueue, op.config), name: op.name, space: s, selector: selector, device: op.device}
	m.serial++
	box.seniority.created = m.serial
	for _, span := range op.history {
		if p := m.readable(span.source); p != nil && span.next < p.End() {
			span.end = p.End()
			box.backfill = append(box.backfill, span)
		}
	}
	if len(box.backfill) > 0 {
		box.since = op.since
		box.StartFilling()
	}
	m.attach(box)
	m.saveMailbox(box)
	op.created = box
	return nil
}
