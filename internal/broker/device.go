package broker

import (
	"cmp"
	"strings"
	"time"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/codec"
	"github.com/fanlog/fanlog/internal/format"
	"github.com/fanlog/fanlog/internal/record"
)

// A device is an MQTT client whose session outlives its connection. The session
// is an ordinary queue, and what a queue cannot say is saved with its settings.

const (
	// DevicePrefix and a client id name a device's queue.
	DevicePrefix = "mqtt:"
	// deviceConsumer has the leases of what a device has been sent.
	deviceConsumer = "mqtt"
	// forever is a lease that does not run out.
	forever = 100 * 365 * 24 * time.Hour
)

// device is what a queue has if it is a session.
type device struct {
	owner string // catalog; the user that made it, if any
	// visit numbers the connection that has the session, and is zero if none does.
	visit  uint64
	leftAt record.Time
	expiry time.Duration // from leftAt, as the client has asked
	will   *Will
	// limit, unless zero, is the operator's cap on expiry. It counts from limitedAt
	// at the earliest.
	limit     time.Duration
	limitedAt record.Time

	subscriptions []Subscription
	// offers are the searches for retained messages that are under way, in order.
	offers []offer
	// received are the packet ids, sorted, of the QoS 2 messages that the device
	// has published and not yet released.
	received []uint16
	// releasing are the QoS 2 deliveries that it has received and not yet
	// completed. Their messages are no longer needed.
	releasing []Ticket
}

func (d *device) code(c *codec.Coder) {
	codec.String(c, &d.owner)
	codec.Uint(c, &d.visit)
	codec.Int(c, &d.leftAt)
	codec.Int(c, &d.expiry)
	codeOptional(c, &d.will, (*Will).code)
	codec.Slice(c, &d.subscriptions, codeSubscription)
	codec.Slice(c, &d.offers, codeOffer)
	codec.Slice(c, &d.received, codec.Uint)
	codec.Slice(c, &d.releasing, codec.Uint)
	codec.Since(c, format.V2, func(c *codec.Coder) {
		codec.Int(c, &d.limit)
		codec.Int(c, &d.limitedAt)
	})
}

// codeOptional codes a field that may be nil.
func codeOptional[T any](c *codec.Coder, field **T, code func(*T, *codec.Coder)) {
	present := *field != nil
	if codec.Bool(c, &present); !present {
		return
	}
	if c.Reading() {
		*field = new(T)
	}
	codec.Nested(c, func(c *codec.Coder) { code(*field, c) })
}

func (box *mailbox) clientID() string { return strings.TrimPrefix(box.name, DevicePrefix) }

// endsAt returns when the session expires, or zero while it is in use.
func (d *device) endsAt() record.Time {
	if d.visit != 0 {
		return 0
	}
	if d.limit == 0 {
		return d.leftAt.Add(d.expiry)
	}
	return min(d.leftAt.Add(d.expiry), max(d.leftAt, d.limitedAt).Add(d.limit))
}

// causeOfExpiry is for the log.
func (d *device) causeOfExpiry() string {
	if d.endsAt() < d.leftAt.Add(d.expiry) {
		return "its client was away for longer than defaults.session.expiry, " + d.limit.String()
	}
	return "it has expired, as its client asked, after " + d.expiry.String()
}

// isMQTT reports whether the queue is a session or a shared subscription.
func (box *mailbox) isMQTT() bool {
	return box.device != nil || strings.HasPrefix(box.name, SharePrefix)
}

// deviceTime returns when a queue of MQTT's next needs the janitor, or zero.
func (box *mailbox) deviceTime() record.Time {
	d := box.device
	switch {
	case box.Exceeds(box.qos0Bound()), d != nil && box.takesOffers():
		return 1 // which has always passed
	case d == nil:
		return 0
	}
	return cmp.Or(d.willAt(), d.endsAt())
}

// tendDevice is MQTT's part of a tick. A session that has expired waits for its
// will to be published.
func (m *machine) tendDevice(box *mailbox) {
	box.Shed(box.qos0Bound())
	d := box.device
	if d == nil {
		return
	}
	if at := d.endsAt(); at != 0 && at <= m.now && d.will == nil {
		m.expireMailbox(box, d.causeOfExpiry())
		return
	}
	m.makeOffers(box)
}

// changeDevice notes that a session must be saved, and may need the janitor.
func (m *machine) changeDevice(box *mailbox) {
	m.amend(box)
	m.touch(box)
}

// disconnectAll ends the connections that the broker had when it stopped.
func (m *machine) disconnectAll() {
	for _, s := range m.spaces {
		for _, box := range withPrefix(s, DevicePrefix) {
			if d := box.device; d != nil && d.visit != 0 {
				d.visit, d.leftAt = 0, m.now
				m.changeDevice(box)
			}
		}
		for _, box := range withPrefix(s, SharePrefix) {
			for member, ok := box.Leaseholder(); ok; member, ok = box.Leaseholder() {
				box.Leave(m.now, member)
			}
			if box.share.connected {
				box.share.connected, box.share.leftAt = false, m.now
				m.amend(box)
			}
			m.touch(box)
		}
	}
}

func withPrefix(s *space, prefix string) []*mailbox {
	boxes, _ := onPage(&s.queues, api.Page{Prefix: prefix}) // only a limit can be refused
	return boxes
}
