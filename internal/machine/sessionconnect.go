package machine

import (
	"cmp"
	"slices"
	"time"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/machine/queue"
	"github.com/fanlog/fanlog/internal/rules/access"
	"github.com/fanlog/fanlog/internal/storage/codec"
	"github.com/fanlog/fanlog/internal/storage/format"
)

// SessionOptions says what an MQTT client asks for when it connects.
type SessionOptions struct {
	// Clean discards the session that the client has.
	Clean bool
	// Expiry is how long the session outlives the connection.
	Expiry time.Duration
	Will   *Will
}

// Resumption is what a session held when its client came back.
type Resumption struct {
	// Present is false if the session is new.
	Present       bool
	Subscriptions []Subscription
	// Received are the packet ids of QoS 2 messages that await their PUBREL.
	Received []uint16
	// Releasing are the deliveries that await their PUBCOMP, oldest first.
	Releasing []queue.DeliverySeq

	// Held are the deliveries that were sent and not acknowledged.
	Held []queue.Held
}

// ConnectSessionOp gives a session to a new connection. Its result says how it has [Connected].
type ConnectSessionOp struct {
	CreateQueueOp
	User string
	// Anyone reports that the broker asks for no login, and so knows no owners.
	Anyone bool
	SessionOptions
	Limit time.Duration // the operator's cap on Expiry, or zero
	// goneOwner is the session's owner, if [Catalog.PlanConnect] has found that user deleted.
	goneOwner string
}

// Connected is a session as a connection finds it.
type Connected struct {
	// Connection is zero if no session is stored now.
	Connection ConnectionID
	Resumption
	// Due must be published first, if the operation is refused with [ErrStale].
	Due DueWill
}

// PlanConnect returns why a connection would be refused, and whether it has a session. It tells
// the operation what it needs to know of the accounts.
func (c Catalog) PlanConnect(op *ConnectSessionOp) (stored bool, err error) {
	q, exists := c.m.namespace(op.Namespace.Name).queues.Get(op.Name)
	if exists && q.session != nil && c.m.format >= format.V2 && !access.IsJWTUser(q.session.owner) {
		if _, gone := c.m.accounts.User(q.session.owner); gone != nil {
			op.goneOwner = q.session.owner
		}
	}
	q, err = op.find(c.m)
	return q != nil, err
}

// find returns the session that the client id has, if any, from the catalog. One
// whose owner is anonymous or gone is in nobody's way.
func (op *ConnectSessionOp) find(m *Machine) (*queueState, error) {
	q, exists := m.namespace(op.Namespace.Name).queues.Get(op.Name)
	switch {
	case !exists || (q.session == nil && op.Expiry == 0):
		return nil, nil
	case q.session == nil:
		return nil, api.ErrExists.Withf("queue %q exists and is not a session: delete it, or use another client id", op.Name)
	}
	owned := q.session.owner != "" && q.session.owner != op.goneOwner
	if m.format == format.V1 {
		owned = m.format1IsOwned(q.session)
	}
	if owned && !op.owns(m, q.session) {
		return nil, api.ErrForbidden.Withf("this client id has another user's session: use another, or have an admin delete queue %q", op.Name)
	}
	return q, nil
}

func (op *ConnectSessionOp) code(c *codec.Coder) {
	codec.Nested(c, op.CreateQueueOp.code)
	codec.String(c, &op.User)
	codec.Bool(c, &op.Anyone)
	codec.Bool(c, &op.Clean)
	codec.Int(c, &op.Expiry)
	codeOptional(c, &op.Will, (*Will).code)
	codec.Since(c, format.V2, func(c *codec.Coder) {
		codec.Int(c, &op.Limit)
		codec.String(c, &op.goneOwner)
	})
}

// owns reports whether the client may resume a session. One that was made without a login
// goes to the first user that comes for it.
func (op *ConnectSessionOp) owns(m *Machine, s *mqttSession) bool {
	return op.Anyone || s.owner == op.User || (s.owner == "" && m.format >= format.V2)
}

func (op *ConnectSessionOp) apply(m *Machine) error {
	q, err := op.find(m)
	if err == nil && op.Expiry != 0 {
		err = op.checkQuotas(m)
	}
	if err != nil {
		return err
	}
	r := new(Connected)
	m.result.Connected = r
	if q != nil {
		session := q.session
		ends := op.Clean || !op.owns(m, session) || (session.connection == 0 && session.endsAt() <= m.now)
		if session.will != nil && (ends || session.will.Delay == 0 || (session.connection == 0 && session.willAt() <= m.now)) {
			r.Due = q.dueWill()
			return ErrStale
		}
		r.Present = !ends
		if ends {
			op.endSession(m, q)
		}
	}
	if !r.Present {
		if op.Expiry == 0 {
			return nil
		}
		if err := op.create(m, &mqttSession{owner: op.User}); err != nil {
			return err
		}
		q = m.result.Queue.state
	}
	m.serial++
	session := q.session
	session.connection, session.expiry, session.limit, session.will = m.serial, op.Expiry, op.Limit, nil
	if m.format >= format.V2 {
		m.state.EditCatalog(func() { session.owner = cmp.Or(session.owner, op.User) })
		session.willRetry = 0
	}
	if op.Will != nil {
		session.will = &Will{op.Will.Message, op.Will.Delay, op.Will.Role, session.connection}
	}
	m.changeSession(q)
	r.Connection = ConnectionID{Queue: q.ID(), Number: session.connection}

	r.Subscriptions, r.Received, r.Releasing = slices.Clone(session.subscriptions), slices.Clone(session.received), slices.Clone(session.releasing)
	r.Held = q.HeldBy(SessionConsumer)
	return nil
}

// endSession deletes a session that is not to be resumed.
func (op *ConnectSessionOp) endSession(m *Machine, q *queueState) {
	switch {
	case !op.owns(m, q.session):
		m.expireQueue(q, "a user has connected with its client id, and its owner no longer exists")
	case !op.Clean:
		m.expireQueue(q, q.session.causeOfExpiry())
	case q.Unfinished() > 0:
		m.expireQueue(q, "its client has asked for a clean session")
	default:
		m.deleteQueue(q)
	}
}

// DisconnectSessionOp lets go of a session, which expires so long after.
type DisconnectSessionOp struct {
	Connection ConnectionID
	Expiry     time.Duration
	KeepWill   bool
}

func (op *DisconnectSessionOp) code(c *codec.Coder) {
	op.Connection.code(c)
	codec.Int(c, &op.Expiry)
	codec.Bool(c, &op.KeepWill)
}

func (op *DisconnectSessionOp) apply(m *Machine) error {
	q, err := m.sessionOf(op.Connection)
	if err != nil {
		return err
	}
	session := q.session
	session.connection, session.leftAt, session.expiry = 0, m.now, op.Expiry
	if !op.KeepWill {
		session.will = nil
	}
	m.out.use(q, Disconnected, "")
	m.changeSession(q)
	m.tendSession(q)
	return nil
}
