package record

import (
	"encoding/binary"
	"hash/crc32"
	"math/bits"
	"sync"

	"github.com/fanlog/fanlog/api"
)

// A body is records, perhaps compressed, and a trailer that is read backwards,
// so that records can be written in place before their number is known:
//
//	records  count:uvarint  [plain size:uvarint]  shape:1  CRC-32C:4
//
// The shape holds the codec in its high four bits, and in its low four the
// length of the numbers before it. The plain size is there only with a codec.
// The checksum covers all that is before it.
//
// A record is a byte of flags and the parts that it announces, in this order.
// A field is a uvarint length and that many bytes.
const (
	hasGap        = 1 << iota // uvarint: offsets skipped since the last record
	hasPlace                  // varint: places skipped since the last record
	hasTopic                  // label; without it, the last record's
	hasSender                 // label of three fields, from, user and queue; likewise
	hasKey                    // field
	hasValue                  // field
	hasExtensions             // field of extensions
	hasHeaders                // uvarint count, then a key field and a value field for each

	// ownParts do not depend on the records before.
	ownParts = hasKey | hasValue | hasExtensions | hasHeaders
)

// Builder encodes a body. Its zero value is ready for Add, and it is meant to
// be reused. It keeps nothing of the records that it is given.
type Builder struct {
	buf       []byte
	start     int // of the records in buf
	count     int
	nextPlace int

	labels        dictionary
	topic, sender span // of the last record
	scratch       []byte
	entries       []entry // of the records that Add has had
}

// Reset empties the builder and keeps its memory.
func (b *Builder) Reset() { b.Start(b.buf[:0]) }

// Start empties the builder and has it encode straight onto the end of dst,
// which saves the copy that AppendBody makes. Finish gives dst back.
func (b *Builder) Start(dst []byte) {
	b.buf, b.start, b.count, b.nextPlace = dst, len(dst), 0, 0
	b.topic, b.sender, b.entries = span{}, span{}, b.entries[:0]
	b.labels.reset()
}

// Len returns the number of records added.
func (b *Builder) Len() int { return b.count }

// Add encodes r, at the offset after the last record's.
func (b *Builder) Add(r *Record) {
	sender := b.scratch[:0]
	if r.From != "" || r.User != "" || r.Queue != "" {
		sender = appendField(appendField(appendField(sender, r.From), r.User), r.Queue)
	}
	flags := b.begin(0, r.Place, r.Topic, text(sender))
	buf, parts := b.buf, len(b.buf)-b.start
	if r.Key != nil {
		buf[flags] |= hasKey
		buf = appendField(buf, r.Key)
	}
	if r.Value != nil {
		buf[flags] |= hasValue
		buf = appendField(buf, r.Value)
	}
	b.scratch = appendExtensions(sender[:0], r)
	if len(b.scratch) > 0 {
		buf[flags] |= hasExtensions
		buf = appendField(buf, b.scratch)
	}
	if len(r.Headers) > 0 {
		buf[flags] |= hasHeaders
		buf = binary.AppendUvarint(buf, uint64(len(r.Headers)))
		for _, h := range r.Headers {
			buf = appendField(appendField(buf, h.Key), h.Value)
		}
	}
	b.buf = buf
	b.entries = append(b.entries, entry{
		topic: b.position(b.topic), sender: b.position(b.sender), parts: uint32(parts),
		delta: uint32(len(b.entries)), place: int32(r.Place), flags: buf[flags],
	})
}

// position is where a label's field starts among the records, or 0 if it is empty.
func (b *Builder) position(label span) uint32 {
	if label.from == label.to {
		return 0
	}
	lengthBytes := (bits.Len(uint(label.to-label.from)) + 6) / 7
	return uint32(label.from - lengthBytes - b.start)
}

// begin writes the parts of a record that depend on those before it, and
// returns the position of its flags.
func (b *Builder) begin(gap uint32, place int, topic, sender string) (flags int) {
	flags = len(b.buf)
	b.buf = append(b.buf, 0)
	if gap != 0 {
		b.buf[flags] |= hasGap
		b.buf = binary.AppendUvarint(b.buf, uint64(gap))
	}
	if place != b.nextPlace {
		b.buf[flags] |= hasPlace
		b.buf = binary.AppendVarint(b.buf, int64(place-b.nextPlace))
	}
	if topic != b.topic.in(b.buf) {
		b.buf[flags] |= hasTopic
		b.buf, b.topic = b.labels.append(b.buf, topic)
	}
	if sender != b.sender.in(b.buf) {
		b.buf[flags] |= hasSender
		b.buf, b.sender = b.labels.append(b.buf, sender)
	}
	b.count++
	b.nextPlace = place + 1
	return flags
}

// AppendBody appends the body of the records so far to dst. They are stored
// plain if compression does not make them smaller.
func (b *Builder) AppendBody(dst []byte, c api.Compression) []byte {
	records, start := b.buf[b.start:], len(dst)
	dst, used := codecOf(c).shrink(dst, records)
	if used == plain {
		dst = append(dst, records...)
	}
	return appendTrailer(dst, start, b.count, used, len(records))
}

// Finish returns the slice given to Start with the body on its end, and leaves
// the builder empty.
func (b *Builder) Finish(c api.Compression) []byte { return b.finish(codecOf(c)) }

// FinishBlock is Finish and [NewBlock] with no stamp, but need not read again what it has just
// written (BenchmarkBlockOf500).
func (b *Builder) FinishBlock(c api.Compression) (*Block, error) {
	start, size, entries := b.start, len(b.buf)-b.start, b.entries
	body := b.Finish(c)[start:]
	if codecOf(c) != plain || len(body) > MaxBodySize {
		return NewBlock(Stamp{}, body)
	}
	made := &content{body: body, records: body[:size]}
	made.entries = append(made.only[:0], entries...)
	return &Block{content: made}, nil
}

func (b *Builder) finish(c codec) []byte {
	dst, size := b.buf, len(b.buf)-b.start
	b.scratch, c = c.shrink(b.scratch[:0], dst[b.start:])
	if c != plain {
		dst = append(dst[:b.start], b.scratch...)
	}
	dst = appendTrailer(dst, b.start, b.count, c, size)
	b.Start(nil)
	return dst
}

func appendTrailer(dst []byte, start, count int, c codec, plainSize int) []byte {
	numbers := len(dst)
	dst = binary.AppendUvarint(dst, uint64(count))
	if c != plain {
		dst = binary.AppendUvarint(dst, uint64(plainSize))
	}
	dst = append(dst, byte(c)<<4|byte(len(dst)-numbers))
	return binary.LittleEndian.AppendUint32(dst, crc32.Checksum(dst[start:], castagnoli))
}

// Builders recycles the memory of *[Builder].
var Builders = sync.Pool{New: func() any { return new(Builder) }}
