package kafka

import (
	"math"

	"github.com/fanlog/fanlog/internal/broker"
	"github.com/fanlog/fanlog/internal/door/kafka/batch"
	"github.com/fanlog/fanlog/internal/storage/record"
)

// emptyBatchVersion is the first of Fetch whose clients can read an empty batch. One
// that is older, such as kafka-python 2.0, fails on it.
const emptyBatchVersion = 5

// passGap leads a consumer over the offsets at the end of a partition that compaction has emptied,
// or a repair has skipped. Its position follows the last offset that a batch claims. The fetch
// still waits for records, so a client that does not move on does not spin.
func (f *fetching) passGap(r *read, p broker.Partition, end int64) {
	switch {
	case f.version < emptyBatchVersion:
		f.stretchEarlierRecord(r, p, end)
	case f.software == "":
		// kafka-go takes an empty batch to end at offset 0, and reads everything again. So a client
		// that does not name itself is told that the partition ends where it is.
		r.inGap = true
	default:
		r.answer.RecordBatches = batch.Empty(end - 1)
	}
}

// stretchEarlierRecord gives an old client a record from before its position, which it skips.
func (f *fetching) stretchEarlierRecord(r *read, p broker.Partition, end int64) {
	if len(r.answer.RecordBatches) > 0 {
		return
	}
	earliest := p.Range().Earliest
	block, _ := p.Block(earliest) // without one, the consumer waits for the next record
	if block == nil {
		return
	}
	first := int64(block.Offset(block.Find(record.Offset(earliest))))
	if first < r.next && end-1-first <= math.MaxInt32 && f.request.Try(replyCopies*block.Footprint()) {
		earlier, _ := batch.Append(nil, block, first, r.topic, 0, true)
		r.answer.RecordBatches = batch.Stretch(earlier, end-1)
	}
}
