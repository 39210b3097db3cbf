package sim

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/fanlog/fanlog/api"
)

func (s *simulation) earlier() time.Time {
	return s.broker.Now().Add(-pick(s, 3*moment, 10*moment, 2*time.Second, 24*time.Hour))
}

// history returns what is stored, in a span of time, by the topics that a queue's
// filters could match.
func (sp *space) history(q *queue, since, until time.Time) (found []stored) {
	for _, t := range sp.topics {
		if !slices.ContainsFunc(q.config.Filters, func(f string) bool { return strings.ContainsAny(f[:1], "#*"+t.name) }) {
			continue
		}
		for _, p := range t.partitions {
			for _, s := range p.readable() {
				at := s.at
				if !s.Timestamp.IsZero() {
					at = s.Timestamp
				}
				if !at.Before(since) && (until.IsZero() || at.Before(until)) {
					found = append(found, s)
				}
			}
		}
	}
	slices.SortFunc(found, func(a, b stored) int { return a.serial - b.serial })
	return found
}

func (s *simulation) replay() {
	space, name := s.pickQueue()
	if q := s.worlds[0].space(space).queue(name); q != nil && len(q.entries) > 500 {
		return // a longer queue would pause between its sweeps for more than a moment
	}
	o := api.ReplayOptions{Since: s.earlier()}
	if s.oneIn(3) {
		o.Until = o.Since.Add(pick(s, 5*moment, time.Second))
	}
	s.logf("replay into %s %v", name, o)
	s.callQueue(space, name, func(ctx context.Context, q api.Queue) reply {
		return counted(q.Replay(ctx, o))
	}, func(w *world, q *queue) reply {
		found := slices.DeleteFunc(w.space(space).history(q, o.Since, o.Until), func(s stored) bool { return !q.attracts(s.message) })
		var demand load
		for _, s := range found {
			demand = demand.plus(load{1, s.size})
		}
		if len(found) > 0 && q.rejects(demand) {
			return refusal(api.ErrQueueFull)
		}
		w.promise()
		var count int64
		for _, s := range found {
			q.lastSeq++
			count += bit(q.admit(w, s, q.lastSeq))
		}
		return counted(count, nil)
	})
}

func (w *world) filling() bool {
	for _, q := range w.allQueues {
		if q.history != nil {
			return true
		}
	}
	return false
}

// backfill puts a new queue's history, or what is left of it, before its live messages.
func (w *world) backfill() {
	for sp, q := range w.allQueues {
		if q.history == nil {
			continue
		}
		w.promise()
		for i, s := range q.history {
			t := find(sp.topics, func(t *topic) bool { return t.id == s.topic })
			if t != nil && s.offset >= *t.partitions[s.partition].start && !t.partitions[s.partition].compacted[s.offset] && q.attracts(s.message) {
				q.admit(w, s, i-len(q.history))
			}
		}
		q.history = nil
	}
}
