package httpapi

import (
	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/base/plural"
	"github.com/fanlog/fanlog/internal/door/mqtt/packet"
	"github.com/fanlog/fanlog/internal/protocol/amqpform"
	"github.com/fanlog/fanlog/internal/storage/envelope"
)

// attachEnvelopes gives imported messages theirs, if any has one.
func attachEnvelopes(messages []api.Message, envelopes [][]byte) error {
	if len(envelopes) > 0 && len(envelopes) != len(messages) {
		return api.ErrInvalid.Withf("the request has %s, but %s: give null for a message without one", plural.Count(len(messages), "message"), plural.Count(len(envelopes), "envelope"))
	}
	for i, e := range envelopes {
		if len(e) > 0 && !attachEnvelope(&messages[i], api.Envelope(e)) {
			return api.ErrInvalid.Withf("the envelope of a message is not as an export writes it: leave it unchanged, or leave it out")
		}
	}
	return nil
}

// attachEnvelope makes the envelope anew, so that it holds only what a client of its protocol could have sent. It does
// not route the message, and AMQP's user_id is left out, since that vouches for a login.
func attachEnvelope(m *api.Message, e api.Envelope) (ok bool) {
	if encoded, isAMQP := envelope.AMQP(e); isAMQP {
		p, ok := amqpform.ParseProperties(encoded)
		if ok {
			p.Has, p.Headers = p.Has&^amqpform.UserID, p.Headers.Without(amqpform.BCC)
			m.Envelope = envelope.NewAMQP(p.Append(nil), false)
		}
		return ok
	}
	if nulls := envelope.NullHeaders(e); nulls != "" {
		m.Envelope = envelope.NewKafka([]byte(nulls))
		return true
	}
	own := packet.Message{ResponseTopic: m.ReplyTo, CorrelationData: m.CorrelationID}
	ok = own.AddProperties(envelope.Properties(e))
	m.Envelope, m.ReplyTo, m.CorrelationID = envelope.New(envelope.QoS(e), own.Properties), own.ResponseTopic, own.CorrelationData
	return ok
}
