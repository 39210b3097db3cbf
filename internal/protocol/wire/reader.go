// Package wire is what the network client and the RESP door say to each other:
// RESP2 and RESP3 frames, the packed batches that travel in their bulk strings,
// and errors.
//
// Nothing here trusts a length or a count. Memory grows only with bytes that
// have arrived, and what a batch may expand to is bounded. Encoding and decoding
// allocate nothing for each message: what is decoded points into the input.
package wire

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/base/budget"
)

// ErrProtocol marks bytes that are not RESP. Nothing after them can be read.
var ErrProtocol = errors.New("protocol error")

const (
	firstBuffer = 4 << 10   // what a quiet connection holds
	busyBuffer  = 256 << 10 // what it grows to while reads keep filling it
	keptBuffer  = 4 << 20   // a larger one is dropped once it is empty

	maxNumberLine = 32
)

// Reader reads commands or replies from a stream. It touches the stream only
// when it has no whole frame left. After an error it is of no further use.
type Reader struct {
	// Account is charged for the buffer. Its owner closes it.
	Account budget.Account

	src      io.Reader
	maxFrame int
	lent     bool // buf is the caller's, and holds one frame from its start

	// Always: start <= next <= end <= len(buf).
	buf   []byte
	start int // of the current frame
	next  int // the first byte not parsed
	end   int // of what has arrived

	spans []span
	args  [][]byte
}

// span is counted from the start of the frame, which moves with the buffer.
type span struct{ from, to int }

// NewReader returns a reader that refuses frames of more than maxFrame bytes,
// with an [api.ErrTooLarge].
func NewReader(src io.Reader, maxFrame int) *Reader {
	return &Reader{src: src, maxFrame: maxFrame, buf: make([]byte, firstBuffer)}
}

// SetMaxFrame changes the limit, from the next frame on.
func (r *Reader) SetMaxFrame(maxFrame int) { r.maxFrame = maxFrame }

// beginFrame forgets the last frame and returns the first byte of the next.
func (r *Reader) beginFrame() (byte, error) {
	r.start = r.next
	if r.next == r.end {
		switch {
		case r.footprint(len(r.buf)) > budget.Free && !r.Account.Pool.Ample():
			r.replaceBuffer(firstBuffer)
		case r.footprint(len(r.buf)) > keptBuffer:
			r.replaceBuffer(busyBuffer)
		case r.end == len(r.buf) && r.mayGrow():
			r.buf = make([]byte, 2*len(r.buf))
		}
		r.start, r.next, r.end = 0, 0, 0
		if err := r.fill(); err != nil {
			return 0, err
		}
	}
	return r.buf[r.next], nil
}

// footprint is what the reader holds with a buffer of that size.
func (r *Reader) footprint(size int) int64 { return int64(size + argumentBytes*cap(r.spans)) }

// argumentBytes is what a word takes in spans and in args.
const argumentBytes = 40

func (r *Reader) replaceBuffer(size int) {
	r.buf, r.args, r.spans = make([]byte, size), nil, nil
	r.Account.Shrink(int64(size))
}

// mayGrow reports whether the buffer may double so that a busy client takes fewer reads.
func (r *Reader) mayGrow() bool {
	return len(r.buf) < busyBuffer && r.Account.Pool.Ample() && r.Account.Cover(r.footprint(2*len(r.buf)))
}

// fill reads at least one more byte.
func (r *Reader) fill() error {
	if r.src == nil {
		return io.ErrUnexpectedEOF
	}
	if r.end == len(r.buf) {
		if err := r.makeRoom(); err != nil {
			return err
		}
	}
	n, err := io.ReadAtLeast(r.src, r.buf[r.end:], 1)
	r.end += n
	if errors.Is(err, io.EOF) && r.end > r.start {
		return io.ErrUnexpectedEOF
	}
	return err
}

// makeRoom moves the current frame to the front of a buffer that is full.
func (r *Reader) makeRoom() error {
	frame := r.buf[r.start:r.end]
	if len(frame) > len(r.buf)/2 || r.mayGrow() {
		size := max(len(r.buf), min(2*len(r.buf), r.maxFrame+busyBuffer))
		if err := r.Account.Await(context.Background(), r.footprint(size)); err != nil {
			return err
		}
		r.buf = make([]byte, size)
	}
	r.next -= r.start
	r.start, r.end = 0, copy(r.buf, frame)
	return nil
}

// InFrame reports, during a read of the stream, whether part of a frame has come.
func (r *Reader) InFrame() bool { return r.end > r.start }

// line returns the next line, with its CR if it has one but without its LF.
func (r *Reader) line(limit int) ([]byte, error) {
	for searched := 0; ; {
		rest := r.buf[r.next:r.end]
		length := len(rest)
		i := bytes.IndexByte(rest[searched:], '\n')
		if i >= 0 {
			length = searched + i
		}
		if length > limit {
			return nil, malformed("a line that starts %.16q is longer than %d bytes", rest, limit)
		}
		if err := r.fits(int64(length)); err != nil {
			return nil, err
		}
		if i >= 0 {
			r.next += length + 1
			return rest[:length], nil
		}
		searched = length
		if err := r.fill(); err != nil {
			return nil, err
		}
	}
}

// header returns the type and the text of a line such as "$5\r\n".
func (r *Reader) header(limit int) (kind byte, text []byte, err error) {
	line, err := r.line(limit)
	if err != nil {
		return 0, nil, err
	}
	if len(line) < 2 || line[len(line)-1] != '\r' {
		return 0, nil, malformed("expected a type and CRLF, got %.32q", line)
	}
	return line[0], line[1 : len(line)-1], nil
}

// bulk waits for so many bytes and their CRLF.
func (r *Reader) bulk(length int64) (span, error) {
	if err := r.fits(length); err != nil {
		return span{}, err
	}
	n := int(length)
	for r.end-r.next < n+2 {
		if err := r.fill(); err != nil {
			return span{}, err
		}
	}
	if r.buf[r.next+n] != '\r' || r.buf[r.next+n+1] != '\n' {
		return span{}, malformed("a bulk string does not end after the %d bytes that it declares", n)
	}
	from := r.next - r.start
	r.next += n + 2
	return span{from, from + n}, nil
}

func (r *Reader) bytesOf(s span) []byte {
	return r.buf[r.start+s.from : r.start+s.to : r.start+s.to]
}

// fits checks that the frame may be longer by so many bytes.
func (r *Reader) fits(more int64) error {
	if more > int64(r.maxFrame-(r.next-r.start)) {
		return FrameTooLarge(r.maxFrame)
	}
	return nil
}

// FrameTooLarge is the refusal of a frame that is longer than limit.
func FrameTooLarge(limit int) error {
	return api.ErrTooLarge.Withf("the request is past the limit of %d bytes: send less in one call", limit)
}

// parseLength reads a length or a count: at most 18 digits, so it cannot overflow.
func parseLength(text []byte) (int64, error) {
	var n int64
	valid := len(text) > 0 && len(text) <= 18
	for _, c := range text {
		valid = valid && '0' <= c && c <= '9'
		n = n*10 + int64(c-'0')
	}
	if !valid {
		return 0, malformed("%.32q is not a length", text)
	}
	return n, nil
}

func malformed(format string, args ...any) error {
	return fmt.Errorf("%w: %s", ErrProtocol, fmt.Sprintf(format, args...))
}
