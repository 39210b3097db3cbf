package broker

import (
	"cmp"
	"fmt"
	"time"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/codec"
	"github.com/fanlog/fanlog/internal/format"
	"github.com/fanlog/fanlog/internal/queue"
)

// SessionDefaults are the settings of MQTT's sessions and shared subscriptions.
type SessionDefaults struct {
	// Expiry, unless zero, is the longest that one outlives its last connection.
	Expiry time.Duration
	// MaxMessages (none) and Overflow (reject) are as for any queue.
	MaxMessages int64
	Overflow    api.Overflow
}

func (o *Options) resolveSessionDefaults() error {
	d := &o.SessionDefaults
	if d.Expiry == api.None {
		d.Expiry = 0
	}
	if d.Expiry != 0 && d.Expiry < time.Second {
		return api.ErrInvalid.Withf("the session defaults: expiry must be at least 1s, or be left out for no cap")
	}
	d.Expiry = min(d.Expiry, forever).Truncate(time.Second)
	d.Overflow = cmp.Or(d.Overflow, api.OverflowReject)
	if _, err := o.sessionQueue(nil, api.None); err != nil {
		return fmt.Errorf("the session defaults: %w", err)
	}
	return nil
}

// sessionQueue returns the settings of a queue for MQTT clients.
func (o *Options) sessionQueue(filters []string, expiresAfter time.Duration) (api.QueueConfig, error) {
	return queue.Resolve(api.QueueConfig{
		Filters: filters, Syntax: api.SyntaxMQTT,
		Lease: forever, MaxAttempts: api.None, KeepCompleted: api.None, ExpiresAfter: expiresAfter,
		MaxMessages: o.SessionDefaults.MaxMessages, MaxBytes: o.QueueDefaults.MaxBytes, Overflow: o.SessionDefaults.Overflow,
	}, queue.Defaults)
}

// SessionDefaults returns those in force.
func (b *Broker) SessionDefaults() SessionDefaults { return b.options.SessionDefaults }

// sessionExpiry returns what a session stores of the expiry that its client asks
// for, and of the operator's cap.
func (b *Broker) sessionExpiry(asked time.Duration) (expiry, limit time.Duration) {
	expiry, limit = min(asked, forever), b.options.SessionDefaults.Expiry
	if b.Format() == format.V1 && limit != 0 {
		return min(expiry, limit), 0
	}
	return expiry, limit
}

// mqttQueues yields all sessions and shared subscriptions, in no fixed order.
func (m *machine) mqttQueues(yield func(*mailbox) bool) {
	for _, box := range m.mailboxes {
		if box.space != nil && box.isMQTT() && !yield(box) {
			return
		}
	}
}

// expiryCap returns the operator's cap that a session or a shared subscription is under.
func (box *mailbox) expiryCap() time.Duration {
	if box.device != nil {
		return box.device.limit
	}
	return box.share.limit
}

// capSessions brings the sessions that were stored under another cap to this broker's.
func (b *Broker) capSessions() error {
	limit, stale := b.options.SessionDefaults.Expiry, false
	b.mu.Lock()
	for box := range b.mqttQueues {
		stale = stale || box.expiryCap() != limit
	}
	b.mu.Unlock()
	if !stale || b.Format() == format.V1 {
		return nil
	}
	return b.do(b.running, &capSessionsOp{limit})
}

// capSessionsOp sets, changes or lifts the cap on every session's expiry. The new
// one counts from now, so that a change of it deletes nothing at once.
type capSessionsOp struct{ limit time.Duration }

func (*capSessionsOp) kind() opKind { return opCapSessions }

func (op *capSessionsOp) code(c *codec.Coder) { codec.Int(c, &op.limit) }

func (op *capSessionsOp) apply(m *machine) error {
	for box := range m.mqttQueues {
		if box.expiryCap() == op.limit {
			continue
		}
		if d := box.device; d != nil {
			d.limit, d.limitedAt = op.limit, m.now
		} else {
			if box.Config.ExpiresAfter == box.share.limit { // else it has been altered by hand
				m.reconfigure(box, func(c *api.QueueConfig) { c.ExpiresAfter = op.limit })
			}
			box.share.limit, box.lastUsed = op.limit, 0
		}
		m.amend(box)
		m.touch(box)
	}
	return nil
}

// reconfigure changes those of a queue's settings that do not route.
func (m *machine) reconfigure(box *mailbox, change func(*api.QueueConfig)) {
	config := box.Whole()
	change(&config)
	m.editCatalog(func() { box.Configure(config) })
	m.amend(box)
}
