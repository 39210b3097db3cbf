package broker

import (
	"context"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/delivery/consume"
	"github.com/fanlog/fanlog/internal/machine"
	"github.com/fanlog/fanlog/internal/machine/queue"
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
func (q queueHandle) lookup(ctx context.Context, read func(machine.Queue) error) error {
	return q.namespace.lookup(ctx, func(s machine.Namespace) error {
		found, err := s.Queue(q.name)
		if err != nil {
			return err
		}
		return read(found)
	})
}

func (q queueHandle) fullName() machine.QueueName {
	return machine.QueueName{Namespace: q.namespace.name, Name: q.name}
}

func (q queueHandle) id(ctx context.Context) (id queue.ID, err error) {
	err = q.lookup(ctx, func(found machine.Queue) error {
		id = found.ID()
		return nil
	})
	return id, err
}

func (n namespace) DeleteQueue(ctx context.Context, name string, options api.DeleteQueueOptions) error {
	if _, err := (queueHandle{n, name}).id(ctx); err != nil {
		return err
	}
	return n.b.shard.Do(ctx, &machine.DeleteQueueOp{Namespace: n.name, Name: name, IfEmpty: options.IfEmpty})
}
