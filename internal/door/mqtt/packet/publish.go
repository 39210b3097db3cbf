package packet

import (
	"encoding/binary"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/fanlog/fanlog/api"
)

// Message is an application message, as a PUBLISH or a will has it.
type Message struct {
	Topic   string
	Payload []byte
	QoS     uint8
	Retain  bool
	// Headers are the user properties that have a name.
	Headers                        api.Headers
	ResponseTopic, CorrelationData string
	// Properties are the others that subscribers get, encoded in this order:
	//
	//	[message expiry]  [all user properties, if one has no name]  the rest
	Properties []byte
}

const expiryBytes = 1 + 4

// Lifetime returns the message expiry interval in a [Message]'s properties. One
// of 0 counts as a second, so that it reaches those who are connected.
func Lifetime[T string | []byte](properties T) (_ time.Duration, ok bool) {
	seconds, ok := expiryIn(properties)
	if !ok {
		return 0, false
	}
	return time.Duration(max(seconds, 1)) * time.Second, true
}

func expiryIn[T string | []byte](properties T) (seconds uint32, ok bool) {
	if len(properties) < expiryBytes || properties[0] != propMessageExpiry {
		return 0, false
	}
	return binary.BigEndian.Uint32([]byte(properties[1:expiryBytes])), true
}

// messageProperties reads a list into m, and shows other those that are not m's.
func (r *reader) messageProperties(m *Message, allowed propertySet, other func(property)) {
	var expiry, rest []byte
	nameless := false
	r.properties(allowed, func(p property) {
		switch {
		case p.id == propUser:
			m.Headers, nameless = append(m.Headers, api.Header{Key: p.key, Value: p.text}), nameless || p.key == ""
		case p.id == propMessageExpiry:
			expiry = p.encoded
		case p.id == propResponseTopic:
			m.ResponseTopic = strings.Clone(p.text)
		case p.id == propCorrelationData && len(p.data) > 0: // only to MQTT does an empty one differ from none
			m.CorrelationData = string(p.data)
		case ofMessage.has(p.id):
			rest = append(rest, p.encoded...)
		default:
			other(p)
		}
	})
	var users []byte
	if nameless {
		for _, h := range m.Headers {
			users = appendUserProperty(users, h)
		}
		m.Headers = slices.DeleteFunc(m.Headers, func(h api.Header) bool { return h.Key == "" })
	}
	if expiry != nil || users != nil || rest != nil {
		m.Properties = slices.Concat(expiry, users, rest)
	}
}

// AddProperties reads the Properties of an earlier message into m, and reports whether they are valid and repeat nothing of it.
func (m *Message) AddProperties(encoded string) bool {
	list := AppendRequest([]byte(encoded), m.ResponseTopic, m.CorrelationData)
	r := reader{data: appendProperties(nil, list), version: V5}
	r.messageProperties(m, ofMessage, ignore)
	return r.finish() == nil
}

// AppendRequest appends the properties of a request or a reply, but not one that MQTT cannot carry.
func AppendRequest(dst []byte, responseTopic, correlationData string) []byte {
	if responseTopic != "" && Carries(responseTopic) && !HasWildcard(responseTopic) {
		dst = appendField(append(dst, propResponseTopic), responseTopic)
	}
	if correlationData != "" && len(correlationData) <= math.MaxUint16 {
		dst = appendField(append(dst, propCorrelationData), correlationData)
	}
	return dst
}

// appendHeaders leaves out those that MQTT cannot carry.
func appendHeaders(dst []byte, headers api.Headers) []byte {
	for _, h := range headers {
		if Carries(h.Key) && Carries(h.Value) {
			dst = appendUserProperty(dst, h)
		}
	}
	return dst
}

func appendUserProperty(dst []byte, h api.Header) []byte {
	return appendField(appendField(append(dst, propUser), h.Key), h.Value)
}

// Publish is a PUBLISH from a client. Its topic is empty only if it has an alias.
type Publish struct {
	Message
	ID    ID
	Alias uint16
}

const (
	flagRetain = 1
	flagDup    = 8
)

// ParsePublish overwrites p with a PUBLISH.
func ParsePublish(v Version, f Frame, p *Publish) error {
	r := f.open(v)
	*p = Publish{Message: Message{QoS: f.flags >> 1 & 3, Retain: f.flags&flagRetain != 0}}
	if p.QoS == 3 || (p.QoS == 0 && f.flags&flagDup != 0 && v != V31) {
		r.fail(Malformed, "it has QoS 3, or DUP with QoS 0") // [MQTT-3.3.1-4] [MQTT-3.3.1-2]
	}
	p.Topic = r.text()
	if p.QoS > 0 {
		p.ID = r.id()
	}
	if v == V5 {
		r.messageProperties(&p.Message, ofPublish, func(other property) {
			p.Alias = uint16(other.number)
			if other.id == propSubscriptionID {
				r.fail(ProtocolError, "a client cannot give a subscription identifier") // [MQTT-3.3.4-6]
			}
		})
	}
	if p.Topic == "" && p.Alias == 0 {
		r.fail(ProtocolError, "it has no topic")
	} else if HasWildcard(p.Topic) {
		r.fail(TopicInvalid, `its topic has "+" or "#", which only filters may have`) // [MQTT-3.3.2-2]
	}
	p.Payload = r.take(len(r.data))
	return r.finish()
}

