// Package codec encodes the broker's operations and saved state as varints and
// length-prefixed bytes.
//
// A type lists its fields once, in a function that takes a [Coder], and that
// function both writes and reads. Fields carry no tags, so their order is the
// format. A value that ends early reads as zero from there on, which is how a
// later format adds a field: at the end, with [Since]. Bytes that are left unread
// are an error, so that no reader drops a field in silence.
package codec

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"

	"github.com/fanlog/fanlog/internal/storage/format"
)

// ErrMalformed is the error of bytes that no Coder wrote.
var ErrMalformed = errors.New("malformed encoding")

var errUnread = fmt.Errorf("%w: it has fields that this fanlog does not know", ErrMalformed)

// Coder writes fields to bytes, or reads them back.
type Coder struct {
	buf     []byte // written so far, or still to read
	reading bool
	err     error
	needs   format.Version // to read what has been written
	// ended reports that [Since] has ended the value being written, at end.
	ended bool
	end   int
}

// Encode appends the fields that code lists to dst.
func Encode(dst []byte, code func(*Coder)) []byte {
	dst, _ = EncodeVersioned(dst, code)
	return dst
}

// EncodeVersioned also returns the oldest format that has all it wrote.
func EncodeVersioned(dst []byte, code func(*Coder)) ([]byte, format.Version) {
	c := Coder{buf: dst, needs: format.V1}
	code(&c)
	c.finish()
	return c.buf, c.needs
}

// Decode sets the fields that code lists from src.
func Decode(src []byte, code func(*Coder)) error {
	c := Coder{buf: src, reading: true}
	code(&c)
	c.finish()
	return c.err
}

// finish checks the end of a value.
func (c *Coder) finish() {
	switch {
	case c.reading && len(c.buf) > 0:
		c.Reject(errUnread)
	case c.ended && c.end != len(c.buf):
		panic("codec: a field follows those of Since, which must end their value")
	}
	c.ended = false
}

// Needs declares that what is being written means nothing to a format before v.
func (c *Coder) Needs(v format.Version) { c.needs = max(c.needs, v) }

// Since codes the fields that format v added, which must be the last of their value or
// of their [Nested]. While they are all zero it writes nothing, so a value that uses
// none of them has exactly the bytes of the format before. A later format's fields go
// in a Since of their own, inside this one.
func Since(c *Coder, v format.Version, code func(*Coder)) {
	if c.reading {
		code(c)
		return
	}
	if c.ended {
		panic("codec: a value has a second Since beside its first")
	}
	start := len(c.buf)
	code(c)
	c.finish()
	if len(bytes.TrimLeft(c.buf[start:], "\x00")) == 0 {
		c.buf = c.buf[:start]
	} else {
		c.Needs(v)
	}
	c.ended, c.end = true, len(c.buf)
}

// Reading reports whether the fields are being read.
func (c *Coder) Reading() bool { return c.reading }

// AtEnd reports, while reading, whether no bytes are left.
func (c *Coder) AtEnd() bool { return len(c.buf) == 0 }

// Uint codes an unsigned number.
func Uint[T ~uint8 | ~uint16 | ~uint32 | ~uint64](c *Coder, field *T) {
	if !c.reading {
		c.buf = binary.AppendUvarint(c.buf, uint64(*field))
		return
	}
	v := c.uvarint()
	*field = T(v)
	if uint64(*field) != v {
		c.fail()
	}
}

// Int codes a signed number.
func Int[T ~int | ~int32 | ~int64](c *Coder, field *T) {
	if !c.reading {
		c.buf = binary.AppendVarint(c.buf, int64(*field))
		return
	}
	zigzag := c.uvarint()
	v := int64(zigzag>>1) ^ -int64(zigzag&1)
	*field = T(v)
	if int64(*field) != v {
		c.fail()
	}
}

// Bool codes a flag.
func Bool(c *Coder, field *bool) {
	var v uint8
	if *field {
		v = 1
	}
	Uint(c, &v)
	if c.reading {
		*field = v != 0
	}
}

// String codes text.
func String[T ~string](c *Coder, field *T) {
	if c.reading {
		*field = T(c.take())
		return
	}
	c.buf = append(binary.AppendUvarint(c.buf, uint64(len(*field))), *field...)
}

// Bytes codes bytes. What it reads shares memory with the source.
func Bytes(c *Coder, field *[]byte) {
	if c.reading {
		*field = c.take()
		return
	}
	c.buf = append(binary.AppendUvarint(c.buf, uint64(len(*field))), *field...)
}

// Slice codes a list, each item by code. An empty list reads as nil.
func Slice[T any](c *Coder, field *[]T, code func(*Coder, *T)) {
	if c.reading {
		*field = nil
	}
	SliceInPlace(c, field, code)
}

// SliceInPlace is [Slice], but reads into the memory that the field has, if that is enough.
func SliceInPlace[T any](c *Coder, field *[]T, code func(*Coder, *T)) {
	n := uint64(len(*field))
	Uint(c, &n)
	if c.reading {
		switch {
		case n > uint64(len(c.buf)): // an item takes at least a byte
			*field = nil
			c.fail()
		case n > uint64(cap(*field)):
			*field = make([]T, n)
		default:
			*field = (*field)[:n]
			clear(*field)
		}
	}
	for i := range *field {
		code(c, &(*field)[i])
	}
}

// Nested codes fields behind their length, so that they too can grow at the end.
func Nested(c *Coder, code func(*Coder)) {
	if c.reading {
		inner := c.take()
		rest := c.buf
		c.buf = inner
		code(c)
		c.finish()
		c.buf = rest
		return
	}
	start, ended, end := len(c.buf), c.ended, c.end
	c.ended = false
	code(c)
	c.finish()
	c.ended, c.end = ended, end
	var length [binary.MaxVarintLen64]byte
	c.buf = slices.Insert(c.buf, start, binary.AppendUvarint(length[:0], uint64(len(c.buf)-start))...)
}

func (c *Coder) uvarint() uint64 {
	if len(c.buf) == 0 {
		return 0
	}
	v, n := binary.Uvarint(c.buf)
	if n <= 0 {
		c.fail()
		return 0
	}
	c.buf = c.buf[n:]
	return v
}

func (c *Coder) take() []byte {
	n := c.uvarint()
	if n > uint64(len(c.buf)) {
		c.fail()
		return nil
	}
	taken := c.buf[:n:n]
	c.buf = c.buf[n:]
	return taken
}

// Reject ends the reading with an error.
func (c *Coder) Reject(err error) { c.buf, c.err = nil, cmp.Or(c.err, err) }

func (c *Coder) fail() { c.Reject(ErrMalformed) }
