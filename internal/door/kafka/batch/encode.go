package batch

import (
	"encoding/binary"
	"hash/crc32"
	"math"
	"math/bits"

	"github.com/fanlog/fanlog/internal/storage/record"
)

// Append appends to dst one uncompressed batch of a block's records, from an
// offset on, and returns the offset after its last. It stops before a record that
// would make dst longer than limit, unless that is the first and must is set.
func Append(dst []byte, block *record.Block, from int64, log string, limit int, must bool) (_ []byte, next int64) {
	var (
		r                 record.Record
		baseTime, maxTime int64
	)
	start, first := len(dst), block.Find(record.Offset(from))
	i := first
	for ; i < block.Len(); i++ {
		block.Record(i, &r)
		millis := timestampOf(&r, block)
		if i == first {
			baseTime, maxTime = millis, millis
			dst = append(dst, make([]byte, headerSize)...)
		}
		timeDelta, delta := millis-baseTime, int64(r.Offset-block.Offset(first))
		topic := addedTopic(&r, log)
		size := 1 + varintSize(timeDelta) + varintSize(delta) + contentSize(&r, topic)
		if len(dst)+varintSize(int64(size))+size > limit && (i > first || !must) {
			break
		}
		dst = append(binary.AppendVarint(dst, int64(size)), 0)
		dst = appendContent(binary.AppendVarint(binary.AppendVarint(dst, timeDelta), delta), &r, topic)
		maxTime = max(maxTime, millis)
	}
	if i == first {
		return dst[:start], from
	}
	b := dst[start:]
	binary.BigEndian.PutUint64(b[baseTimeAt:], uint64(baseTime))
	binary.BigEndian.PutUint64(b[maxTimeAt:], uint64(maxTime))
	seal(b, block, first, i)
	return dst, int64(block.Offset(i-1)) + 1
}

// Empty returns a batch without records, at an offset.
func Empty(offset int64) []byte {
	b := make([]byte, headerSize)
	binary.BigEndian.PutUint64(b[baseOffsetAt:], uint64(offset))
	binary.BigEndian.PutUint32(b[lengthAt:], headerSize-leaderEpochAt)
	b[magicAt] = magic
	for i := baseTimeAt; i < countAt; i++ { // it has no times, producer or sequence, so each is -1
		b[i] = 0xff
	}
	return Stretch(b, offset)
}

// Stretch makes a batch claim the offsets up to last, as one does whose later records Kafka has compacted.
func Stretch(b []byte, last int64) []byte {
	binary.BigEndian.PutUint32(b[lastDeltaAt:], uint32(uint64(last)-binary.BigEndian.Uint64(b[baseOffsetAt:])))
	binary.BigEndian.PutUint32(b[checksumAt:], crc32.Checksum(b[attributesAt:], castagnoli))
	return b
}

// timestampOf returns a record's timestamp as Kafka has it: the producer's, or else the broker's.
func timestampOf(r *record.Record, block *record.Block) int64 {
	if r.Timestamp == 0 {
		return int64(block.Time) / 1000
	}
	return max(int64(r.Timestamp)/1000, -1) // clients refuse times before 1970, and -1 is none
}

// seal fills in the rest of the header of a batch that holds a block's records [from, to).
func seal(b []byte, block *record.Block, from, to int) {
	base := block.Offset(from)
	producer, epoch, sequence := int64(-1), int16(-1), int32(-1)
	if block.Producer != 0 {
		producer, epoch = int64(block.Producer), int16(block.ProducerEpoch)
		sequence = (block.Sequence + int32(base-block.Base)) & math.MaxInt32
	}
	binary.BigEndian.PutUint64(b[baseOffsetAt:], uint64(base))
	binary.BigEndian.PutUint32(b[lengthAt:], uint32(len(b)-leaderEpochAt))
	b[magicAt] = magic
	binary.BigEndian.PutUint32(b[lastDeltaAt:], uint32(block.Offset(to-1)-base))
	binary.BigEndian.PutUint64(b[producerAt:], uint64(producer))
	binary.BigEndian.PutUint16(b[producerEpochAt:], uint16(epoch))
	binary.BigEndian.PutUint32(b[baseSequenceAt:], uint32(sequence))
	binary.BigEndian.PutUint32(b[countAt:], uint32(to-from))
	binary.BigEndian.PutUint32(b[checksumAt:], crc32.Checksum(b[attributesAt:], castagnoli))
}

// addedTopic returns what goes in a [TopicHeader] after the record's own, or "".
// Readers take the last, so a publisher who puts a false one among the headers
// misleads nobody.
func addedTopic(r *record.Record, log string) string {
	if r.Topic != log {
		return r.Topic
	}
	for _, h := range r.Headers {
		if h.Key == TopicHeader && isUnder(h.Value, log) {
			return log
		}
	}
	return ""
}

func contentSize(r *record.Record, topic string) int {
	size, count := fieldSize(len(r.Key))+fieldSize(len(r.Value)), len(r.Headers)
	for _, h := range r.Headers {
		size += fieldSize(len(h.Key)) + fieldSize(len(h.Value))
	}
	if topic != "" {
		size, count = size+fieldSize(len(TopicHeader))+fieldSize(len(topic)), count+1
	}
	return size + varintSize(int64(count))
}

func appendContent(dst []byte, r *record.Record, topic string) []byte {
	dst = appendField(appendField(dst, r.Key, r.Key == nil), r.Value, r.Value == nil)
	count := len(r.Headers)
	if topic != "" {
		count++
	}
	dst = binary.AppendVarint(dst, int64(count))
	for i, h := range r.Headers {
		dst = appendField(appendField(dst, h.Key, false), h.Value, h.Value == "" && r.NullHeaders.Has(i))
	}
	if topic != "" {
		dst = appendField(appendField(dst, TopicHeader, false), topic, false)
	}
	return dst
}

func appendField[T string | []byte](dst []byte, field T, null bool) []byte {
	if null {
		return binary.AppendVarint(dst, -1)
	}
	return append(binary.AppendVarint(dst, int64(len(field))), field...)
}

// fieldSize also serves for a null field, which is as long as an empty one.
func fieldSize(n int) int { return varintSize(int64(n)) + n }

func varintSize(n int64) int { return (bits.Len64(uint64(n<<1^n>>63)|1) + 6) / 7 }
