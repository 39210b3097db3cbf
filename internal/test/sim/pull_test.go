package sim

import (
	"context"
	"slices"
	"time"

	"github.com/fanlog/fanlog/api"
)

var consumerNames = [...]string{"", "ann", "bob"}

// delivery is a message that a pull has handed out. Later ones have higher turns.
type delivery struct {
	space, queue string
	turn         int
	receipt      api.Receipt
}

// consumers is who uses a queue, as far as this process has heard.
type consumers struct {
	any   bool
	heard [len(consumerNames)]time.Time
	owner string
	owned bool
	// waiting is never changed in place.
	waiting []*waiter
}

func (cs *consumers) heardFrom(name string) *time.Time {
	return &cs.heard[slices.Index(consumerNames[:], name)]
}

func (q *queue) hear(now time.Time, consumer string) {
	if !q.any && q.config.Access == api.AccessExclusive {
		if active := q.list(api.StateActive); len(active) > 0 {
			q.owner, q.owned = active[len(active)-1].consumer, true
			*q.heardFrom(q.owner) = now
		}
	}
	q.any, *q.heardFrom(consumer), q.lastUsed = true, now, now
}

func (q *queue) isLive(heard, now time.Time) bool { return heard.Add(q.config.Lease).After(now) }

func (q *queue) forgetSilent(now time.Time) {
	for i, heard := range q.heard {
		if !q.isLive(heard, now) {
			q.heard[i] = time.Time{}
		}
	}
}

// serves reports whether it is a consumer's turn.
func (q *queue) serves(now time.Time, consumer string) bool {
	q.hear(now, consumer)
	if q.config.Access == api.AccessExclusive && q.owned && q.owner != consumer && q.isLive(*q.heardFrom(q.owner), now) {
		return false
	}
	q.owner, q.owned = consumer, q.config.Access == api.AccessExclusive
	return true
}

// next returns the entry that a pull would take, or nil.
func (q *queue) next() *entry {
	if limit := q.config.MaxActive; q.paused || q.history != nil || (limit > 0 && len(q.list(api.StateActive)) >= limit) {
		return nil
	}
	if q.config.FairBy != "" {
		return q.nextInTurn()
	}
	return find(q.list(api.StatePending), func(e *entry) bool { return !e.blocked() })
}

const maxPull = 200

func (s *simulation) pull() {
	space, name := s.pickQueueWith(func(q *queue) bool { return q.next() != nil })
	if q := s.worlds[0].space(space).queue(name); (q == nil || q.next() == nil) && !s.oneIn(4) {
		s.publish()
		return
	}
	o := api.PullOptions{Limit: pick(s, 1, 2, 4, 8, maxPull), Consumer: pick(s, "ann", "ann", "ann", "bob", "")}
	if q := s.worlds[0].space(space).queue(name); q != nil && s.oneIn(12) {
		o.Filter = pick(s, filters...)
	}
	s.pullWith(space, name, o)
}

func (s *simulation) pullWith(space, name string, o api.PullOptions) {
	s.pulls++
	firstTurn := s.pulls * maxPull
	s.logf("pull from %s %+v, as deliveries from %d", name, o, firstTurn)
	s.callQueue(space, name, func(ctx context.Context, q api.Queue) reply {
		deliveries, err := q.Pull(ctx, o)
		s.keepDeliveries(space, name, firstTurn, deliveries)
		return pulled(deliveries, err)
	}, func(w *world, q *queue) reply {
		if o.Filter != "" && q.config.Kind != api.KindEndpoint {
			return refusal(api.ErrInvalid)
		}
		if to := q.config; o.Filter != "" && !slices.Equal(to.Filters, []string{o.Filter}) {
			to.Filters = []string{o.Filter}
			_ = q.alter(w, to) // an endpoint can always change its filter
		}
		return q.pull(w, o, firstTurn)
	})
}

func (c *client) keepDeliveries(space, name string, firstTurn int, deliveries []api.Delivery) {
	for i, d := range deliveries {
		c.deliveries = append(c.deliveries, delivery{space, name, firstTurn + i, d.Receipt})
	}
}

func pulled(deliveries []api.Delivery, err error) reply {
	r := refusal(err)
	for _, d := range deliveries {
		r.ids = append(r.ids, d.ID)
		r.numbers = append(r.numbers, int64(numberOf(&d.Record)), int64(d.Attempt), d.LeaseExpiresAt.UnixMicro())
	}
	return r
}

func (q *queue) pull(w *world, o api.PullOptions, firstTurn int) (r reply) {
	if !q.serves(w.now, o.Consumer) || q.next() == nil || q.allowed(w.now) == 0 {
		return r
	}
	w.risk()
	for e := q.next(); e != nil && len(r.messages) < o.Limit && q.allowed(w.now) > 0; e = q.next() {
		if e.expired(w.now) {
			q.remove(e, &q.counts.Expired)
			continue
		}
		e.enter(api.StateActive, "")
		e.attempts++
		q.spendRate(w.now)
		q.served[e.Priority] = q.tenantOf(e)
		e.consumer, e.until, e.turn = o.Consumer, w.now.Add(q.config.Lease), firstTurn+len(r.messages)
		r.messages = append(r.messages, e.message)
		r.numbers = append(r.numbers, int64(e.number), int64(e.attempts), e.until.UnixMicro())
	}
	return r
}

func (s *simulation) leave() {
	space, name := s.pickQueue()
	consumer := pick(s, consumerNames[:]...)
	s.logf("%q leaves %s", consumer, name)
	s.callQueue(space, name, func(ctx context.Context, q api.Queue) reply {
		return refusal(q.Leave(ctx, consumer))
	}, func(w *world, q *queue) reply {
		w.promise()
		for _, e := range q.leases() {
			if e.consumer == consumer {
				q.fail(w.now, e, api.Failure{Error: "the consumer left", RetryAfter: api.None})
			}
		}
		*q.heardFrom(consumer), q.owned = time.Time{}, q.owned && q.owner != consumer
		return reply{}
	})
}
