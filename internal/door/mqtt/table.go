package mqtt

import (
	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/broker/mqttsession"
	"github.com/fanlog/fanlog/internal/door/mqtt/packet"
	"github.com/fanlog/fanlog/internal/rules/route"
	"github.com/fanlog/fanlog/internal/storage/envelope"
)

// table finds which of a client's subscriptions a message has come by. It has
// none that are shared.
type table struct {
	index route.Index[*entry]
	// matches are those of the topic that was looked up last.
	topic   []byte
	matches []*entry
	ids     []uint32
}

type entry struct {
	mqttsession.Subscription
	selector *route.Selector
}

func (t *table) add(s mqttsession.Subscription) *entry {
	// The broker has compiled the same filter.
	selector, _ := route.Compile(route.Spec{Filters: []string{s.Filter}, Syntax: api.SyntaxMQTT})
	e := &entry{s, selector}
	t.index.Add(selector, e)
	t.topic = t.topic[:0]
	return e
}

func (t *table) remove(e *entry) {
	t.index.Remove(e.selector, e)
	t.topic = t.topic[:0]
}

// reset gives the table the subscriptions of a stored session.
func (t *table) reset(subscriptions []mqttsession.Subscription) {
	*t = table{}
	for _, s := range subscriptions {
		if !s.Shared() {
			t.add(s)
		}
	}
}

// apply sets a delivery's QoS, RETAIN flag and subscription ids, which are good
// until the next call. It reports whether any subscription matches, and whether
// one of those wants the message.
func (t *table) apply(r *api.Record, deliverySeq mqttsession.DeliverySeq, clientID string, d *packet.Delivery) (matched, wanted bool) {
	if string(t.topic) != r.Topic {
		t.topic, t.matches = append(t.topic[:0], r.Topic...), t.index.Match(r.Topic, t.matches[:0])
	}
	t.ids = t.ids[:0]
	for _, e := range t.matches {
		if !e.Governs(deliverySeq) {
			continue
		}
		matched = true
		if e.NoLocal && r.From == clientID {
			continue
		}
		wanted, d.QoS, d.Retain = true, max(d.QoS, e.QoS), d.Retain || e.RetainAsPublished
		if e.ID != 0 {
			t.ids = append(t.ids, e.ID)
		}
	}
	d.QoS, d.Retain, d.Subscriptions = min(d.QoS, envelope.QoS(r.Envelope)), d.Retain && envelope.Retain(r.Envelope), t.ids
	return matched, wanted
}
