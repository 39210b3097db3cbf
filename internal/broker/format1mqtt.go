package broker

import (
	"time"

	"github.com/fanlog/fanlog/api"
)

// Format 1 came with these defaults for sessions and shared subscriptions, and
// stored them with each one.
const (
	format1SessionExpiry   = 7 * 24 * time.Hour
	format1SessionMessages = 100_000
)

// liftSessionDefaults frees all that have those defaults from them. A cap that the
// operator has set is put back by [Broker.capSessions].
func (m *machine) liftSessionDefaults() {
	for box := range m.mqttQueues {
		if box.Config.MaxMessages == format1SessionMessages && box.Config.Overflow == api.OverflowDropOldest {
			m.reconfigure(box, func(c *api.QueueConfig) { c.MaxMessages, c.Overflow = 0, api.OverflowReject })
		}
		if d := box.device; d != nil && d.expiry == format1SessionExpiry {
			d.expiry = forever
			m.amend(box)
		} else if d == nil && box.Config.ExpiresAfter == format1SessionExpiry {
			m.reconfigure(box, func(c *api.QueueConfig) { c.ExpiresAfter = 0 })
		}
		m.touch(box)
	}
}

// storeInFormat1 is [pipeline.store] where no operation can stop at a refusal. It
// tries all of the messages as one publish, which a refusal leaves without effect.
func (p *pipeline) storeInFormat1(places []int) {
	if p.device == nil {
		messages, _ := p.pick(places)
		results, err := p.guard.publish(p.ctx, messages, Producer{}, p.session).Wait(p.ctx)
		if !isRefusal(err) {
			for i, place := range places {
				p.singles[place] = &Pending{err: err}
				if err == nil {
					p.singles[place].results = results[i : i+1]
				}
			}
			return
		}
	}
	p.storeSingly(places)
}
