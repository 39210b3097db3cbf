package broker

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/machine"
	"github.com/fanlog/fanlog/internal/machine/queue"
	"github.com/fanlog/fanlog/internal/rules/route"
	"github.com/fanlog/fanlog/internal/storage/record"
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
		err = n.lookup(ctx, func(s machine.Namespace) error {
			found, err := s.Queue(name)
			if err != nil {
				return err
			}
			return mismatch("queue", name, queue.Contradicted(found.Config(), config))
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

func (n namespace) planQueue(name string, config api.QueueConfig) (*machine.CreateQueueOp, error) {
	ref, err := n.ref()
	if err != nil {
		return nil, err
	}
	if err := n.b.checkName("queue", name); err != nil {
		return nil, err
	}
	config, err = n.b.resolveQueue(config, n.b.options.QueueDefaults)
	return &machine.CreateQueueOp{Namespace: ref, Name: strings.Clone(name), Config: config}, err
}

func (b *Broker) resolveQueue(config, defaults api.QueueConfig) (api.QueueConfig, error) {
	config, err := queue.Resolve(config, defaults)
	if err != nil {
		return config, err
	}
	return config, machine.RouteSpec(&config).Check(b.options.Limits)
}

func (n namespace) createQueue(ctx context.Context, op *machine.CreateQueueOp) error {
	if err := route.CheckPrefixes(op.Config.Syntax, op.Config.Filters...); err != nil {
		return err
	}
	since := op.Config.Since
	op.Config.Since = time.Time{}
	if since.IsZero() {
		return n.b.shard.Do(ctx, op)
	}
	return n.b.shard.CreateWithHistory(ctx, op, record.TimeOf(since))
}
