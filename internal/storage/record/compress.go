package record

import (
	"bytes"
	"fmt"
	"io"
	"slices"
	"sync"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/snappy"
	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"

	"github.com/fanlog/fanlog/api"
)

// codec is a compression as it is stored.
type codec byte

const (
	plain codec = iota
	codecLZ4
	codecZstd
	codecSnappy
	codecGzip
)

var codecs = [...]struct {
	name api.Compression
	// compress appends to dst. It may append nothing if src does not shrink.
	compress func(dst, src []byte) ([]byte, error)
	// expand fills dst and returns how many bytes src held.
	expand func(dst, src []byte) (int, error)
	// bestRatio is more than the format can reach, so that a false size is
	// refused before it is allocated.
	bestRatio int64
}{
	plain:       {name: api.CompressionNone},
	codecLZ4:    {api.CompressionLZ4, compressLZ4, expandLZ4, 256},
	codecZstd:   {api.CompressionZstd, compressZstd, expandZstd, 1 << 16},
	codecSnappy: {api.CompressionSnappy, compressSnappy, expandSnappy, 32},
	codecGzip:   {api.CompressionGzip, compressGzip, expandGzip, 1100},
}

func codecOf(name api.Compression) codec {
	for c := range codecs {
		if codecs[c].name == name {
			return codec(c)
		}
	}
	return plain
}

// shrink appends src, compressed, to dst. If that gains nothing it appends
// nothing and answers plain.
func (c codec) shrink(dst, src []byte) ([]byte, codec) {
	const sizeInTrailer = 5
	if c == plain {
		return dst, plain
	}
	out, err := codecs[c].compress(dst, src)
	if size := len(out) - len(dst); err != nil || size == 0 || size+sizeInTrailer >= len(src) {
		return dst, plain
	}
	return out, c
}

func (c codec) expand(src []byte, size int) ([]byte, error) {
	if int(c) >= len(codecs) {
		return nil, malformed("unknown compression")
	}
	if int64(size) > int64(len(src))*codecs[c].bestRatio {
		return nil, malformed("impossible plain size")
	}
	dst := make([]byte, size)
	n, err := codecs[c].expand(dst, src)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrMalformed, err)
	}
	if n != size {
		return nil, malformed("wrong plain size")
	}
	return dst, nil
}

func compressLZ4(dst, src []byte) ([]byte, error) {
	dst = slices.Grow(dst, lz4.CompressBlockBound(len(src)))
	n, err := lz4.CompressBlock(src, dst[len(dst):cap(dst)], nil)
	return dst[:len(dst)+n], err
}

func expandLZ4(dst, src []byte) (int, error) { return lz4.UncompressBlock(src, dst) }

func compressSnappy(dst, src []byte) ([]byte, error) {
	dst = slices.Grow(dst, snappy.MaxEncodedLen(len(src)))
	return append(dst, snappy.Encode(dst[len(dst):cap(dst)], src)...), nil
}

func expandSnappy(dst, src []byte) (int, error) {
	if n, err := snappy.DecodedLen(src); err != nil || n != len(dst) {
		return n, err
	}
	out, err := snappy.Decode(dst, src)
	return len(out), err
}

// The zstd coders are safe for concurrent use, and start no goroutines when
// given whole buffers.
var (
	zstdEncoder = sync.OnceValues(func() (*zstd.Encoder, error) {
		return zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderCRC(false), zstd.WithWindowSize(1<<20))
	})
	zstdDecoder = sync.OnceValues(func() (*zstd.Decoder, error) {
		return zstd.NewReader(nil, zstd.WithDecoderConcurrency(0), zstd.WithDecodeAllCapLimit(true))
	})
)

func compressZstd(dst, src []byte) ([]byte, error) {
	encoder, err := zstdEncoder()
	if err != nil {
		return dst, err
	}
	return encoder.EncodeAll(src, dst), nil
}

func expandZstd(dst, src []byte) (int, error) {
	decoder, err := zstdDecoder()
	if err != nil {
		return 0, err
	}
	out, err := decoder.DecodeAll(src, dst[:0])
	return len(out), err
}

var (
	gzipWriters = sync.Pool{New: func() any { return gzip.NewWriter(nil) }}
	gzipReaders = sync.Pool{New: func() any { return new(gzip.Reader) }}
)

func compressGzip(dst, src []byte) ([]byte, error) {
	w, out := gzipWriters.Get().(*gzip.Writer), bytes.NewBuffer(dst)
	defer gzipWriters.Put(w)
	w.Reset(out)
	if _, err := w.Write(src); err != nil {
		return dst, err
	}
	err := w.Close()
	return out.Bytes(), err
}

func expandGzip(dst, src []byte) (int, error) {
	r := gzipReaders.Get().(*gzip.Reader)
	defer gzipReaders.Put(r)
	if err := r.Reset(bytes.NewReader(src)); err != nil {
		return 0, err
	}
	return io.ReadFull(r, dst)
}
