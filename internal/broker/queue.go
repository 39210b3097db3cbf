package broker

import (
	"context"
	"slices"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/codec"
	"github.com/fanlog/fanlog/internal/consume"
	"github.com/fanlog/fanlog/internal/queue"
)

// queueHandle is the API's handle on whichever queue has a name.
type queueHandle struct {
	namespace
	name string
}

func (n namespace) Queue(ctx context.Context, name string) (api.Queue, error) {
	q := queueHandle{n, name}
	if _, err := q.id(ctx); err != nil {
		return nil, err
	}
	return q, nil
}

func (q queueHandle) Name() string { return q.name }

func (q queueHandle) Consume(ctx context.Context, handle api.Handler, options ...api.ConsumeOption) error {
	return consume.Queue(ctx, q, handle, options...)
}

// lookup runs read on the queue's part of the catalog.
func (q queueHandle) lookup(ctx context.Context, read func(*mailbox) error) error {
	return q.namespace.lookup(ctx, func(s *space) error { return q.within(s, read) })
}

// view runs read on the queue, with all of the machine locked.
func (q queueHandle) view(ctx context.Context, read func(*mailbox) error) error {
	return q.namespace.view(ctx, func(s *space) error { return q.within(s, read) })
}

func (q queueHandle) within(s *space, read func(*mailbox) error) error {
	box, err := s.mailbox(q.name)
	if err != nil {
		return err
	}
	return read(box)
}

func (q queueHandle) id(ctx context.Context) (id queue.ID, err error) {
	err = q.lookup(ctx, func(box *mailbox) error {
		id = box.ID()
		return nil
	})
	return id, err
}

func (q queueHandle) Info(ctx context.Context) (api.QueueInfo, error) {
	var d description
	err := q.view(ctx, func(box *mailbox) error {
		d = q.b.describe(box)
		return nil
	})
	return q.b.withAge(d), err
}

// describeBatch is how many queues are described without letting apply in.
const describeBatch = 256

func (n namespace) Queues(ctx context.Context, page api.Page) ([]api.QueueInfo, error) {
	var boxes []*mailbox
	err := n.lookup(ctx, func(s *space) (err error) {
		boxes, err = onPage(&s.queues, page)
		return err
	})
	if err != nil {
		return nil, err
	}
	infos := make([]api.QueueInfo, 0, len(boxes))
	for batch := range slices.Chunk(boxes, describeBatch) {
		var described []description
		err := n.b.view(ctx, func() error {
			for _, box := range batch {
				described = append(described, n.b.describe(box))
			}
			return nil
		})
		if err != nil {
			return nil, err
		}
		for _, d := range described {
			infos = append(infos, n.b.withAge(d))
		}
	}
	return infos, nil
}

// description is a queue's info, less what takes reading a log.
type description struct {
	api.QueueInfo
	oldest queue.Oldest
}

func (b *Broker) describe(box *mailbox) description {
	return description{api.QueueInfo{
		Name:        box.name,
		Config:      queue.Clone(box.Whole()),
		Paused:      box.Paused(),
		Consumers:   box.countConsumers(b.clock.now()),
		PinnedBytes: box.Bytes(),
		Counts:      box.Counts(),
	}, box.OldestPending()}
}

func (b *Broker) withAge(d description) api.QueueInfo {
	due := d.oldest.Due
	if d.oldest.Published != nil {
		// A message that has gone meanwhile, or is damaged, has no age to tell.
		if block, _, err := b.reader().find(*d.oldest.Published); err == nil {
			due = earliest(due, block.Time)
		}
	}
	if due != 0 {
		d.OldestPendingAge = between(due, b.clock.now())
	}
	return d.QueueInfo
}

func (n namespace) DeleteQueue(ctx context.Context, name string, options api.DeleteQueueOptions) error {
	if _, err := (queueHandle{n, name}).id(ctx); err != nil {
		return err
	}
	return n.b.do(ctx, &deleteQueueOp{n.name, name, options.IfEmpty})
}

type deleteQueueOp struct {
	space, name string
	ifEmpty     bool
}

func (*deleteQueueOp) kind() opKind { return opDeleteQueue }

func (op *deleteQueueOp) code(c *codec.Coder) {
	codec.String(c, &op.space)
	codec.String(c, &op.name)
	codec.Bool(c, &op.ifEmpty)
}

func (op *deleteQueueOp) apply(m *machine) error {
	box, err := m.space(op.space).mailbox(op.name)
	if err != nil {
		return err
	}
	if op.ifEmpty && box.Unfinished() > 0 {
		return api.ErrNotEmpty.Withf("queue %q has unfinished messages (%d): consume or purge them, or delete without if_empty", op.name, box.Unfinished())
	}
	m.deleteMailbox(box)
	return nil
}
