package machine

import (
	"cmp"
	"strings"
	"time"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/machine/queue"
	"github.com/fanlog/fanlog/internal/machine/table"
	"github.com/fanlog/fanlog/internal/storage/codec"
	"github.com/fanlog/fanlog/internal/storage/format"
	"github.com/fanlog/fanlog/internal/storage/record"
)

// An MQTT session that outlives its connection is an
// ordinary queue, and what a queue cannot say is saved with its settings.

const (
	// SessionPrefix and a client id name a session's queue.
	SessionPrefix = "mqtt:"
	// SessionConsumer has the leases of what a session's client has been sent.
	SessionConsumer = "mqtt"
	// Forever is a lease that does not run out.
	Forever = 100 * 365 * 24 * time.Hour
)

// mqttSession is what a queue has if it is a session.
type mqttSession struct {
	owner string // catalog; the first user that had it, if any
	// connection numbers the connection that has the session, and is zero if none does.
	connection uint64
	leftAt     record.Time
	expiry     time.Duration // from leftAt, as the client has asked
	will       *Will
	willRetry  record.Time // when a will that found no room is tried again
	// limit, unless zero, is the operator's cap on expiry. It counts from limitedAt
	// at the earliest.
	limit     time.Duration
	limitedAt record.Time

	subscriptions []Subscription
	// offers are the searches for retained messages that are under way, in order.
	offers []offer
	// offerRetry is when they go on after they have found no room. NeedsOwnCopy reports
	// that their next message has no copy that the session can share.
	offerRetry   record.Time
	needsOwnCopy bool
	// received are the packet ids, sorted, of the QoS 2 messages that the device
	// has published and not yet released.
	received []uint16
	// releasing are the QoS 2 deliveries that it has received and not yet
	// completed. Their messages are no longer needed.
	releasing []queue.DeliverySeq
}

func (s *mqttSession) code(c *codec.Coder) {
	codec.String(c, &s.owner)
	codec.Uint(c, &s.connection)
	codec.Int(c, &s.leftAt)
	codec.Int(c, &s.expiry)
	codeOptional(c, &s.will, (*Will).code)
	codec.Slice(c, &s.subscriptions, codeSubscription)
	codec.Slice(c, &s.offers, codeOffer)
	codec.Slice(c, &s.received, codec.Uint)
	codec.Slice(c, &s.releasing, codec.Uint)
	codec.Since(c, format.V2, func(c *codec.Coder) {
		codec.Int(c, &s.limit)
		codec.Int(c, &s.limitedAt)
		codec.Int(c, &s.willRetry)
		codec.Int(c, &s.offerRetry)
		codec.Bool(c, &s.needsOwnCopy)
	})
}

func (q *queueState) clientID() string { return strings.TrimPrefix(q.name, SessionPrefix) }

// endsAt returns when the session expires, or zero while it is in use.
func (s *mqttSession) endsAt() record.Time {
	if s.connection != 0 {
		return 0
	}
	if s.limit == 0 {
		return s.leftAt.Add(s.expiry)
	}
	return min(s.leftAt.Add(s.expiry), max(s.leftAt, s.limitedAt).Add(s.limit))
}

// causeOfExpiry is for the log.
func (s *mqttSession) causeOfExpiry() string {
	if s.endsAt() < s.leftAt.Add(s.expiry) {
		return "its client was away for longer than defaults.session.expiry, " + s.limit.String()
	}
	return "it has expired, as its client asked, after " + s.expiry.String()
}

// sessionTime returns when a queue of MQTT's next needs the janitor, or zero.
func (q *queueState) sessionTime() record.Time {
	session := q.session
	switch {
	case q.Exceeds(q.qos0Bound()), q.isDrainedShare():
		return 1 // which has always passed
	case session == nil:
		return 0
	}
	return record.Earliest(q.offerTime(), cmp.Or(session.nextWillTry(), session.endsAt()))
}

