package amqpform

import (
	"strconv"
	"time"
	"unicode/utf8"

	"github.com/fanlog/fanlog/api"
)

// The headers that mean something to the broker.
const (
	HeaderKey   = "fanlog-key"
	HeaderDelay = "x-delay" // in milliseconds
)

// MaxTTL is RabbitMQ's, in milliseconds: ten years.
const MaxTTL = 315_360_000_000

// TTL converts milliseconds. With zero, a message is only for a consumer that waits for it.
func TTL(milliseconds int64) time.Duration {
	return max(time.Duration(milliseconds)*time.Millisecond, time.Microsecond)
}

// Describe sets what other doors see of the properties, but for the time of a delivery.
func (p *Properties) Describe(m *api.Message) {
	m.Key, m.Headers, m.CorrelationID, m.Priority = nil, nil, p.CorrelationID, int(p.Priority)
	if utf8.ValidString(p.ReplyTo) {
		m.ReplyTo = p.ReplyTo
	}
	for name, v := range p.Headers.All {
		switch text, ok := v.Plain(); {
		case !ok || name == "" || !utf8.ValidString(name):
		case name == HeaderKey:
			m.Key = append([]byte{}, text...)
		default:
			m.Headers = append(m.Headers, api.Header{Key: name, Value: text})
		}
	}
}

// Delay returns how long the message is to be scheduled for.
func (p *Properties) Delay() time.Duration {
	v, _ := p.Headers.Get(HeaderDelay)
	text, ok := v.Plain()
	if !ok {
		return 0
	}
	milliseconds, err := strconv.ParseFloat(text, 64)
	if err != nil || !(milliseconds > 0) {
		return 0
	}
	return time.Duration(min(milliseconds, MaxTTL) * float64(time.Millisecond))
}

// PropertiesOf returns those of a message that has come by another door. What does not fit a short string is left out.
func PropertiesOf(r *api.Record, priority uint8, ttl time.Duration) Properties {
	const persistent = 2
	p := Properties{Has: DeliveryMode | Time, DeliveryMode: persistent, Timestamp: uint64(max(r.Timestamp.Unix(), 0)), Priority: priority}
	var headers []byte
	for _, h := range r.Headers {
		if len(h.Key) <= MaxShort {
			headers = Field{h.Key, Text(h.Value)}.Append(headers)
		}
	}
	if r.Key != nil {
		headers = Field{HeaderKey, Text(string(r.Key))}.Append(headers)
	}
	if headers != nil {
		p.Has, p.Headers = p.Has|Headers, Table(headers)
	}
	if priority > 0 {
		p.Has |= Priority
	}
	if ttl > 0 {
		p.SetText(Expiration, strconv.FormatInt(ttl.Milliseconds(), 10))
	}
	if !r.ID.IsZero() {
		p.SetText(MessageID, r.ID.String())
	}
	p.SetText(ReplyTo, r.ReplyTo)
	p.SetText(CorrelationID, r.CorrelationID)
	return p
}
