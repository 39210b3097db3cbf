package packet

import (
	"encoding/binary"
	"math"
	"strings"
	"unicode"
	"unicode/utf8"
	"unsafe"
)

// reader reads the fields of a body. After a fault it returns zeros, so that
// only finish needs checking.
type reader struct {
	data    []byte
	version Version
	of      Type
	fault   *Fault
}

func (r *reader) fail(reason Reason, why string) {
	if r.fault == nil {
		r.fault = reason.Withf("the %v packet is not valid: %s", r.of, why)
	}
	r.data = nil
}

func (r *reader) more() bool { return len(r.data) > 0 }

func (r *reader) finish() error {
	if r.more() {
		r.fail(Malformed, "bytes follow its last field")
	}
	if r.fault != nil {
		return r.fault
	}
	return nil
}

func (r *reader) take(n int) []byte {
	if n > len(r.data) {
		r.fail(Malformed, "it is cut short")
		return nil
	}
	taken := r.data[:n:n]
	r.data = r.data[n:]
	return taken
}

// number reads so many bytes, the highest first.
func (r *reader) number(bytes int) (n uint32) {
	for _, b := range r.take(bytes) {
		n = n<<8 | uint32(b)
	}
	return n
}

func (r *reader) byte() byte { return byte(r.number(1)) }

func (r *reader) varint() (n int) {
	for shift := 0; shift < 28; shift += 7 {
		b := r.byte()
		n |= int(b&0x7f) << shift
		if b == 0 && shift > 0 {
			break
		} else if b < 0x80 {
			return n
		}
	}
	r.fail(Malformed, "a number has more bytes than it needs or may have")
	return 0
}

func (r *reader) id() ID {
	id := ID(r.number(2))
	if id == 0 {
		r.fail(ProtocolError, "its packet identifier is 0") // [MQTT-2.2.1-3]
	}
	return id
}

func (r *reader) binary() []byte { return r.take(int(r.number(2))) }

func (r *reader) text() string {
	b := r.binary()
	text := unsafe.String(unsafe.SliceData(b), len(b))
	if !isText(text) {
		r.fail(Malformed, "a string has a NUL or is not UTF-8") // [MQTT-1.5.4-1] [MQTT-1.5.4-2]
		return ""
	}
	return text
}

func appendField[T string | []byte](dst []byte, field T) []byte {
	return append(binary.BigEndian.AppendUint16(dst, uint16(len(field))), field...)
}

func appendVarint(dst []byte, n int) []byte { return binary.AppendUvarint(dst, uint64(n)) }

func varintSize(n int) int {
	size := 1
	for ; n >= 0x80; n >>= 7 {
		size++
	}
	return size
}

// isText reports whether s can be a string of the protocol.
func isText(s string) bool {
	return len(s) <= math.MaxUint16 && strings.IndexByte(s, 0) < 0 && utf8.ValidString(s)
}

// Carries reports whether every client takes s as a string. One may count a control
// character or a non-character as a malformed packet, and many do (section 1.5.4).
func Carries(s string) bool {
	for i := range len(s) {
		if s[i] < ' ' || s[i] > '~' {
			return isText(s) && !strings.ContainsFunc(s[i:], isDisallowed)
		}
	}
	return len(s) <= math.MaxUint16
}

func isDisallowed(r rune) bool {
	return unicode.IsControl(r) || unicode.Is(unicode.Noncharacter_Code_Point, r)
}

// HasWildcard reports whether a topic has a character that MQTT keeps for filters.
func HasWildcard(topic string) bool {
	return strings.IndexByte(topic, '+') >= 0 || strings.IndexByte(topic, '#') >= 0
}

// carried returns those of a [Message]'s properties that every client takes.
func carried(properties string) (kept []byte) {
	r := reader{data: []byte(properties), version: V5}
	r.eachProperty(ofMessage, func(p property) {
		if Carries(p.key) && Carries(p.text) {
			kept = append(kept, p.encoded...)
		}
	})
	return kept
}
