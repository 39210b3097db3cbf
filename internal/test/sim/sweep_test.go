package sim

import (
	"context"
	"slices"
	"strings"

	"github.com/fanlog/fanlog/api"
)

// choice is the messages that a retry or a purge names by id, where none means all, and by a selector.
type choice struct {
	messages []*message
	ids      []api.ID
	where    string
}

func (c *choice) has(e *entry) bool {
	return (c.ids == nil || slices.Contains(c.messages, e.message)) && selectors[c.where](e.message)
}

func (s *simulation) choose(space, name string) (c choice) {
	q := s.worlds[0].space(space).queue(name)
	c.where = s.sweepSelector()
	if q == nil || s.oneIn(3) {
		return c
	}
	for _, e := range q.entries {
		if id, known := s.ids[e.message]; known && s.oneIn(3) {
			c.messages, c.ids = append(c.messages, e.message), append(c.ids, id)
		}
	}
	return c
}

// sweep acts on some entries, and counts them.
func sweep(w *world, chosen []*entry, dryRun bool, act func(*entry)) reply {
	if !dryRun && len(chosen) > 0 {
		w.promise()
		for _, e := range chosen {
			act(e)
		}
	}
	return counted(int64(len(chosen)), nil)
}

func (s *simulation) retry() {
	space, name := s.pickQueueWith(func(q *queue) bool { return len(q.list(api.StateFailed)) > 0 })
	c := s.choose(space, name)
	o := api.RetryOptions{IDs: c.ids, Where: c.where, All: c.ids == nil, ErrorContains: pick(s, "", "", "broken", "lease"), DryRun: s.oneIn(8)}
	s.logf("retry %v of %s where %q, with %q, dry run %v", c.messages, name, c.where, o.ErrorContains, o.DryRun)
	s.callQueue(space, name, func(ctx context.Context, q api.Queue) reply {
		return counted(q.Retry(ctx, o))
	}, func(w *world, q *queue) reply {
		chosen := slices.DeleteFunc(q.list(api.StateFailed), func(e *entry) bool {
			return !c.has(e) || !strings.Contains(e.lastError, o.ErrorContains)
		})
		return sweep(w, chosen, o.DryRun, func(e *entry) {
			e.attempts = 0
			e.enter(api.StatePending, "")
			q.offer(e)
		})
	})
}

func (s *simulation) purge() {
	space, name := s.pickQueue()
	c := s.choose(space, name)
	o := api.PurgeOptions{IDs: c.ids, Where: c.where, All: c.ids == nil, State: pick(s, "", pick(s, states...)), DryRun: s.oneIn(8)}
	s.logf("purge %v of %s where %q, in state %q, dry run %v", c.messages, name, c.where, o.State, o.DryRun)
	within := states
	if o.State != "" {
		within = []api.State{o.State}
	} else if o.All {
		within = unfinished
	}
	s.callQueue(space, name, func(ctx context.Context, q api.Queue) reply {
		return counted(q.Purge(ctx, o))
	}, func(w *world, q *queue) reply {
		chosen := slices.DeleteFunc(q.list(within...), func(e *entry) bool { return !c.has(e) })
		return sweep(w, chosen, o.DryRun, func(e *entry) { q.remove(e, &q.counts.Purged) })
	})
}
