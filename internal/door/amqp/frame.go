package amqp

import (
	"encoding/binary"
	"unsafe"

	"github.com/fanlog/fanlog/internal/protocol/amqpform"
)

// A frame is
//
//	type:1  channel:2  size:4  payload  0xce
//
// A message is a method's frame, a header's with its size and properties, and as many of its body as that takes.
const (
	frameMethod    = 1
	frameHeader    = 2
	frameBody      = 3
	frameHeartbeat = 8

	frameStartBytes = 7
	frameOverhead   = frameStartBytes + 1
	frameEnd        = 0xce
)

// frame is one that has been read. Its payload is in the connection's buffer.
type frame struct {
	kind    byte
	channel uint16
	payload []byte
}

// cutFrame takes the first frame off some bytes. If it is not whole yet, it returns how many it needs.
func cutFrame(data []byte, maxPayload int) (f frame, size int, whole bool, err error) {
	if len(data) < frameStartBytes {
		return f, frameStartBytes, false, nil
	}
	f.kind, f.channel = data[0], binary.BigEndian.Uint16(data[1:])
	length := binary.BigEndian.Uint32(data[3:])
	if uint64(length) > uint64(maxPayload) {
		return f, 0, false, frameError.with("type %d, all octets = <<>>: {frame_too_large,%d,%d}", f.kind, length, maxPayload-frameOverhead)
	}
	size = int(length) + frameOverhead
	if len(data) < size {
		return f, size, false, nil
	}
	if data[size-1] != frameEnd {
		return f, 0, false, frameError.with("type %d: {invalid_frame_end_marker,%d}", f.kind, data[size-1])
	}
	f.payload = data[frameStartBytes : size-1 : size-1]
	return f, size, true, nil
}

// view is for text that is not kept.
func view(b []byte) string { return unsafe.String(unsafe.SliceData(b), len(b)) }

// bytesOf undoes view. It never returns nil, which as a body would be a tombstone.
func bytesOf(s string) []byte {
	if s == "" {
		return []byte{}
	}
	return unsafe.Slice(unsafe.StringData(s), len(s))
}

// reader reads the fields of a method.
type reader struct{ amqpform.Reader }

// bits reads flags that follow each other, and so share a byte.
func (r *reader) bits(flags ...*bool) {
	octet := r.Octet()
	for i, flag := range flags {
		*flag = octet>>i&1 != 0
	}
}

// writer appends one frame to a buffer.
type writer struct {
	buf   []byte
	start int
}

func beginFrame(buf []byte, kind byte, channel uint16) writer {
	return writer{append(buf, kind, byte(channel>>8), byte(channel), 0, 0, 0, 0), len(buf)}
}

func beginMethod(buf []byte, channel uint16, id methodID) writer {
	return beginFrame(buf, frameMethod, channel).long(uint32(id))
}

func (w writer) octet(n uint8) writer { return writer{append(w.buf, n), w.start} }

func (w writer) short(n uint16) writer {
	return writer{binary.BigEndian.AppendUint16(w.buf, n), w.start}
}
func (w writer) long(n uint32) writer {
	return writer{binary.BigEndian.AppendUint32(w.buf, n), w.start}
}
func (w writer) raw(s string) writer { return writer{append(w.buf, s...), w.start} }

func (w writer) longLong(n uint64) writer {
	return writer{binary.BigEndian.AppendUint64(w.buf, n), w.start}
}

func (w writer) shortString(s string) writer {
	return writer{amqpform.AppendShortString(w.buf, s), w.start}
}

func (w writer) longString(s string) writer {
	return writer{amqpform.AppendLongString(w.buf, s), w.start}
}

// bit writes a flag that no other that is set follows.
func (w writer) bit(flag bool) writer {
	if flag {
		return w.raw("\x01")
	}
	return w.raw("\x00")
}

// count writes a number of messages, or the most that the field holds.
func (w writer) count(n int64) writer { return w.long(uint32(min(n, 1<<32-1))) }

// end returns the buffer with the whole frame.
func (w writer) end() []byte {
	binary.BigEndian.PutUint32(w.buf[w.start+3:], uint32(len(w.buf)-w.start-frameStartBytes))
	return append(w.buf, frameEnd)
}

// content is what follows a method that carries a message.
type content struct {
	properties string
	body       []byte
}

func (m content) append(buf []byte, channel uint16, frameMax int) []byte {
	buf = beginFrame(buf, frameHeader, channel).short(classBasic).short(0).longLong(uint64(len(m.body))).raw(m.properties).end()
	for rest := view(m.body); rest != ""; {
		n := min(len(rest), frameMax-frameOverhead)
		buf, rest = beginFrame(buf, frameBody, channel).raw(rest[:n]).end(), rest[n:]
	}
	return buf
}
