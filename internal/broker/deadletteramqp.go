package broker

import (
	"slices"
	"strings"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/machine"
	"github.com/fanlog/fanlog/internal/machine/queue"
	"github.com/fanlog/fanlog/internal/protocol/amqpform"
	"github.com/fanlog/fanlog/internal/rules/route"
	"github.com/fanlog/fanlog/internal/storage/envelope"
	"github.com/fanlog/fanlog/internal/storage/record"
)

// RoutingOf returns the exchange and the routing key that AMQP clients know a topic by.
func RoutingOf(topic string) (exchange, key string) {
	if name, direct := strings.CutPrefix(topic, directPrefix); direct {
		return "", name
	}
	return route.RoutingOf(topic)
}

// Address is the opposite of [RoutingOf].
func Address(m *api.Message, exchange, key string) {
	if exchange == "" && key != "" {
		m.Topic, m.Queue = "", key
	} else {
		m.Topic, m.Queue = route.ExchangeTopic(exchange, key), ""
	}
}

// addressAsAMQP is [deadLetterStep.address] as RabbitMQ does it. The letter gains an x-death, and is
// discarded if it reaches no queue. It keeps off those that would make a cycle.
func (s *deadLetterStep) addressAsAMQP(letter *outgoing, e *queue.Entry, block *record.Block, index int) {
	m := &letter.message
	properties := storedProperties(block, index, e.Ref(0).Source)
	exchange, key := RoutingOf(m.Topic)
	keys := slices.AppendSeq([]string{key}, properties.Headers.Without(amqpform.BCC).Copies)
	properties.Die(amqpform.Death{Reason: s.amqpReason(e), Queue: s.name, Exchange: exchange, Keys: keys, Time: s.b.Now().Unix()})
	switch s.target.Exchange {
	case "":
		m.Topic, m.Queue = s.target.Topic, s.target.Queue
		properties.Headers = properties.Headers.Without(amqpform.CC).Without(amqpform.BCC)
	case api.DefaultExchange:
		Address(m, "", key)
	default:
		Address(m, s.target.Exchange, key)
	}
	letter.deadIn = ""
	for name := range properties.Headers.Cycle {
		letter.deadIn += name + "\n"
	}
	properties.Describe(m)
	m.Envelope, m.RequireStored = envelope.NewAMQP(properties.Append(nil), properties.Headers.HasCopies()), false
}

// storedProperties returns a message's AMQP properties, whichever door it came by.
func storedProperties(block *record.Block, index int, source record.Source) amqpform.Properties {
	var stored record.Record
	block.Record(index, &stored)
	if encoded, ok := envelope.AMQP(stored.Envelope); ok {
		properties, _ := amqpform.ParseProperties(encoded)
		return properties
	}
	var r api.Record
	block.Export(index, source, &r)
	r.ID = api.ID{} // the copy has its own
	return amqpform.PropertiesOf(&r, stored.Priority, stored.TTL)
}

// hasNoRoom reports a length limit of zero. The door gives such a queue a TTL of zero, so what overflows it expires.
func hasNoRoom(d *machine.Declaration) bool {
	isZero := func(argument string) bool {
		v, _ := d.Arguments.Get(argument)
		n, given := v.Int()
		return given && n == 0
	}
	return d != nil && (isZero("x-max-length") || isZero("x-max-length-bytes")) && !isZero("x-message-ttl")
}

func (s *deadLetterStep) amqpReason(e *queue.Entry) string {
	switch last := e.History.LastError(); {
	case e.DeadReason() == api.DeadExpired && !s.noRoom:
		return "expired"
	case e.DeadReason() == api.DeadExpired, e.DeadReason() == api.DeadDropped:
		return "maxlen"
	case last == queue.Requeued.Error || last == queue.ConsumerLeft.Error:
		return "delivery_limit"
	}
	return amqpform.ReasonRejected
}

// withAMQPHeaders sets headers in the envelope of a copy, if that is AMQP's.
func withAMQPHeaders(e api.Envelope, headers api.Headers) api.Envelope {
	encoded, ok := envelope.AMQP(e)
	if !ok {
		return e
	}
	properties, _ := amqpform.ParseProperties(encoded)
	for _, h := range headers {
		properties.SetHeader(h.Key, amqpform.Text(h.Value))
	}
	return envelope.NewAMQP(properties.Append(nil), false)
}
