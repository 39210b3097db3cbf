package broker

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/codec"
	"github.com/fanlog/fanlog/internal/format"
	"github.com/fanlog/fanlog/internal/queue"
)

// Device is one connection's hold on a stored session. Once a later connection
// has the session, or its queue is deleted, every change is an [api.ErrNotFound].
type Device struct {
	session *Session
	guard   queueGuard
	visit
}

// visit names a session in an operation, with the connection that may change it.
type visit struct {
	queue  queue.ID
	number uint64
}

func (v *visit) code(c *codec.Coder) {
	codec.Uint(c, &v.queue)
	codec.Uint(c, &v.number)
}

var errSessionGone = api.ErrNotFound.Withf("the session has been deleted, or taken over: connect again")

func (m *machine) visited(v visit) (*mailbox, error) {
	if box := m.named(v.queue); box != nil && box.device != nil && box.device.visit == v.number {
		return box, nil
	}
	return nil, errSessionGone
}

// DeviceOptions says what an MQTT client asks for when it connects.
type DeviceOptions struct {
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
	Releasing []Ticket

	held []queue.Held
}

// CheckDevice tells why the client could not have the session of its client id,
// before any connection that has it now is disturbed.
func (s *Session) CheckDevice(ctx context.Context, namespace string, o DeviceOptions) error {
	_, _, err := s.planConnect(ctx, namespace, o)
	return err
}

// ConnectDevice resumes, replaces or makes the session of the identity's client
// id. It returns no device if no session is stored and none needs to be.
func (s *Session) ConnectDevice(ctx context.Context, namespace string, o DeviceOptions) (*Device, Resumption, error) {
	for {
		op, needed, err := s.planConnect(ctx, namespace, o)
		if err != nil || !needed {
			return nil, Resumption{}, err
		}
		// The answer is near, and not waiting for it would leave the session in use.
		err = s.b.do(context.WithoutCancel(ctx), op)
		if isStale(err) {
			if err = s.b.publishWills(ctx, []dueWill{op.due}); err == nil {
				continue
			}
		}
		if err != nil || op.visit.number == 0 {
			return nil, Resumption{}, err
		}
		return &Device{s, s.Namespace(namespace).queue(op.name), op.visit}, op.resumption, nil
	}
}

func (s *Session) planConnect(ctx context.Context, namespace string, o DeviceOptions) (op *connectOp, needed bool, err error) {
	g := s.Namespace(namespace)
	op = &connectOp{user: g.who.user, anyone: g.who.status().unchecked(), DeviceOptions: o}
	op.name = DevicePrefix + g.who.client
	op.Expiry, op.limit = s.b.sessionExpiry(o.Expiry)
	if err := g.MayEnter(); err != nil {
		return nil, false, err
	}
	if op.space, err = g.n.ref(); err != nil {
		return nil, false, err
	}
	if err := s.b.checkName("client", op.name); err != nil {
		return nil, false, err
	}
	if op.config, err = s.b.options.sessionQueue(nil, api.None); err != nil {
		return nil, false, err
	}
	err = g.n.lookup(ctx, func(*space) error {
		box, err := op.find(s.b.machine)
		needed = box != nil || op.Expiry > 0
		return err
	})
	return op, needed, err
}

// connectOp gives a session to a new connection.
type connectOp struct {
	createQueueOp
	user string
	// anyone reports that the broker asks for no login, and so knows no owners.
	anyone bool
	DeviceOptions
	limit time.Duration // the operator's cap on Expiry, or zero

	visit      visit // zero if no session is stored now
	resumption Resumption
	due        dueWill // must be published first, if the result is errStale
}

func (*connectOp) kind() opKind { return opConnectDevice }

func (op *connectOp) code(c *codec.Coder) {
	codec.Nested(c, op.createQueueOp.code)
	codec.String(c, &op.user)
	codec.Bool(c, &op.anyone)
	codec.Bool(c, &op.Clean)
	codec.Int(c, &op.Expiry)
	codeOptional(c, &op.Will, (*Will).code)
	codec.Since(c, format.V2, func(c *codec.Coder) { codec.Int(c, &op.limit) })
}

