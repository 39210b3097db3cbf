// Package packet is the server's side of the wire format of MQTT 3.1, 3.1.1 and 5.0:
// it parses what clients send, and encodes what they are sent. It does no I/O.
//
// Every error is a [Fault], with the reason code that the standard gives it.
// What is parsed shares memory with its frame, unless its parser says otherwise.
// Marks such as [MQTT-3.3.1-4] name statements of the 5.0 standard.
package packet

// Version is the protocol level of a CONNECT.
type Version uint8

// The versions.
const (
	V31  Version = 3
	V311 Version = 4
	V5   Version = 5
)

// Type is the kind of a control packet.
type Type uint8

// The types.
const (
	TypeConnect Type = iota + 1
	TypeConnack
	TypePublish
	TypePuback
	TypePubrec
	TypePubrel
	TypePubcomp
	TypeSubscribe
	TypeSuback
	TypeUnsubscribe
	TypeUnsuback
	TypePingreq
	TypePingresp
	TypeDisconnect
	TypeAuth
)

func (t Type) String() string {
	return [...]string{
		"type 0", "CONNECT", "CONNACK", "PUBLISH", "PUBACK", "PUBREC", "PUBREL", "PUBCOMP",
		"SUBSCRIBE", "SUBACK", "UNSUBSCRIBE", "UNSUBACK", "PINGREQ", "PINGRESP", "DISCONNECT", "AUTH",
	}[t&15]
}

// flags returns those that every packet of the type has, but for PUBLISH.
func (t Type) flags() byte {
	if t == TypePubrel || t == TypeSubscribe || t == TypeUnsubscribe {
		return 2
	}
	return 0
}

// ID is a packet identifier. Zero is none.
type ID uint16

// MaxSize is the size of the largest packet that the format can hold.
const MaxSize = 1 + 4 + maxVarint

const maxVarint = 1<<28 - 1

// Frame is one packet:
//
//	type:4 bits  flags:4 bits  length:varint  body
type Frame struct {
	Type   Type
	flags  byte
	padded bool // the length has more bytes than it needs
	body   []byte
}

// Cut finds the frame at the start of data, and returns its size. If that is
// more than data has, the frame is not yet complete and the size is a minimum.
// A packet of more than limit bytes is refused as soon as its length is known.
func Cut(data []byte, limit int) (f Frame, size int, err error) {
	length := 0
	for at := 1; ; at++ {
		if at > 4 {
			return f, 0, Malformed.Withf("the packet's length has more than four bytes")
		}
		if at >= len(data) {
			return f, at + 1, nil
		}
		length |= int(data[at]&0x7f) << (7 * (at - 1))
		if data[at] < 0x80 {
			size, f.padded = at+1+length, at > 1 && data[at] == 0
			break
		}
	}
	if size > limit {
		return f, 0, PacketTooLarge.Withf("the packet has %d bytes, past the limit of %d: send less, or raise value_bytes", size, limit)
	}
	if size <= len(data) {
		f.Type, f.flags, f.body = Type(data[0]>>4), data[0]&15, data[size-length:size:size]
	}
	return f, size, nil
}

// open checks the fixed header, and returns a reader of the body.
func (f Frame) open(v Version) reader {
	r := reader{data: f.body, version: v, of: f.Type}
	// Version 3.1 reserves no flags, and sets DUP on whatever it sends again.
	if f.Type != TypePublish && f.flags != f.Type.flags() && v != V31 {
		r.fail(Malformed, "its reserved flags are wrong") // [MQTT-2.1.3-1]
	}
	if f.padded && v == V5 {
		r.fail(Malformed, "its length has more bytes than it needs") // [MQTT-1.5.5-1]
	}
	return r
}

// ParsePingreq checks a PINGREQ.
func ParsePingreq(v Version, f Frame) error {
	r := f.open(v)
	return r.finish()
}

// AppendPingresp appends a PINGRESP.
func AppendPingresp(dst []byte) []byte { return appendHeader(dst, TypePingresp, 0, 0) }

func appendHeader(dst []byte, t Type, flags byte, length int) []byte {
	return appendVarint(append(dst, byte(t)<<4|t.flags()|flags), length)
}

// sizeOf returns the size of a packet whose body has that length.
func sizeOf(length int) int { return 1 + varintSize(length) + length }
