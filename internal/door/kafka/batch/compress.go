package batch

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"io"
	"slices"
	"sync"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/s2"
	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"
)

// Codec is a compression, as a batch's attributes have it.
type Codec byte

// The codecs.
const (
	Plain Codec = iota
	Gzip
	Snappy
	LZ4
	Zstd
)

// CodecOf takes a batch that has been decoded.
func CodecOf(batch []byte) Codec { return Codec(batch[attributesAt+1] & codecBits) }

// Style is how batches are sent to a consumer.
type Style struct {
	Codec Codec
	// AppendTime says that their timestamps are the broker's.
	AppendTime bool
}

const (
	appendTime = 1 << 3

	// Records are compressed if they take from minCompressed to maxCompressed bytes. Fewer
	// would gain nothing, and more would need as much memory again.
	minCompressed = 128
	maxCompressed = 4 << 20
)

// Footprint is about the memory that [Restyle] takes to compress so many bytes.
func (c Codec) Footprint(bytes int) int {
	writer := [...]int{Gzip: 1 << 20, Snappy: 64 << 10, LZ4: 512 << 10, Zstd: 4 << 20}
	if c == Plain || bytes < minCompressed {
		return 0
	}
	return writer[c] + 2*min(bytes, maxCompressed) // the scratch grows
}

var scratches = sync.Pool{New: func() any { return new(bytes.Buffer) }}

// Restyle changes in place the batches that [Append] has written, none of which grows.
func Restyle(batches []byte, style Style) []byte {
	scratch := scratches.Get().(*bytes.Buffer)
	defer scratches.Put(scratch)
	done := batches[:0]
	for len(batches) > 0 {
		size := leaderEpochAt + int(binary.BigEndian.Uint32(batches[lengthAt:]))
		records, attributes := batches[headerSize:size], byte(0)
		scratch.Reset()
		if style.Codec != Plain && len(records) >= minCompressed && len(records) <= maxCompressed &&
			compress(scratch, records, style.Codec) == nil && scratch.Len() < len(records) {
			records, attributes = scratch.Bytes(), byte(style.Codec)
		}
		// With this attribute, a client gives every record the batch's largest timestamp.
		if style.AppendTime && bytes.Equal(batches[baseTimeAt:maxTimeAt], batches[maxTimeAt:producerAt]) {
			attributes |= appendTime
		}
		start := len(done)
		done = append(append(done, batches[:headerSize]...), records...)
		if b := done[start:]; attributes != 0 {
			b[attributesAt+1] = attributes
			binary.BigEndian.PutUint32(b[lengthAt:], uint32(len(b)-leaderEpochAt))
			binary.BigEndian.PutUint32(b[checksumAt:], crc32.Checksum(b[attributesAt:], castagnoli))
		}
		batches = batches[size:]
	}
	return done
}

type compressor interface {
	io.WriteCloser
	Reset(io.Writer)
}

// writers make no errors here, since their options are constant.
var writers = [...]sync.Pool{
	Gzip: {New: func() any {
		w, _ := gzip.NewWriterLevel(nil, gzip.BestSpeed)
		return w
	}},
	LZ4: {New: func() any {
		w := lz4.NewWriter(nil)
		_ = w.Apply(lz4.BlockSizeOption(lz4.Block64Kb), lz4.ChecksumOption(false))
		return w
	}},
	Zstd: {New: func() any {
		w, _ := zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(1<<20))
		return w
	}},
}

func compress(to *bytes.Buffer, records []byte, codec Codec) error {
	if codec == Snappy {
		to.Write(s2.EncodeSnappy(slices.Grow(to.AvailableBuffer(), s2.MaxEncodedLen(len(records))), records))
		return nil
	}
	w := writers[codec].Get().(compressor)
	defer writers[codec].Put(w)
	w.Reset(to)
	if _, err := w.Write(records); err != nil {
		return err
	}
	return w.Close()
}
