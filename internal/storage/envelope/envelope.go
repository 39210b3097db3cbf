// Package envelope reads and writes an [api.Envelope]: what matters of a message
// to its own protocol alone.
//
//	flags  [subscription id: 4 bytes, if addressed]  MQTT's properties, or AMQP's, or Kafka's null headers
//
// The empty envelope, which other publishers leave, allows QoS 2 and has no
// properties. Any bytes can be read as one.
package envelope

import (
	"encoding/binary"

	"github.com/fanlog/fanlog/api"
)

const (
	lowered   = 3 // by how much the QoS is below 2
	retain    = 1 << 2
	addressed = 1 << 3
	amqp      = 1 << 4
	copies    = 1 << 5 // its AMQP headers have a CC or a BCC
	kafka     = 1 << 6 // never stored, since a record has a field for null headers

	addressedBytes = 5
)

// New holds a QoS from 0 to 2, and properties as MQTT 5 encodes them.
func New(qos uint8, properties []byte) api.Envelope {
	if len(properties) == 0 {
		return flagged(2 - qos)
	}
	return flagged(2-qos) + api.Envelope(properties)
}

// flagged returns an envelope of flags alone, without allocating.
func flagged(flags uint8) api.Envelope {
	const all = "\x00\x01\x02\x03\x04\x05\x06\x07\x08\x09\x0a\x0b\x0c\x0d\x0e\x0f"
	return api.Envelope(all[flags&15:][:1])
}

func flagsOf(e api.Envelope) uint8 {
	if e == "" {
		return 0
	}
	return e[0]
}

// QoS returns the highest at which the message is delivered.
func QoS(e api.Envelope) uint8 { return 2 - min(flagsOf(e)&lowered, 2) }

// Retain returns the message's RETAIN flag.
func Retain(e api.Envelope) bool { return flagsOf(e)&retain != 0 }

// NewAMQP holds properties as AMQP encodes them. To MQTT it is as the empty envelope.
func NewAMQP(properties []byte, hasCopies bool) api.Envelope {
	if hasCopies {
		return api.Envelope(string(rune(amqp|copies)) + string(properties))
	}
	return api.Envelope(string(rune(amqp)) + string(properties))
}

// IsAMQP reports whether [NewAMQP] has made it.
func IsAMQP(e api.Envelope) bool { return flagsOf(e)&amqp != 0 }

// HasCopies reports whether the message has more routing keys among its AMQP headers.
func HasCopies(e api.Envelope) bool { return flagsOf(e)&(amqp|copies) == amqp|copies }

// AMQP returns the properties that [NewAMQP] was given.
func AMQP(e api.Envelope) (properties string, ok bool) {
	if !IsAMQP(e) {
		return "", false
	}
	return string(e[1:]), true
}

// NewKafka holds the bytes of a record.NullHeaders. To MQTT it is as the empty envelope.
func NewKafka(nullHeaders []byte) api.Envelope {
	return api.Envelope(string(rune(kafka)) + string(nullHeaders))
}

// NullHeaders returns what [NewKafka] was given.
func NullHeaders(e api.Envelope) string {
	if flagsOf(e) != kafka {
		return ""
	}
	return string(e[1:])
}

// Properties returns those that [New] was given.
func Properties(e api.Envelope) string {
	if flagsOf(e)&(amqp|kafka) != 0 {
		return ""
	}
	if _, ok := Addressee(e); ok {
		return string(e[addressedBytes:])
	}
	return string(e[min(len(e), 1):])
}

// Of returns the envelope to store with a message. Only a message that is sent
// to a queue by name stays addressed.
func Of(m *api.Message) api.Envelope {
	e := m.Envelope
	if flagsOf(e) == kafka {
		e = ""
	}
	if _, ok := Addressee(e); ok && m.Queue != "" {
		return e
	}
	if IsAMQP(e) && !m.Retain {
		return e
	}
	flags := flagsOf(e) & lowered
	if m.Retain {
		flags |= retain
	}
	if flags == flagsOf(e) {
		return e
	}
	return flagged(flags) + api.Envelope(Properties(e))
}

// Address returns the envelope of a copy that is made for one subscription, to
// be sent with just that QoS, RETAIN flag and subscription id.
func Address(e api.Envelope, qos uint8, retained bool, subscription uint32) api.Envelope {
	head := binary.BigEndian.AppendUint32([]byte{addressed | (2 - qos)}, subscription)
	if retained {
		head[0] |= retain
	}
	return api.Envelope(head) + api.Envelope(Properties(e))
}

// Addressee returns the subscription id of an envelope that is addressed.
func Addressee(e api.Envelope) (subscription uint32, ok bool) {
	if flagsOf(e)&addressed == 0 || len(e) < addressedBytes {
		return 0, false
	}
	return binary.BigEndian.Uint32([]byte(e[1:addressedBytes])), true
}
