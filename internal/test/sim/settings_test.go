package sim

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/rules/setting"
)

var queueNames = []string{"q1", "q2", "q3"}

// queueIn names a queue, which now and then does not exist.
func (s *simulation) queueIn(sp *space) string {
	queues := without(without(slices.Clone(sp.queues), sp.queue(sessionQueue)), sp.queue(shareQueue)) // which are MQTT's alone
	if len(queues) == 0 || s.oneIn(30) {
		return pick(s, queueNames...)
	}
	return pick(s, queues...).name
}

func (s *simulation) pickQueue() (space, name string) {
	space = pick(s, s.spaces...)
	return space, s.queueIn(s.worlds[0].space(space))
}

// pickQueueWith favours the queues in which an action has something to do.
func (s *simulation) pickQueueWith(promising func(*queue) bool) (space, name string) {
	for range 4 {
		space, name = s.pickQueue()
		if q := s.worlds[0].space(space).queue(name); q != nil && promising(q) {
			break
		}
	}
	return space, name
}

// callQueue is [simulation.call] for a queue.
func (s *simulation) callQueue(space, name string, do func(context.Context, api.Queue) reply, expect func(*world, *queue) reply) {
	s.call(space, func(ctx context.Context, b api.Broker) reply {
		q, err := b.Queue(ctx, name)
		if err != nil {
			return refusal(err)
		}
		return do(ctx, q)
	}, func(w *world) reply {
		if q := w.space(space).queue(name); q != nil {
			q.noteLeases(w.now)
			return expect(w, q)
		}
		return refusal(api.ErrNotFound)
	})
}

// settings each give one setting a random value.
var settings = []func(*simulation, *api.QueueConfig){
	func(s *simulation, c *api.QueueConfig) {
		c.Filters = []string{pick(s, filters...), pick(s, exclusion, pick(s, filters...))}[:pick(s, 1, 1, 1, 2, 2, 2, 0)]
	},
	func(s *simulation, c *api.QueueConfig) {
		c.MatchHeaders = pick(s, nil, nil, api.HeaderMatch{"h": {"1"}})
	},
	func(s *simulation, c *api.QueueConfig) { c.ExcludeFrom = pick(s, "", "me") },
	func(s *simulation, c *api.QueueConfig) { c.Where = s.queueSelector() },
	func(s *simulation, c *api.QueueConfig) { c.Kind = pick(s, api.KindQueue, api.KindEndpoint) },
	func(s *simulation, c *api.QueueConfig) { c.Access = pick(s, api.AccessShared, api.AccessExclusive) },
	func(s *simulation, c *api.QueueConfig) { c.Order = pick(s, api.OrderNone, api.OrderKey, api.OrderKey) },
	func(s *simulation, c *api.QueueConfig) { c.OnFailure = pick(s, api.OnFailureBlock, api.OnFailureSkip) },
	func(s *simulation, c *api.QueueConfig) {
		c.Lease = pick(s, 50*time.Millisecond, time.Second, 3*time.Second)
	},
	func(s *simulation, c *api.QueueConfig) { c.Grace = pick(s, api.None, time.Second, 5*time.Second) },
	func(s *simulation, c *api.QueueConfig) { c.MaxAttempts = pick(s, api.None, 1, 1, 2, 3) },
	func(s *simulation, c *api.QueueConfig) {
		c.Backoff = api.Backoff{Initial: pick(s, api.None, 20*time.Millisecond, time.Second), Max: 3 * time.Second}
	},
	func(s *simulation, c *api.QueueConfig) { c.MaxActive = pick(s, 0, 2, 5) },
	func(s *simulation, c *api.QueueConfig) { c.MaxMessages = pick[int64](s, 0, 4, 12) },
	func(s *simulation, c *api.QueueConfig) { c.MaxBytes = pick[int64](s, 1<<30, 400, 2500) },
	func(s *simulation, c *api.QueueConfig) {
		c.Overflow = pick(s, api.OverflowReject, api.OverflowDropOldest, api.OverflowDropNewest)
	},
	func(s *simulation, c *api.QueueConfig) { c.TTL = pick(s, 0, 0, 2*time.Second, 30*time.Second) },
	func(s *simulation, c *api.QueueConfig) { c.ExpiresAfter = pick(s, 0, 0, 0, 15*time.Second) },
	func(s *simulation, c *api.QueueConfig) { c.KeepCompleted = pick(s, api.None, 1, 4) },
}

