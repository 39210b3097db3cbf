package batch

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/snappy"
	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"
)

// expanders, by codec, append to dst, which has room for more than the limit. They stop with ErrTooLarge at the limit.
var expanders = [...]func(dst, src []byte, limit int) ([]byte, error){
	1: expandGzip, 2: expandSnappy, 3: expandLZ4, 4: expandZstd,
}

func (d *Decoder) expand(codec byte, records []byte, limit int) (_ []byte, err error) {
	if int(codec) >= len(expanders) {
		return nil, ErrCodec
	}
	if codec != 0 {
		// Their size is not known, so each try has several times the room of the last, which is paid for first.
		const ratio = 8
		room := min(max(ratio*len(records), cap(d.plain)-1, 8<<10), limit)
		for ; ; room = min(ratio*room, limit) {
			if err := d.makeRoom(room+1, workspaces[codec]); err != nil {
				return nil, err
			}
			d.plain, err = expanders[codec](d.plain[:0], records, room)
			if room == limit || !errors.Is(err, ErrTooLarge) {
				break
			}
		}
		records = d.plain
	}
	switch {
	case errors.Is(err, ErrTooLarge) || len(records) > limit:
		return nil, fmt.Errorf("%w: uncompressed, it is past the limit request_bytes of %d, so send smaller ones", ErrTooLarge, limit)
	case err != nil:
		return nil, invalid("it does not decompress: " + err.Error())
	}
	return records, nil
}

// workspaces, by codec, is the most that an expander takes for itself.
var workspaces = [len(expanders)]int{1: 64 << 10, 3: 8 << 20, 4: 1 << 20}

func (d *Decoder) makeRoom(size, workspace int) error {
	if cap(d.plain) >= size {
		return d.charge(workspace)
	}
	d.plain, d.messages, d.headers = nil, nil, nil // the others point into it
	// The first gives the old room back, so that the decoder does not hold that while it waits for the new.
	if err := cmp.Or(d.charge(0), d.charge(size+workspace)); err != nil {
		return err
	}
	d.plain = make([]byte, 0, size)
	return nil
}

func readUpTo(dst []byte, r io.Reader, limit int) ([]byte, error) {
	for len(dst) <= limit {
		n, err := r.Read(dst[len(dst) : limit+1])
		dst = dst[:len(dst)+n]
		if err == io.EOF { // a wrapped one means that the stream was cut short
			return dst, nil
		} else if err != nil {
			return dst, err
		}
	}
	return dst, ErrTooLarge
}

// maxWindow is what zstd's highest level asks for.
const maxWindow = 128 << 20

var (
	gzipReaders = sync.Pool{New: func() any { return new(gzip.Reader) }}
	lz4Readers  = sync.Pool{New: func() any { return lz4.NewReader(nil) }}
	zstdReaders sync.Pool
)

func expandGzip(dst, src []byte, limit int) ([]byte, error) {
	r := gzipReaders.Get().(*gzip.Reader)
	defer gzipReaders.Put(r)
	if err := r.Reset(bytes.NewReader(src)); err != nil {
		return dst, err
	}
	return readUpTo(dst, r, limit)
}

func expandLZ4(dst, src []byte, limit int) ([]byte, error) {
	r := lz4Readers.Get().(*lz4.Reader)
	defer lz4Readers.Put(r)
	r.Reset(bytes.NewReader(src))
	return readUpTo(dst, r, limit)
}

func expandZstd(dst, src []byte, limit int) (_ []byte, err error) {
	r, ok := zstdReaders.Get().(*zstd.Decoder)
	if !ok {
		// With no concurrency it has no goroutine, and so needs no Close.
		r, err = zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecodeAllCapLimit(true), zstd.WithDecoderMaxWindow(maxWindow))
		if err != nil {
			return dst, err
		}
	}
	defer zstdReaders.Put(r)
	// Unlike a stream, this takes no memory for the window.
	plain, err := r.DecodeAll(src, dst)
	if errors.Is(err, zstd.ErrDecoderSizeExceeded) || len(plain) > limit {
		return dst, ErrTooLarge
	}
	return plain, err
}

// Java's clients frame snappy's blocks, and the others send a bare one:
//
//	magic:8  version:4  compatible version:4  (length:4  block)...
const (
	framedSnappy     = "\x82SNAPPY\x00"
	framedSnappySize = 16
)

func expandSnappy(dst, src []byte, limit int) (_ []byte, err error) {
	if len(src) < framedSnappySize || string(src[:len(framedSnappy)]) != framedSnappy {
		return expandSnappyBlock(dst, src, limit)
	}
	for src = src[framedSnappySize:]; len(src) > 0 && err == nil; {
		if len(src) < 4 || int64(binary.BigEndian.Uint32(src)) > int64(len(src)-4) {
			return dst, io.ErrUnexpectedEOF
		}
		end := 4 + binary.BigEndian.Uint32(src)
		dst, err = expandSnappyBlock(dst, src[4:end], limit)
		src = src[end:]
	}
	return dst, err
}

func expandSnappyBlock(dst, src []byte, limit int) ([]byte, error) {
	size, err := snappy.DecodedLen(src)
	if err != nil {
		return dst, err
	}
	if size > limit-len(dst) {
		return dst, ErrTooLarge
	}
	dst = slices.Grow(dst, size)
	_, err = snappy.Decode(dst[len(dst):len(dst)+size], src)
	return dst[:len(dst)+size], err
}
