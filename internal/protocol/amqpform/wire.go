// Package amqpform holds the AMQP 0-9-1 forms of what a message carries: field tables and
// properties, as RabbitMQ encodes them. The door reads and writes them, and the machine routes by them.
//
// Nothing is decoded into another structure, so a table goes out with the bytes that it came with.
// What is read shares the memory of its source, and any bytes can be read without a panic.
package amqpform

import "encoding/binary"

// MaxShort is the most bytes in a short string.
const MaxShort = 255

// Reader takes big-endian fields off the front of some bytes. Once they have run out, it gives zeros.
type Reader struct {
	Rest   string
	Failed bool
}

// Take reads so many bytes.
func (r *Reader) Take(n uint32) string {
	if uint64(n) > uint64(len(r.Rest)) {
		r.Rest, r.Failed = "", true
		return ""
	}
	taken := r.Rest[:n]
	r.Rest = r.Rest[n:]
	return taken
}

func number(bytes string) (n uint64) {
	for i := range len(bytes) {
		n = n<<8 | uint64(bytes[i])
	}
	return n
}

// Octet reads one byte.
func (r *Reader) Octet() uint8 { return uint8(number(r.Take(1))) }

// Short reads two.
func (r *Reader) Short() uint16 { return uint16(number(r.Take(2))) }

// Long reads four.
func (r *Reader) Long() uint32 { return uint32(number(r.Take(4))) }

// LongLong reads eight.
func (r *Reader) LongLong() uint64 { return number(r.Take(8)) }

// ShortString reads text behind a length of one byte.
func (r *Reader) ShortString() string { return r.Take(uint32(r.Octet())) }

// LongString reads text behind a length of four.
func (r *Reader) LongString() string { return r.Take(r.Long()) }

// Table reads a field table, and checks all of it.
func (r *Reader) Table() Table {
	t := Table(r.LongString())
	if !t.valid(MaxDepth) {
		r.Rest, r.Failed = "", true
		return ""
	}
	return t
}

// Done reports whether all was read, and nothing is left.
func (r *Reader) Done() bool { return !r.Failed && r.Rest == "" }

// AppendShortString appends as much of s as fits in one.
func AppendShortString(dst []byte, s string) []byte {
	s = s[:min(len(s), MaxShort)]
	return append(append(dst, byte(len(s))), s...)
}

// AppendLongString also appends a [Table].
func AppendLongString[T ~string](dst []byte, s T) []byte {
	return append(binary.BigEndian.AppendUint32(dst, uint32(len(s))), s...)
}
