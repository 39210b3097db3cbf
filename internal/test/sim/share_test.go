package sim

import (
	"context"
	"slices"
	"time"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/broker"
	"github.com/fanlog/fanlog/internal/broker/auth"
	"github.com/fanlog/fanlog/internal/broker/mqttsession"
	"github.com/fanlog/fanlog/internal/machine"
)

// There is one shared subscription, in the default namespace.
const (
	shareFilter = "a/#"
	shareQueue  = mqttsession.SharePrefix + "g/" + shareFilter
)

// useShare has a client join, or else do one thing as a member. A restart ends all memberships.
func (s *simulation) useShare() {
	name := pick(s, consumerNames[1:]...)
	q, now := s.worlds[0].space(api.DefaultNamespace).queue(shareQueue), s.broker.Now()
	switch {
	case s.members[name] == nil:
		s.joinShare(name)
	case s.oneIn(8):
		s.leaveShare(name, s.oneIn(2))
	case len(q.leases()) > 0 && s.oneIn(2):
		s.settleShare(name, q.leases())
	case slices.ContainsFunc(q.list(api.StatePending), func(e *entry) bool { return !e.expired(now) }):
		s.pullFromShare(name)
	default:
		s.publish()
	}
}

func (s *simulation) joinShare(name string) {
	s.logf("%s joins the share", name)
	s.call(api.DefaultNamespace, func(ctx context.Context, _ api.Broker) reply {
		id, err := s.broker.Login(ctx, auth.Credentials{Client: name})
		if err != nil {
			return refusal(err)
		}
		member, err := s.mqtt.Client(s.broker.NewSession(id), api.DefaultNamespace, machine.StopNever).JoinShare(ctx, shareQueue, 1)
		if err == nil {
			s.members[name] = member
		}
		return refusal(err)
	}, func(w *world) reply {
		sp := w.space(api.DefaultNamespace)
		if q := sp.queue(shareQueue); q == nil {
			w.promise()
			sp.queues = append(sp.queues, &queue{name: shareQueue, config: mqttConfig(shareFilter)})
		} else if q.suspended {
			w.promise()
			q.suspended, q.config.Filters = false, []string{shareFilter}
		}
		return reply{}
	})
}

// leaveShare ends the subscription only if the last member unsubscribes.
func (s *simulation) leaveShare(name string, unsubscribed bool) {
	s.logf("%s leaves the share, unsubscribing: %v", name, unsubscribed)
	member := s.members[name]
	delete(s.members, name)
	ends := unsubscribed && len(s.members) == 0
	s.callQueue(api.DefaultNamespace, shareQueue, func(context.Context, api.Queue) reply {
		return refusal(member.Leave(unsubscribed))
	}, func(w *world, q *queue) reply {
		*q.heardFrom(name) = time.Time{}
		if ends {
			w.promise()
			q.suspended, q.config.Filters = true, nil
		}
		if sp := w.space(api.DefaultNamespace); q.drained() {
			sp.queues = without(sp.queues, q)
		}
		return reply{}
	})
}

func (q *queue) drained() bool { return q.suspended && q.load(states[:5]).messages == 0 }

func (s *simulation) pullFromShare(name string) {
	s.pulls++
	o, firstTurn := api.PullOptions{Consumer: name, Limit: pick(s, 1, 3, maxPull)}, s.pulls*maxPull
	s.logf("%s is sent up to %d of the share, as deliveries from %d", name, o.Limit, firstTurn)
	s.callQueue(api.DefaultNamespace, shareQueue, func(ctx context.Context, _ api.Queue) reply {
		var deliveries []api.Delivery
		err := s.members[name].Pull(ctx, o.Limit, func(d *api.Delivery) { deliveries = append(deliveries, *d) })
		s.keepDeliveries(api.DefaultNamespace, shareQueue, firstTurn, deliveries)
		s.tally[sharedDelivery] += len(deliveries)
		return pulled(deliveries, err)
	}, func(w *world, q *queue) reply { return q.pull(w, o, firstTurn) })
}

func (s *simulation) settleShare(name string, out []*entry) {
	st := settlement{Settlement: broker.Settlement{Verb: pick(s, broker.Complete, broker.Complete, broker.Release)}}
	for _, d := range s.deliveries {
		if slices.ContainsFunc(out, func(e *entry) bool { return e.turn == d.turn }) && (st.turns == nil || s.oneIn(2)) {
			st.turns, st.Receipts = append(st.turns, d.turn), append(st.Receipts, d.receipt)
		}
	}
	if st.turns == nil {
		return // their pull was never answered
	}
	s.logf("%s settles %v of the share: verb %d", name, st.turns, st.Verb)
	s.callQueue(api.DefaultNamespace, shareQueue, func(ctx context.Context, _ api.Queue) reply {
		return published(s.members[name].Settle(st.Verb, st.Receipts).Wait(ctx))
	}, func(w *world, q *queue) reply { return q.settle(w, api.DefaultNamespace, &st) })
}

// returnSharedLeases gives what the members held at a restart to whoever joins next.
func (w *world) returnSharedLeases() {
	if q := w.space(api.DefaultNamespace).queue(shareQueue); q != nil {
		for _, e := range q.leases() {
			q.fail(w.now, e, api.Failure{Error: "the consumer left", RetryAfter: api.None})
		}
	}
}
