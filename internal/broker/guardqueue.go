package broker

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/machine"
	"github.com/fanlog/fanlog/internal/rules/access"
	"github.com/fanlog/fanlog/internal/rules/setting"
)

// MayUseQueue checks a queue's name and, if it exists, its filters, for any use.
func (g Guard) MayUseQueue(ctx context.Context, name string) error {
	return g.mayQueue(ctx, name, (*access.Rights).UseQueue)
}

// MayConsume is MayUseQueue for pulling, settling and looking.
func (g Guard) MayConsume(ctx context.Context, name string) error {
	return g.mayQueue(ctx, name, (*access.Rights).ConsumeQueue)
}

func (g Guard) mayQueue(ctx context.Context, name string, checkName func(*access.Rights, string) error) error {
	rights, err := g.enter()
	if err == nil {
		err = checkName(rights.Rights, name)
	}
	if err != nil || rights.ReadsAll() {
		return err
	}
	_, config, err := queueHandle{g.n, name}.find(g.n.b.shard.Provisional(ctx))
	if err != nil || len(config.Filters) == 0 {
		return err
	}
	if rights.MayHaveFilters(config.Filters, config.Syntax) != nil {
		return api.ErrForbidden.Withf("queue %q has filters that the subscribe rule of role %q refuses: use another queue, or have an admin change one of the two", name, rights.Name())
	}
	return nil
}

// mayConfigure checks a queue as it is, and as it would be.
func (g Guard) mayConfigure(ctx context.Context, name string, c *api.QueueConfig) error {
	if err := g.mayFilter(ctx, name, c); err != nil {
		return err
	}
	if err := g.mayPush(ctx, name, c.Push); err != nil {
		return err
	}
	if err := g.mayDeadLetter(ctx, name, &c.DeadLetter); err != nil {
		return err
	}
	if err := g.queue(name).maySendOn(ctx, c); err != nil {
		return err
	}
	return g.mayLimit(ctx, name, func(to *api.QueueConfig) { *to = *c })
}

// mayFilter checks a queue as it is, and the filters that it would have.
func (g Guard) mayFilter(ctx context.Context, name string, c *api.QueueConfig) error {
	if err := g.MayUseQueue(ctx, name); err != nil {
		return err
	}
	return g.MaySubscribe(c.Filters, cmp.Or(c.Syntax, g.n.b.options.QueueDefaults.Syntax))
}

// CreateQueue implements [api.Broker].
func (g Guard) CreateQueue(ctx context.Context, name string, config api.QueueConfig) (api.Queue, error) {
	if err := g.mayConfigure(ctx, name, &config); err != nil {
		return nil, err
	}
	q := g.queue(name)
	return q.unless(q.q.create(ctx, config, g.creator()))
}

// EnsureQueue implements [api.Broker].
func (g Guard) EnsureQueue(ctx context.Context, name string, config api.QueueConfig) (api.Queue, error) {
	q := g.queue(name)
	if err := g.mayConfigure(ctx, name, &config); err != nil {
		return q.unless(q.confirmSettings(ctx, config, err))
	}
	return q.unless(q.q.ensure(ctx, config, g.creator()))
}

// confirmSettings is as much of EnsureQueue as a client gets that may only consume. So a worker
// starts as any other does, if its queue is there.
func (q queueGuard) confirmSettings(ctx context.Context, config api.QueueConfig, refusal error) error {
	if q.check(ctx) == nil || q.checkConsume(ctx) != nil {
		return refusal
	}
	_, current, err := q.q.open(ctx)
	if errors.Is(err, api.ErrNotFound) {
		return refusal
	}
	return cmp.Or(err, mismatch("queue", q.q.name, setting.Queue.Contradicted(current, config)))
}

// Queue implements [api.Broker].
func (g Guard) Queue(ctx context.Context, name string) (api.Queue, error) {
	if err := g.MayConsume(ctx, name); err != nil {
		return nil, err
	}
	q := g.queue(name)
	_, err := q.q.id(ctx)
	return q.unless(err)
}

// Queues implements [api.Broker].
func (g Guard) Queues(ctx context.Context, page api.Page) ([]api.QueueInfo, error) {
	return visible(ctx, g, page, g.n.Queues, func(q api.QueueInfo) string { return q.Name },
		func(name string) error { return g.MayConsume(ctx, name) })
}

// QueuesWithFilter implements [api.Broker].
func (g Guard) QueuesWithFilter(ctx context.Context, filter string) ([]string, error) {
	if err := g.MayEnter(); err != nil {
		return nil, err
	}
	names, err := fromCatalog(ctx, g.n, func(s machine.Namespace) ([]string, error) { return s.QueuesWithFilter(filter), nil })
	return slices.DeleteFunc(names, func(name string) bool { return g.MayConsume(ctx, name) != nil }), err
}

// DeleteQueue implements [api.Broker].
func (g Guard) DeleteQueue(ctx context.Context, name string, options api.DeleteQueueOptions) error {
	if err := g.MayUseQueue(ctx, name); err != nil {
		return err
	}
	return queueHandle{g.n, name}.delete(ctx, options)
}