// find returns the session that the client id has, if any, from the catalog. One
// whose owner is anonymous or gone is in nobody's way.
func (op *connectOp) find(m *machine) (*mailbox, error) {
	box, exists := m.space(op.space.name).queues.Get(op.name)
	switch {
	case !exists || (box.device == nil && op.Expiry == 0):
		return nil, nil
	case box.device == nil:
		return nil, api.ErrExists.Withf("queue %q exists and is not a session: delete it, or use another client id", op.name)
	}
	if _, owned := m.accounts.users.Get(box.device.owner); owned && !op.owns(box.device) {
		return nil, api.ErrForbidden.Withf("this client id has another user's session: use another, or have an admin delete queue %q", op.name)
	}
	return box, nil
}

func (op *connectOp) owns(d *device) bool { return op.anyone || d.owner == op.user }

func (op *connectOp) apply(m *machine) error {
	box, err := op.find(m)
	if err != nil {
		return err
	}
	if box != nil {
		d := box.device
		ends := op.Clean || !op.owns(d) || (d.visit == 0 && d.endsAt() <= m.now)
		if d.will != nil && (ends || d.will.Delay == 0 || (d.visit == 0 && d.willAt() <= m.now)) {
			op.due = box.dueWill()
			return errStale
		}
		op.resumption.Present = !ends
		if ends {
			op.endSession(m, box)
		}
	}
	if !op.resumption.Present {
		if op.Expiry == 0 {
			return nil
		}
		op.device = &device{owner: op.user}
		if err := op.createQueueOp.apply(m); err != nil {
			return err
		}
		box = op.created
	}
	m.serial++
	d := box.device
	d.visit, d.expiry, d.limit, d.will = m.serial, op.Expiry, op.limit, nil
	if op.Will != nil {
		d.will = &Will{op.Will.Message, op.Will.Delay, d.visit}
	}
	m.changeDevice(box)
	op.visit = visit{box.ID(), d.visit}
	r := &op.resumption
	r.Subscriptions, r.Received, r.Releasing = slices.Clone(d.subscriptions), slices.Clone(d.received), slices.Clone(d.releasing)
	r.held = box.HeldBy(deviceConsumer)
	return nil
}

// endSession deletes a session that is not to be resumed.
func (op *connectOp) endSession(m *machine, box *mailbox) {
	switch {
	case !op.owns(box.device):
		m.expireMailbox(box, "a user has connected with its client id, and it was made without a login or by a user since deleted")
	case !op.Clean:
		m.expireMailbox(box, box.device.causeOfExpiry())
	case box.Unfinished() > 0:
		m.expireMailbox(box, "its client has asked for a clean session")
	default:
		m.deleteMailbox(box)
	}
}

// Disconnect lets go of the session, which expires so long after. Its will is
// published in due course if it is kept. If the session has gone, and its will
// with it, gone reports so.
func (d *Device) Disconnect(expiry time.Duration, keepWill bool) (gone bool, err error) {
	b := d.session.b
	expiry, _ = b.sessionExpiry(expiry)
	err = b.do(context.Background(), &disconnectOp{d.visit, expiry, keepWill})
	if errors.Is(err, api.ErrNotFound) {
		return true, nil
	}
	return false, err
}

type disconnectOp struct {
	visit    visit
	expiry   time.Duration
	keepWill bool
}

func (*disconnectOp) kind() opKind { return opDisconnectDevice }

func (op *disconnectOp) code(c *codec.Coder) {
	op.visit.code(c)
	codec.Int(c, &op.expiry)
	codec.Bool(c, &op.keepWill)
}

func (op *disconnectOp) apply(m *machine) error {
	box, err := m.visited(op.visit)
	if err != nil {
		return err
	}
	d := box.device
	if d.visit, d.leftAt, d.expiry = 0, m.now, op.expiry; !op.keepWill {
		d.will = nil
	}
	if cs := box.consumers; cs != nil && len(cs.waiting) == 0 && cs.promised == 0 {
		box.consumers = nil // most sessions are offline, and should be small
	}
	m.changeDevice(box)
	m.tendDevice(box)
	return nil
}
