package machine

import (
	"cmp"
	"slices"
	"strings"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/machine/queue"
	"github.com/fanlog/fanlog/internal/machine/table/retained"
	"github.com/fanlog/fanlog/internal/storage/codec"
)

// Subscription is one of an MQTT client's filters, with its options.
type Subscription struct {
	// Filter is one of the queue's, unless it names a shared subscription.
	Filter                     string
	QoS                        uint8
	NoLocal, RetainAsPublished bool
	ID                         uint32

	// A delivery is sent again just as it was sent first. So a subscription
	// governs a span of delivery numbers, and one that has ended, at until, is kept while
	// any of those is out.
	from, until queue.DeliverySeq
}

// Ended reports whether the subscription has been replaced or removed.
func (s *Subscription) Ended() bool { return s.until != 0 }

// Governs reports whether the subscription stood when a message was pulled.
func (s *Subscription) Governs(t queue.DeliverySeq) bool {
	return s.from <= t && (t < s.until || !s.Ended())
}

// Shared reports whether it is a shared subscription.
func (s *Subscription) Shared() bool { return strings.HasPrefix(s.Filter, SharePrefix) }

// isFilter reports whether the subscription brings messages to its session's queue.
func (s *Subscription) isFilter() bool { return !s.Ended() && !s.Shared() }

func codeSubscription(c *codec.Coder, s *Subscription) {
	codec.String(c, &s.Filter)
	codec.Uint(c, &s.QoS)
	codec.Bool(c, &s.NoLocal)
	codec.Bool(c, &s.RetainAsPublished)
	codec.Uint(c, &s.ID)
	codec.Uint(c, &s.from)
	codec.Uint(c, &s.until)
}

// SubscriptionChange makes, replaces or removes the subscription of one filter.
type SubscriptionChange struct {
	Subscription
	Remove bool
	// SendRetained adds the retained messages that match to the session's queue.
	SendRetained bool
}

// SubscribeSessionOp changes a session's subscriptions. Its result has all of them.
type SubscribeSessionOp struct {
	Connection ConnectionID
	Changes    []SubscriptionChange
}

func (op *SubscribeSessionOp) code(c *codec.Coder) {
	op.Connection.code(c)
	codec.Slice(c, &op.Changes, func(c *codec.Coder, change *SubscriptionChange) {
		codeSubscription(c, &change.Subscription)
		codec.Bool(c, &change.Remove)
		codec.Bool(c, &change.SendRetained)
	})
}

func (op *SubscribeSessionOp) apply(m *Machine) error {
	q, err := m.sessionOf(op.Connection)
	if err != nil {
		return err
	}
	if q.Config.Syntax != api.SyntaxMQTT {
		return api.ErrInvalid.Withf("the syntax of queue %q has been changed from mqtt: change it back, or start a clean session", q.name)
	}
	m.countSharers(q, -1)
	session, next := q.session, q.NextDeliverySeq()
	// Each change replaces those before it to the same filter.
	last := make(map[string]int, len(op.Changes))
	for i, change := range op.Changes {
		last[change.Filter] = i
	}
	session.subscriptions = slices.DeleteFunc(session.subscriptions, func(s Subscription) bool {
		_, changed := last[s.Filter]
		return (changed || s.Ended()) && (s.Shared() || !q.Leased(s.from, cmp.Or(s.until, next)))
	})
	for i := range session.subscriptions {
		if _, changed := last[session.subscriptions[i].Filter]; changed && !session.subscriptions[i].Ended() {
			session.subscriptions[i].until = next
		}
	}
	session.offers = slices.DeleteFunc(session.offers, func(o offer) bool {
		i, changed := last[o.search.Filter]
		return changed && (op.Changes[i].Remove || op.Changes[i].SendRetained)
	})
	removed := map[string]bool{}
	for i, change := range op.Changes {
		if change.SendRetained {
			session.offers = append(session.offers, offer{retained.Search{Filter: change.Filter}, change.QoS, change.NoLocal, change.ID})
		}
		switch {
		case last[change.Filter] != i:
		case !change.Remove:
			m.addSubscription(q, change.Subscription)
		case !change.Shared() && q.namespace.routes.Has(q.selector, q, change.Filter):
			removed[change.Filter] = true
		}
	}
	m.removeSubscribed(q, removed)
	session.needsOwnCopy = false
	m.countSharers(q, +1)
	m.changeSession(q)
	m.count(len(session.subscriptions)/16 + len(op.Changes))
	m.makeOffers(q, newOfferBudget(subscribeRoom))
	m.result.Connected = &Connected{Resumption: Resumption{Subscriptions: slices.Clone(session.subscriptions)}}
	return nil
}

func (m *Machine) addSubscription(q *queueState, s Subscription) {
	s.from, s.until = q.NextDeliverySeq(), 0
	q.session.subscriptions = append(q.session.subscriptions, s)
	if s.Shared() || q.namespace.routes.Has(q.selector, q, s.Filter) {
		return
	}
	m.state.EditCatalog(func() {
		_ = q.addFilter(s.Filter, q.filterAge.created) // It has been checked, and MQTT has no exclusions.
		q.filterAge.later = nil                        // dating each filter would add a sixth to an offline session
	})
}

// removeSubscribed takes filters from a session's queue all at once, since each would copy the rest.
func (m *Machine) removeSubscribed(q *queueState, filters map[string]bool) {
	if len(filters) == 0 {
		return
	}
	m.state.EditCatalog(func() {
		q.namespace.routes.RemoveMQTTFilters(q.selector, q, filters)
		q.Filters = slices.DeleteFunc(slices.Clone(q.Filters), func(filter string) bool { return filters[filter] })
		q.filterAge.later = nil
	})
}