// vary changes one in so many settings, and keeps them from contradicting each other.
func (s *simulation) vary(c api.QueueConfig, odds int) api.QueueConfig {
	for _, set := range settings {
		if s.oneIn(odds) {
			set(s, &c)
		}
	}
	if c.Kind == api.KindEndpoint {
		c.Filters = c.Filters[:min(1, len(c.Filters))]
	}
	if c.Order != api.OrderKey {
		c.OnFailure = api.OnFailureBlock
	}
	return c
}

func (s *simulation) createQueue() {
	config := setting.Queue.Defaults()
	config.Filters = []string{pick(s, filters...)}
	config = s.vary(config, 2)
	s.maybeFair(&config)
	s.maybeRate(&config)
	// Jobs of one kind that start together would take their turns in any order.
	if len(config.Filters) > 0 && !s.worlds[0].filling() && s.oneIn(2) {
		config.Since = s.earlier()
	}
	s.createQueueWith(pick(s, s.spaces...), pick(s, queueNames...), config)
}

func (s *simulation) createQueueWith(space, name string, config api.QueueConfig) {
	s.logf("create the queue %s %+v", name, config)
	s.call(space, func(ctx context.Context, b api.Broker) reply {
		_, err := b.CreateQueue(ctx, name, config)
		if errors.Is(err, context.Canceled) && !config.Since.IsZero() {
			return reply{} // it exists, and its history waits for a turn
		}
		return refusal(err)
	}, func(w *world) reply {
		if w.space(space).queue(name) != nil {
			return refusal(api.ErrExists)
		}
		w.promise()
		sp, q := w.ensureSpace(space), &queue{name: name, config: config, lastUsed: w.now}
		if !config.Since.IsZero() {
			q.history, q.config.Since = sp.history(q, config.Since, time.Time{}), time.Time{}
		}
		sp.queues = append(sp.queues, q)
		return reply{}
	})
}

func (s *simulation) alterQueue() {
	space, name := s.pickQueue()
	var to api.QueueConfig
	if q := s.worlds[0].space(space).queue(name); q != nil {
		to = s.vary(q.config, 6)
	}
	s.logf("alter the queue %s to %+v", name, to)
	s.callQueue(space, name, func(ctx context.Context, q api.Queue) reply {
		return refusal(q.Alter(ctx, func(c *api.QueueConfig) error { *c = to; return nil }))
	}, func(w *world, q *queue) reply { return refusal(q.alter(w, to)) })
}

func (q *queue) alter(w *world, to api.QueueConfig) error {
	from, backlog := q.config, q.load(unfinished).messages
	restarts := to.Kind == api.KindEndpoint && !slices.Equal(to.Filters, from.Filters)
	if (to.Kind != from.Kind && backlog > 0) || (to.Kind == api.KindEndpoint && len(q.bindings) > 0) || (to.Order != from.Order && !restarts && (backlog > 0 || q.history != nil)) {
		return api.ErrInvalid
	}
	w.promise()
	if restarts {
		q.counts.Purged += backlog
		q.served, q.fullAt = turns{}, time.Time{}
		q.entries, q.settled, q.history, q.chores = nil, nil, nil, nil
	}
	if from.OnFailure == api.OnFailureBlock && to.OnFailure == api.OnFailureSkip {
		q.chores = append(q.chores, chore{})
	}
	q.forgetSilent(w.now)
	q.config, q.lastUsed = to, w.now
	return nil
}

func (s *simulation) pauseQueue() {
	space, name := s.pickQueue()
	q := s.worlds[0].space(space).queue(name)
	paused := q != nil && !q.paused && s.oneIn(2)
	s.logf("pause %s: %v", name, paused)
	s.callQueue(space, name, func(ctx context.Context, q api.Queue) reply {
		if paused {
			return refusal(q.Pause(ctx))
		}
		return refusal(q.Resume(ctx))
	}, func(w *world, q *queue) reply {
		w.promise()
		q.paused = paused
		return reply{}
	})
}

func (s *simulation) deleteQueue() {
	space, name := s.pickQueue()
	s.logf("delete the queue %s", name)
	s.call(space, func(ctx context.Context, b api.Broker) reply {
		return refusal(b.DeleteQueue(ctx, name, api.DeleteQueueOptions{}))
	}, func(w *world) reply {
		sp := w.space(space)
		if sp.queue(name) == nil {
			return refusal(api.ErrNotFound)
		}
		w.promise()
		sp.queues = without(sp.queues, sp.queue(name))
		return reply{}
	})
}
