package broker

import (
	"cmp"
	"fmt"
	"time"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/machine"
	"github.com/fanlog/fanlog/internal/rules/setting"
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
	d.Expiry = min(d.Expiry, machine.Forever).Truncate(time.Second)
	d.Overflow = cmp.Or(d.Overflow, api.OverflowReject)
	if _, err := o.sessionQueue(nil, api.None); err != nil {
		return fmt.Errorf("the session defaults: %w", err)
	}
	return nil
}

// sessionQueue returns the settings of a queue for MQTT clients.
func (o *Options) sessionQueue(filters []string, expiresAfter time.Duration) (api.QueueConfig, error) {
	return setting.ResolveQueue(api.QueueConfig{
		Filters: filters, Syntax: api.SyntaxMQTT,
		Lease: machine.Forever, MaxAttempts: api.None, KeepCompleted: api.None, ExpiresAfter: expiresAfter,
		MaxMessages: o.SessionDefaults.MaxMessages, MaxBytes: o.QueueDefaults.MaxBytes, Overflow: o.SessionDefaults.Overflow,
	}, setting.Queue.Defaults())
}

// SessionDefaults returns those in force.
func (b *Broker) SessionDefaults() SessionDefaults { return b.options.SessionDefaults }

// PlanSessionQueue returns what creates a queue for MQTT clients. What says whose name it has.
func (g Guard) PlanSessionQueue(what, name string, filters []string, expiresAfter time.Duration) (op machine.CreateQueueOp, err error) {
	op.Name = name
	op.Namespace, err = g.n.ref()
	if err := cmp.Or(g.MayEnter(), err, g.n.b.checkName(what, name)); err != nil {
		return op, err
	}
	op.Config, err = g.n.b.options.sessionQueue(filters, expiresAfter)
	return op, err
}
