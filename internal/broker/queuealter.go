package broker

import (
	"context"
	"errors"
	"slices"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/machine"
	"github.com/fanlog/fanlog/internal/machine/queue"
)

func (q queueHandle) Alter(ctx context.Context, change func(*api.QueueConfig) error) error {
	for {
		op := &machine.AlterQueueOp{}
		err := q.lookup(ctx, func(found machine.Queue) error {
			op.Queue, op.From = found.ID(), found.Config()
			return nil
		})
		if err != nil {
			return err
		}
		op.To = queue.Clone(op.From)
		if err := change(&op.To); err != nil {
			return err
		}
		if !op.To.Since.IsZero() {
			return api.ErrInvalid.Withf("since counts only when a queue is created, and %q exists: replay into it instead", q.name)
		}
		op.To, err = q.b.ResolveQueue(op.From, op.To)
		if err != nil {
			return err
		}
		if err := checkNewPrefixes(&op.From, &op.To); err != nil {
			return err
		}
		if err := q.b.shard.Do(ctx, op); !machine.IsStale(err) {
			return err
		}
	}
}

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

func (q queueHandle) Pause(ctx context.Context) error { return q.setPaused(ctx, true) }

func (q queueHandle) Resume(ctx context.Context) error { return q.setPaused(ctx, false) }

func (q queueHandle) setPaused(ctx context.Context, paused bool) error {
	if _, err := q.id(ctx); err != nil {
		return err
	}
	return q.b.shard.Do(ctx, &machine.PauseQueueOp{Namespace: q.namespace.name, Name: q.name, Paused: paused})
}