// Delivery is a PUBLISH to a client.
type Delivery struct {
	// Topic may be empty if the client knows the alias.
	Topic       string
	Payload     []byte
	QoS         uint8
	Retain, Dup bool
	ID          ID

	// The rest is for version 5. The first four are a [Message]'s.
	ResponseTopic, CorrelationData string
	Properties                     string
	Headers                        api.Headers
	Alias                          uint16
	Subscriptions                  []uint32
	// Waited is taken off the message expiry interval. [MQTT-3.3.2-6]
	Waited time.Duration
}

// AppendPublish appends a PUBLISH, unless it is too large for the peer.
func (p Peer) AppendPublish(dst []byte, d *Delivery) (_ []byte, fits bool) {
	length := 2 + len(d.Topic) + len(d.Payload)
	if d.QoS > 0 {
		length += 2
	}
	var properties []byte
	if p.Version == V5 {
		var room [128]byte
		properties = d.appendProperties(room[:0])
		length += varintSize(len(properties)) + len(properties)
	}
	if length > maxVarint || sizeOf(length) > p.MaxSize {
		return dst, false
	}
	flags := d.QoS << 1
	if d.Retain {
		flags |= flagRetain
	}
	if d.Dup {
		flags |= flagDup
	}
	dst = appendField(appendHeader(dst, TypePublish, flags, length), d.Topic)
	if d.QoS > 0 {
		dst = binary.BigEndian.AppendUint16(dst, uint16(d.ID))
	}
	if p.Version == V5 {
		dst = appendProperties(dst, properties)
	}
	return append(dst, d.Payload...), true
}

func (d *Delivery) appendProperties(dst []byte) []byte {
	rest := d.Properties
	if seconds, ok := expiryIn(rest); ok {
		left := max(int64(seconds)-int64(max(d.Waited, 0)/time.Second), 0)
		dst, rest = binary.BigEndian.AppendUint32(append(dst, propMessageExpiry), uint32(left)), rest[expiryBytes:]
	}
	if rest != "" {
		dst = append(dst, carried(rest)...)
	}
	dst = AppendRequest(dst, d.ResponseTopic, d.CorrelationData)
	if rest == "" || rest[0] != propUser {
		dst = appendHeaders(dst, d.Headers)
	}
	if d.Alias != 0 {
		dst = binary.BigEndian.AppendUint16(append(dst, propAlias), d.Alias)
	}
	for _, id := range d.Subscriptions {
		dst = appendVarint(append(dst, propSubscriptionID), int(id))
	}
	return dst
}

// Ack is a PUBACK, PUBREC, PUBREL or PUBCOMP.
type Ack struct {
	Type   Type
	ID     ID
	Reason Reason
}

var (
	publishReasons = []Reason{0x00, 0x10, 0x80, 0x83, 0x87, 0x90, 0x91, 0x97, 0x99}
	releaseReasons = []Reason{Success, IDNotFound}
)

// ParseAck reads any of the four.
func ParseAck(v Version, f Frame) (Ack, error) {
	r := f.open(v)
	a := Ack{Type: f.Type, ID: r.id()}
	if a.Type == TypePuback || a.Type == TypePubrec {
		a.Reason = r.reason(publishReasons)
	} else {
		a.Reason = r.reason(releaseReasons)
	}
	if r.more() {
		r.properties(ofAck, ignore)
	}
	return a, r.finish()
}

// reason reads a reason code, which version 5 may leave out for a success.
func (r *reader) reason(valid []Reason) Reason {
	if r.version != V5 || !r.more() {
		return Success
	}
	reason := Reason(r.byte())
	if !slices.Contains(valid, reason) {
		r.fail(ProtocolError, "its reason code is not one that it may have")
	}
	return reason
}

// AppendAck appends an acknowledgement. Version 3.1.1 has no reasons, so a
// refusal must not be sent to it.
func (p Peer) AppendAck(dst []byte, a Ack, text string) []byte {
	if p.Version != V5 || a.Reason == Success {
		return append(dst, byte(a.Type)<<4|a.Type.flags(), 2, byte(a.ID>>8), byte(a.ID))
	}
	body := append(binary.BigEndian.AppendUint16(nil, uint16(a.ID)), byte(a.Reason))
	if property := p.explain(text, len(body)); property != nil && !p.Terse {
		body = appendProperties(body, property)
	}
	return append(appendHeader(dst, a.Type, 0, len(body)), body...)
}
