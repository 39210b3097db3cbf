package machine

import (
	"slices"

	"github.com/fanlog/fanlog/internal/machine/table/retained"
	"github.com/fanlog/fanlog/internal/storage/codec"
	"github.com/fanlog/fanlog/internal/storage/format"
	"github.com/fanlog/fanlog/internal/storage/record"
)

// offer is the retained messages that a subscription has yet to be given. They
// are added to the queue by apply, so none can follow a newer message of its
// topic, and only as the client takes them, so that they push nothing out.
type offer struct {
	search  retained.Search
	qos     uint8
	noLocal bool
	id      uint32
}

func codeOffer(c *codec.Coder, o *offer) {
	o.search.Code(c)
	codec.Uint(c, &o.qos)
	codec.Bool(c, &o.noLocal)
	codec.Uint(c, &o.id)
}

const (
	// offerBacklog is how many pending messages hold offers back.
	offerBacklog = 256
	// offerSteps bounds the steps of searches in one operation.
	offerSteps = 16
)

func (q *queueState) takesOffers() bool {
	offers := q.session.offers
	return len(offers) > 0 && q.Counts().Pending < offerBacklog && q.Fits(1, 0) && (!q.session.needsOwnCopy || q.takesOwnCopies(0))
}

// makeOffers reports whether there was room for all that the session would take.
func (m *Machine) makeOffers(q *queueState, budget *offerBudget) (hadRoom bool) {
	session := q.session
	hadRoom = true
	for steps := 0; steps < offerSteps && hadRoom && budget.work > 0 && q.takesOffers(); steps++ {
		most := int64(retained.SearchSeeks)
		if limit := q.Config.MaxMessages; limit > 0 {
			most = min(most, limit-q.Load().Messages)
		}
		if m.format == format.V1 {
			m.format1Offer(q, &session.offers[0], int(most))
		} else {
			hadRoom = m.makeOffer(q, &session.offers[0], int(most), budget)
		}
		if session.offers[0].search.Done {
			session.offers, session.needsOwnCopy = slices.Delete(session.offers, 0, 1), false
		}
		m.changeSession(q)
	}
	return hadRoom
}

// tendOffers is their part of a tick.
func (m *Machine) tendOffers(q *queueState, budget *offerBudget) {
	if session := q.session; session != nil && session.offerRetry <= m.now && !m.makeOffers(q, budget) {
		session.offerRetry = m.now.Add(offerPause)
	}
}

// offerTime returns when a session next needs a tick for its offers, or zero.
func (q *queueState) offerTime() record.Time {
	if !q.takesOffers() {
		return 0
	}
	return max(q.session.offerRetry, 1)
}
