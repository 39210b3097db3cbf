package kafka

import (
	"encoding/binary"
	"hash/crc32"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// emptyBatchVersion is the first of Fetch whose clients can read an empty batch. One
// that is older, such as kafka-python 2.0, fails on it, and so waits for the next record.
const emptyBatchVersion = 5

// emptyBatch has no record, and moves a consumer past an offset. That is how Kafka
// leads its clients over the offsets that compaction has emptied, and how this door
// leads them over those that a repair has skipped.
func emptyBatch(offset int64) []byte {
	const lengthEnd, checksumAt, checksumEnd = 12, 17, 21
	header := kmsg.RecordBatch{FirstOffset: offset, Magic: 2, FirstTimestamp: -1, MaxTimestamp: -1, ProducerID: -1, ProducerEpoch: -1, FirstSequence: -1}
	header.Length = int32(len(header.AppendTo(nil)) - lengthEnd)
	encoded := header.AppendTo(nil)
	binary.BigEndian.PutUint32(encoded[checksumAt:], crc32.Checksum(encoded[checksumEnd:], crc32.MakeTable(crc32.Castagnoli)))
	return encoded
}
