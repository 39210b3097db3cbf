package wire

import (
	"context"
	"encoding/binary"
	"math/bits"
	"time"
	"unsafe"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/base/budget"
)

// A packed batch is one bulk string: a uint that counts its entries, and then
// the entries, which are made of these:
//
//	uint     7 bits a byte, lowest first; the top bit says that more follow
//	int      a uint: 2n for n >= 0, and -2n-1 otherwise
//	bytes    a uint length, then so many bytes
//	time     int seconds since 1970, uint nanoseconds
//	headers  a uint count, then for each: bytes key, bytes value
//	token    the 20 bytes of an id or a receipt; the last 8 count up, big-endian
//
// An entry starts with a uint of flags, and each flag that is set adds its field,
// lowest first. Flags that are defined later will each add one bytes, so that
// older readers can step over them.

// Bounds on what a batch expands to: an entry of two bytes is hundreds in memory.
const (
	// MaxBatch is the most entries in a batch.
	MaxBatch   = 1 << 18
	maxHeaders = 1 << 21
)

// maxTextsBytes bounds how much one copied string can keep alive beside itself.
const maxTextsBytes = 16 << 10

// nextOffset returns the offset that follows. That of no offset is no offset.
func nextOffset(offset int64) int64 {
	if offset < 0 {
		return offset
	}
	return offset + 1
}

func flagIf(set bool, flag uint64) uint64 {
	if set {
		return flag
	}
	return 0
}

func appendBytes[T string | []byte](b []byte, field T) []byte {
	return append(binary.AppendUvarint(b, uint64(len(field))), field...)
}

func appendTime(b []byte, t time.Time) []byte {
	return binary.AppendUvarint(binary.AppendVarint(b, t.Unix()), uint64(t.Nanosecond()))
}

func appendHeaders(b []byte, headers api.Headers) []byte {
	b = binary.AppendUvarint(b, uint64(len(headers)))
	for _, h := range headers {
		b = appendBytes(appendBytes(b, h.Key), h.Value)
	}
	return b
}

// unpacker reads the fields of a batch. After a fault it returns zeros, so that
// only finish needs checking.
type unpacker struct {
	ctx  context.Context // unless nil, its request is charged for headers
	what string          // the entries' name, for errors
	data []byte
	at   int
	err  error

	spareHeaders api.Headers // so that entries share an allocation
	headersRead  int
	before       []api.Delivery // those read so far

	// borrowed says that data will be overwritten, so strings are copied to texts.
	borrowed bool
	texts    []byte
}

func (u *unpacker) fail(err error) {
	if u.err == nil {
		u.err = err
	}
	u.at = len(u.data)
}

func (u *unpacker) malformed(problem string) {
	if u.err == nil {
		u.fail(api.ErrInvalid.Withf("the packed %s are malformed at byte %d: %s", u.what, u.at, problem))
	}
}

func (u *unpacker) left() int { return len(u.data) - u.at }

// count reads the number of entries, each of which takes at least minBytes.
func (u *unpacker) count(minBytes int) int {
	n := u.uint()
	if n > MaxBatch {
		u.fail(api.ErrTooLarge.Withf("the call has %d %s, and the limit is %d: split it", n, u.what, MaxBatch))
		return 0
	}
	if int(n)*minBytes > u.left() {
		u.malformed("there are fewer than the count says")
		return 0
	}
	return int(n)
}

func (u *unpacker) finish() error {
	if u.left() > 0 {
		u.malformed("bytes follow the last one")
	}
	return u.err
}

func (u *unpacker) uint() uint64 {
	if rest := u.data[u.at:]; len(rest) > 0 && rest[0] < 0x80 {
		u.at++
		return uint64(rest[0])
	}
	n, width := binary.Uvarint(u.data[u.at:])
	if width <= 0 {
		u.malformed("a number is cut short or too long")
		return 0
	}
	u.at += width
	return n
}

func (u *unpacker) int64() int64 {
	n := u.uint()
	return int64(n>>1) ^ -int64(n&1)
}

func (u *unpacker) int() int {
	n := u.int64()
	if int64(int(n)) != n {
		u.malformed("a number is too large")
	}
	return int(n)
}

