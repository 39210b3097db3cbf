package inspect

import (
	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/machine"
	"github.com/fanlog/fanlog/internal/protocol/amqpform"
	"github.com/fanlog/fanlog/internal/storage/envelope"
	"github.com/fanlog/fanlog/internal/storage/record"
)

// ExtrasOf returns those of a block's record i, and none if there is no block.
func ExtrasOf(block *record.Block, i int) api.Extras {
	if block == nil {
		return api.Extras{}
	}
	var r record.Record
	block.Record(i, &r)
	due := machine.TimingOf(&r, block.Time, block.Time, 0).Due
	return api.Extras{Priority: int(r.Priority), TTL: r.TTL, DeliverAt: due.Time(), Envelope: EnvelopeOfCopy(&r, 0)}
}

// EnvelopeOfCopy returns what a copy of a message keeps of its protocol: all but what has routed it.
func EnvelopeOfCopy(r *record.Record, leastQoS uint8) api.Envelope {
	qos, properties := max(envelope.QoS(r.Envelope), leastQoS), envelope.Properties(r.Envelope)
	switch encoded, isAMQP := envelope.AMQP(r.Envelope); {
	case isAMQP:
		p, _ := amqpform.ParseProperties(encoded)
		p.Headers = p.Headers.Without(amqpform.BCC)
		return envelope.NewAMQP(p.Append(nil), false)
	case r.NullHeaders != "":
		return envelope.NewKafka([]byte(r.NullHeaders))
	case qos == envelope.QoS("") && properties == "":
		return ""
	}
	return envelope.New(qos, []byte(properties))
}
