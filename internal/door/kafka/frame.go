package kafka

import (
	"encoding/binary"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/base/budget"
	"github.com/fanlog/fanlog/internal/rules/access"
)

// Frames are big-endian. Those of flexible versions have tagged fields after the
// header, except for the reply to ApiVersions, which any client must understand.
//
//	request   size:4  key:2  version:2  correlation id:4  client id  [tags]  body
//	reply     size:4  correlation id:4  [tags]  body

const (
	// controlBytes bounds a request that carries no messages, and syncGroupBytes one
	// that carries the assignments of a whole group.
	controlBytes   = 1 << 20
	syncGroupBytes = 4 << 20
	// readStep is how far memory may run ahead of the bytes that have arrived, or as far again as those.
	readStep = 1 << 20
	// stallTime is how long a client may take over each step of a request.
	stallTime = time.Minute
	// maxClientID is how much of a client's name for itself is kept.
	maxClientID = 200
)

var errMalformed = api.ErrInvalid.Withf("the client sent something that is not a Kafka request: check its port, and whether both sides use TLS")

// readFrame reads what follows the next size.
func (c *conn) readFrame() (*buffer, error) {
	start, err := c.in.Peek(4 + 2)
	if err != nil {
		return nil, err
	}
	size, key := int64(binary.BigEndian.Uint32(start)), kmsg.Key(binary.BigEndian.Uint16(start[4:]))
	if limit := c.frameLimit(key); size > limit {
		return nil, api.ErrTooLarge.Withf("a request of %d bytes is past the limit of %d: send less, and check the client's port and whether both sides use TLS", size, limit)
	}
	_, _ = c.in.Discard(4) // they are buffered
	frame := c.borrow()
	c.out.Holder().NextRequest()
	for have := 0; have < int(size); have = len(frame.bytes) {
		step := min(int(size)-have, max(have, readStep))
		if err := c.request.Need(c.ctx, step); err != nil {
			return nil, err
		}
		frame.bytes = slices.Grow(frame.bytes, step)[:have+step]
		if err := c.readFull(frame.bytes[have:]); err != nil {
			return nil, err
		}
	}
	return frame, nil
}

func (c *conn) readFull(p []byte) error {
	for part := range slices.Chunk(p, readStep) {
		if err := c.readStep(part); err != nil {
			return err
		}
	}
	return nil
}

func (c *conn) readStep(p []byte) (err error) {
	if len(p) > c.in.Buffered() {
		defer time.AfterFunc(stallTime, func() { c.socket.Close() }).Stop()
	}
	for n := 0; len(p) > 0 && err == nil; p = p[n:] {
		n, err = c.out.Holder().Read(c.in, p)
	}
	return err
}

// costOfDecoding is about the most that a request of so many bytes takes as structs, with its reply.
func costOfDecoding(key kmsg.Key, size int) int {
	switch key {
	case kmsg.Produce: // which is charged by its batches
		return 0
	case kmsg.JoinGroup, kmsg.SyncGroup: // which are mostly bytes that the broker passes on
		return 8 * size
	case kmsg.Fetch:
		return 16 * size
	}
	return 64 * size
}

// frameLimit leaves a produce room for a batch that is too large, so that it can
// be refused with a code.
func (c *conn) frameLimit(key kmsg.Key) int64 {
	switch {
	case c.session.Identity().Err() != nil:
		return access.LoginBytes
	case key == kmsg.Produce:
		return min(2*int64(c.server.broker.Limits().RequestBytes)+controlBytes, math.MaxInt32)
	case key == kmsg.SyncGroup:
		return syncGroupBytes
	}
	return controlBytes
}

// header is the start of a request.
type header struct {
	key         kmsg.Key
	version     int16
	correlation uint32
	clientID    []byte
}

func parseHeader(frame []byte) (h header, rest []byte, err error) {
	const fixed = 10
	if len(frame) < fixed {
		return h, nil, errMalformed
	}
	h.key, h.version = kmsg.Key(binary.BigEndian.Uint16(frame)), int16(binary.BigEndian.Uint16(frame[2:]))
	h.correlation = binary.BigEndian.Uint32(frame[4:])
	end := fixed + max(0, int(int16(binary.BigEndian.Uint16(frame[8:]))))
	if end > len(frame) {
		return h, nil, errMalformed
	}
	h.clientID = frame[fixed:min(end, fixed+maxClientID)]
	return h, frame[end:], nil
}

// decode reads a request, whose byte slices share memory with rest.
func (h header) decode(rest []byte) (kmsg.Request, error) {
	request := h.key.Request()
	if request == nil || h.version < 0 || h.version > request.MaxVersion() {
		return nil, h.unsupported()
	}
	request.SetVersion(h.version)
	w := walker{rest: rest, flexible: request.IsFlexible()}
	w.tags()
	if h.key == kmsg.Produce {
		w.checkProduce(h.version)
	}
	if w.err == nil && request.ReadFrom(w.rest) != nil {
		return nil, errMalformed
	}
	return request, w.err
}

func appendReply(dst []byte, correlation uint32, response kmsg.Response) []byte {
	start := len(dst)
	dst = binary.BigEndian.AppendUint32(append(dst, 0, 0, 0, 0), correlation)
	if response.IsFlexible() && response.Key() != kmsg.ApiVersions.Int16() {
		dst = append(dst, 0)
	}
	dst = response.AppendTo(dst)
	binary.BigEndian.PutUint32(dst[start:], uint32(len(dst)-start-4))
	return dst
}

// pooledBytes is the most memory that is kept for reuse in one piece.
const pooledBytes = 16 << 20

// buffer is borrowed for one request, so that an idle connection holds none.
type buffer struct{ bytes []byte }

var buffers = sync.Pool{New: func() any { return new(buffer) }}

// borrow returns an empty buffer. It has room left from an earlier use only while memory is ample.
func (c *conn) borrow() *buffer {
	b := buffers.Get().(*buffer)
	if size := cap(b.bytes); size > budget.Free/4 && (!c.request.Pool.Ample() || !c.request.Try(size)) {
		b.bytes = nil
	}
	return b
}

func (b *buffer) release() {
	if cap(b.bytes) <= pooledBytes {
		b.bytes = b.bytes[:0]
		buffers.Put(b)
	}
}