type queueGuard struct {
	g Guard
	q queueHandle
}

func (g Guard) queue(name string) queueGuard { return queueGuard{g, queueHandle{g.n, name}} }

// unless returns the queue, or else the error of opening it.
func (q queueGuard) unless(err error) (api.Queue, error) {
	if err != nil {
		return nil, err
	}
	return q, nil
}

func (q queueGuard) check(ctx context.Context) error { return q.g.MayUseQueue(ctx, q.q.name) }

func (q queueGuard) checkConsume(ctx context.Context) error { return q.g.MayConsume(ctx, q.q.name) }

// confirm is checkConsume for a call that is made of several reads.
func (q queueGuard) confirm(ctx context.Context) (context.Context, error) {
	if err := q.checkConsume(ctx); err != nil {
		return ctx, err
	}
	return q.q.confirm(ctx)
}

func (q queueGuard) Name() string { return q.q.name }

func (q queueGuard) Info(ctx context.Context) (api.QueueInfo, error) {
	ctx, err := q.confirm(ctx)
	if err != nil {
		return api.QueueInfo{}, err
	}
	return q.q.b.inspector.Queue(ctx, q.q.fullName())
}

func (q queueGuard) Alter(ctx context.Context, change func(*api.QueueConfig) error) error {
	if err := q.check(ctx); err != nil {
		return err
	}
	return q.q.Alter(ctx, func(c *api.QueueConfig) error {
		if err := change(c); err != nil {
			return err
		}
		return q.g.mayConfigure(ctx, q.q.name, c)
	})
}

func (q queueGuard) AddFilter(ctx context.Context, filter string) error {
	if err := q.mayHave(ctx, filter); err != nil {
		return err
	}
	return q.q.amend(ctx, filter, true)
}

func (q queueGuard) RemoveFilter(ctx context.Context, filter string) error {
	if err := q.check(ctx); err != nil {
		return err
	}
	err := q.g.mayLimit(ctx, q.q.name, func(to *api.QueueConfig) {
		to.Filters = slices.DeleteFunc(to.Filters, func(f string) bool { return f == filter })
	})
	if err != nil {
		return err
	}
	return q.q.amend(ctx, filter, false)
}

func (q queueGuard) Pause(ctx context.Context) error {
	if err := q.check(ctx); err != nil {
		return err
	}
	return q.q.setPaused(ctx, true)
}

func (q queueGuard) Resume(ctx context.Context) error {
	if err := q.check(ctx); err != nil {
		return err
	}
	return q.q.setPaused(ctx, false)
}

// mayHave checks one filter that the queue is to get.
func (q queueGuard) mayHave(ctx context.Context, filter string) error {
	_, config, err := q.q.open(ctx)
	config.Filters = []string{filter}
	if err := cmp.Or(q.g.mayFilter(ctx, q.q.name, &config), err); err != nil {
		return err
	}
	return q.g.mayLimit(ctx, q.q.name, func(to *api.QueueConfig) {
		if to.Kind == api.KindEndpoint {
			to.Filters = nil
		}
		to.Filters = append(to.Filters, filter)
	})
}

func (q queueGuard) Browse(ctx context.Context, o api.BrowseOptions) (api.BrowsePage, error) {
	ctx, err := q.confirm(ctx)
	if err == nil {
		o.Limit, err = resolveLimit(o.Limit, defaultReadLimit)
	}
	if err != nil {
		return api.BrowsePage{}, err
	}
	where, err := q.where(o.Where, o.ErrorGroup)
	if err != nil {
		return api.BrowsePage{}, err
	}
	return q.q.b.inspector.Browse(ctx, q.q.fullName(), o, where)
}

func (q queueGuard) Retry(ctx context.Context, options api.RetryOptions) (int64, error) {
	where, err := q.where(options.Where, options.ErrorGroup)
	if err := cmp.Or(q.check(ctx), err); err != nil {
		return 0, err
	}
	return q.q.Retry(ctx, options, where)
}

func (q queueGuard) Purge(ctx context.Context, options api.PurgeOptions) (int64, error) {
	where, err := q.where(options.Where, options.ErrorGroup)
	if err := cmp.Or(q.check(ctx), err); err != nil {
		return 0, err
	}
	return q.q.Purge(ctx, options, where)
}

func (q queueGuard) Move(ctx context.Context, options api.MoveOptions) (int64, error) {
	ctx, err := q.confirm(ctx)
	if err == nil {
		err = cmp.Or(q.check(ctx), q.g.MayPublish(api.Message{Queue: options.To}))
	}
	if err != nil {
		return 0, err
	}
	where, err := q.where(options.Where, options.ErrorGroup)
	if err != nil {
		return 0, err
	}
	m := mover{queueHandle: q.q, MoveOptions: options}
	err = m.run(ctx, where)
	return m.count, err
}

func (q queueGuard) Replay(ctx context.Context, options api.ReplayOptions) (int64, error) {
	if err := q.check(ctx); err != nil {
		return 0, err
	}
	return q.q.Replay(ctx, options)
}
