package broker

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"time"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/machine"
	"github.com/fanlog/fanlog/internal/machine/queue"
	"github.com/fanlog/fanlog/internal/rules/route"
	"github.com/fanlog/fanlog/internal/rules/setting"
	"github.com/fanlog/fanlog/internal/storage/record"
)

// queueHandle is the handle on whichever queue has a name.
type queueHandle struct {
	namespace
	name string
}

func (q queueHandle) fullName() machine.QueueName {
	return machine.QueueName{Namespace: q.namespace.name, Name: q.name}
}

// open returns the queue's id and settings.
func (q queueHandle) open(ctx context.Context) (id queue.ID, config api.QueueConfig, err error) {
	err = q.lookup(ctx, func(s machine.Namespace) error {
		found, err := s.Queue(q.name)
		if err == nil {
			id, config = found.ID(), found.Config()
		}
		return err
	})
	return id, config, err
}

func (q queueHandle) id(ctx context.Context) (queue.ID, error) {
	id, _, err := q.open(ctx)
	return id, err
}

// find is open for a queue that need not exist, and returns zeros if it does not.
func (q queueHandle) find(ctx context.Context) (id queue.ID, config api.QueueConfig, err error) {
	err = q.lookup(ctx, func(s machine.Namespace) error {
		if found, missing := s.Queue(q.name); missing == nil {
			id, config = found.ID(), found.Config()
		}
		return nil
	})
	return id, config, err
}

func (q queueHandle) delete(ctx context.Context, options api.DeleteQueueOptions) error {
	if _, err := q.id(ctx); err != nil {
		return err
	}
	if err := q.b.checkCondition(options.IfEmpty, options.AtMost); err != nil {
		return err
	}
	op := &machine.DeleteQueueOp{Namespace: q.namespace.name, Name: q.name, IfEmpty: options.IfEmpty}
	if most := options.AtMost; most != nil {
		op.IfEmpty, op.AtMost = op.IfEmpty || *most == 0, *most
	}
	return q.b.redefine(q.audit(ctx, "queue.delete", q.name, ""), op)
}

func (q queueHandle) create(ctx context.Context, config api.QueueConfig, by machine.Creator) error {
	op, err := q.plan(config)
	if err != nil {
		return err
	}
	if err := route.CheckPrefixes(op.Config.Syntax, op.Config.Filters...); err != nil {
		return err
	}
	ctx = q.auditSettings(ctx, "queue.create", q.b.options.QueueDefaults, op.Config)
	since := op.Config.Since
	op.Config.Since, op.Creator = time.Time{}, by
	if since.IsZero() {
		return q.b.redefine(ctx, op)
	}
	if err := q.b.shard.CreateWithHistory(ctx, op, op, record.TimeOf(since)); err != nil {
		return err
	}
	return q.b.awaitChange(ctx)
}

func (q queueHandle) ensure(ctx context.Context, config api.QueueConfig, by machine.Creator) error {
	if _, err := q.plan(config); err != nil {
		return err
	}
	for {
		id, current, err := q.find(ctx)
		if err != nil {
			return err
		}
		if id != 0 {
			return cmp.Or(mismatch("queue", q.name, setting.Queue.Contradicted(current, config)), q.b.awaitDefinitions(ctx))
		}
		if err := q.create(ctx, config, by); !errors.Is(err, api.ErrExists) {
			return err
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

func (q queueHandle) plan(config api.QueueConfig) (*machine.CreateQueueOp, error) {
	ref, err := q.ref()
	if err := cmp.Or(err, q.b.checkName("queue", q.name)); err != nil {
		return nil, err
	}
	config, err = q.b.resolveQueue(config, q.b.options.QueueDefaults)
	return &machine.CreateQueueOp{Namespace: ref, Name: strings.Clone(q.name), Config: config}, err
}

func (b *Broker) resolveQueue(config, defaults api.QueueConfig) (api.QueueConfig, error) {
	limits, width := b.options.Limits, b.Slice().Width
	setting.WidenQueue(&config, width)
	config, err := setting.ResolveQueue(config, defaults)
	if err != nil {
		return config, err
	}
	return config, cmp.Or(machine.RouteSpec(&config).Check(limits), checkDeadLetterTopic(config.DeadLetter.Topic, limits), setting.CheckWideQueue(&config, width))
}

func (n namespace) Queues(ctx context.Context, page api.Page) ([]api.QueueInfo, error) {
	ctx, err := n.confirm(ctx)
	if err != nil {
		return nil, err
	}
	return n.b.inspector.Queues(ctx, n.name, page)
}