func (u *unpacker) take(n uint64) []byte {
	if n > uint64(u.left()) {
		u.malformed("a field is cut short")
		return nil
	}
	from := u.at
	u.at += int(n)
	return u.data[from:u.at:u.at]
}

func (u *unpacker) bytes() []byte { return u.take(u.uint()) }

// entry reads the flags and the value that start a message or a record. It does
// in one step for the usual short ones what takes four calls (BenchmarkBatchOf500).
func (u *unpacker) entry() (flags uint64, value []byte) {
	if rest := u.data[u.at:]; len(rest) >= 4 {
		flags, at := int(rest[0]), 1
		if flags >= 0x80 {
			flags, at = flags&0x7f|int(rest[1])<<7, 2
		}
		// Sizes vary, so this takes no branch that could be mispredicted.
		long := int(rest[at] >> 7)
		size, from := int(rest[at]&0x7f)|int(rest[at+1])<<7&-long, at+1+long
		if end := from + size; flags|size < 1<<14 && end <= len(rest) {
			u.at += end
			return uint64(flags), rest[from:end:end]
		}
	}
	return u.uint(), u.bytes()
}

func (u *unpacker) string() string {
	b := u.bytes()
	if u.borrowed {
		if len(b) > cap(u.texts)-len(u.texts) {
			u.texts = make([]byte, 0, max(len(b), min(2*cap(u.texts), maxTextsBytes)))
		}
		u.texts = append(u.texts, b...)
		b = u.texts[len(u.texts)-len(b):]
	}
	return unsafe.String(unsafe.SliceData(b), len(b))
}

func (u *unpacker) token() token {
	var b [tokenBytes]byte
	copy(b[:], u.take(tokenBytes))
	return tokenOf(b[:])
}

func (u *unpacker) time() time.Time {
	seconds, nanoseconds := u.int64(), u.uint()
	if nanoseconds >= uint64(time.Second) {
		u.malformed("a time has a second or more of nanoseconds")
	}
	if t := time.Unix(seconds, int64(nanoseconds)); !t.IsZero() {
		return t
	}
	return time.Time{}
}

func (u *unpacker) headers() api.Headers {
	count := u.uint()
	if count > uint64(u.left()/2) {
		u.malformed("there are fewer headers than their count says")
		return nil
	}
	if count == 0 {
		return nil
	}
	n := int(count)
	u.headersRead += n
	if u.headersRead > maxHeaders {
		u.fail(api.ErrTooLarge.Withf("the call has more than the limit of %d headers: split it", maxHeaders))
		return nil
	}
	if n > len(u.spareHeaders) {
		room := max(n, min(2*u.headersRead, u.left()/2, 4096))
		if u.ctx != nil {
			if err := budget.From(u.ctx).Need(u.ctx, room*int(unsafe.Sizeof(api.Header{}))); err != nil {
				u.fail(err)
				return nil
			}
		}
		u.spareHeaders = make(api.Headers, room)
	}
	headers := u.spareHeaders[:n:n]
	u.spareHeaders = u.spareHeaders[n:]
	for i := range headers {
		headers[i] = api.Header{Key: u.string(), Value: u.string()}
	}
	return headers
}

// skipFrom steps over the fields of the flags from firstUnknown up.
func (u *unpacker) skipFrom(firstUnknown, flags uint64) {
	for range bits.OnesCount64(flags &^ (firstUnknown - 1)) {
		u.bytes()
	}
}

const tokenBytes = 20

// token is an id or a receipt as numbers, which are compared and counted up in
// registers. As an array of bytes that took several times as long.
type token struct {
	head    uint64
	middle  uint32
	counter uint64
}

func tokenOf(b []byte) token {
	return token{binary.LittleEndian.Uint64(b), binary.LittleEndian.Uint32(b[8:]), binary.BigEndian.Uint64(b[12:])}
}

func (t token) put(b []byte) {
	binary.LittleEndian.PutUint64(b, t.head)
	binary.LittleEndian.PutUint32(b[8:], t.middle)
	binary.BigEndian.PutUint64(b[12:], t.counter)
}

// next returns the token that follows t. That of no token is no token.
func (t token) next() token {
	if t.head|uint64(t.middle)|t.counter != 0 {
		t.counter++
	}
	return t
}

func (t *token) advance() { t.counter = t.next().counter }