// tendSession is MQTT's part of a tick. A session that has expired waits for its
// will to be published.
func (m *Machine) tendSession(q *queueState) {
	q.Shed(q.qos0Bound())
	session := q.session
	if q.isDrainedShare() {
		m.expireQueue(q, "its last member has unsubscribed, and it has no messages at QoS 1 or 2 left")
	}
	if session == nil {
		return
	}
	if at := session.endsAt(); at != 0 && at <= m.now && session.will == nil {
		m.expireQueue(q, session.causeOfExpiry())
		return
	}
	if m.format == format.V1 { // later, only a tick knows what the disk has room for
		m.makeOffers(q, newOfferBudget(0))
	}
}

// changeSession notes that a session must be saved, and may need the janitor.
func (m *Machine) changeSession(q *queueState) {
	m.amend(q)
	m.touch(q)
}

// disconnectAll ends the connections that the broker had when it stopped.
func (m *Machine) disconnectAll() {
	for _, s := range m.namespaces {
		for _, q := range withPrefix(s, SessionPrefix) {
			if session := q.session; session != nil && session.connection != 0 {
				session.connection, session.leftAt = 0, m.now
				m.changeSession(q)
			}
		}
		for _, q := range withPrefix(s, SharePrefix) {
			for member, ok := q.Leaseholder(); ok; member, ok = q.Leaseholder() {
				q.Leave(m.now, member)
			}
			if q.share.connected {
				q.share.connected, q.share.leftAt = false, m.now
				m.amend(q)
			}
			m.touch(q)
		}
	}
}

func withPrefix(s *namespaceState, prefix string) []*queueState {
	queues, _ := table.Page(&s.queues, api.Page{Prefix: prefix}, func(q *queueState) *queueState { return q }) // only a limit can be refused
	return queues
}

// SharePrefix starts the filter of a shared subscription, and its queue's name.
const SharePrefix = "$share/"

// mqttQueues yields all sessions and shared subscriptions, in no fixed order.
func (m *Machine) mqttQueues(yield func(*queueState) bool) {
	for _, q := range m.queues {
		if q.namespace != nil && q.isMQTT() && !yield(q) {
			return
		}
	}
}

func (m *Machine) sessionOf(v ConnectionID) (*queueState, error) {
	if q := m.named(v.Queue); q != nil && q.session != nil && q.session.connection == v.Number {
		return q, nil
	}
	return nil, errSessionGone
}

// ConnectionID names a session in an operation, with the connection that may change it.
type ConnectionID struct {
	Queue  queue.ID
	Number uint64
}

func (v *ConnectionID) code(c *codec.Coder) {
	codec.Uint(c, &v.Queue)
	codec.Uint(c, &v.Number)
}

var errSessionGone = api.ErrNotFound.Withf("the session has been deleted, or taken over: connect again")

// traitsOf is the one place that tells the protocols' queues from others. A CrimsonQ consumer is
// defined by its settings, so that any door or a configuration can make one.
func traitsOf(q *queueState) Traits {
	shared := strings.HasPrefix(q.name, SharePrefix)
	crimson := q.Config.Syntax == api.SyntaxMQTT && q.Config.MaxAttempts == 1
	return Traits{SyncedPulls: q.session != nil, DividesBursts: shared, ShedsQoS0: shared || q.session != nil, SendsNotices: crimson}
}

func (q *queueState) isMQTT() bool { return q.traits.ShedsQoS0 }

// expiryCap returns the operator's cap that a session or a shared subscription is under.
func (q *queueState) expiryCap() time.Duration {
	if q.session != nil {
		return q.session.limit
	}
	return q.share.limit
}

// CapSessionsOp sets, changes or lifts the cap on every session's expiry. The new
// one counts from now, so that a change of it deletes nothing at once.
type CapSessionsOp struct{ Limit time.Duration }

func (op *CapSessionsOp) code(c *codec.Coder) { codec.Int(c, &op.Limit) }

func (op *CapSessionsOp) apply(m *Machine) error {
	for q := range m.mqttQueues {
		if q.expiryCap() == op.Limit {
			continue
		}
		if session := q.session; session != nil {
			session.limit, session.limitedAt = op.Limit, m.now
		} else {
			if q.Config.ExpiresAfter == q.share.limit { // else it has been altered by hand
				m.reconfigure(q, func(c *api.QueueConfig) { c.ExpiresAfter = op.Limit })
			}
			q.share.limit = op.Limit
			m.out.use(q, Reconfigured, "")
		}
		m.amend(q)
		m.touch(q)
	}
	return nil
}
