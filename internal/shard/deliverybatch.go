package shard

import (
	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/machine/queue"
	"github.com/fanlog/fanlog/internal/storage/record"
)

// DeliveryBatch is neighbouring messages of a pull, which are judged and encoded as one
// (BenchmarkPublishPullComplete in package client). Those after the first have
// the next id, offset and receipt, and a key and value of their own. All else
// they have in common with it, and then there are no headers.
type DeliveryBatch struct {
	First api.Delivery
	Count int
	// Starts, unless zero, is the run whose first message this is, and the batch has no other.
	Starts SharedRun

	block    *record.Block
	index    int // of the first, in block
	source   record.Source
	receipts queue.Receipts // End is not set
}

// SharedRun stands for messages that other queues have too. Equal ones are the same messages.
type SharedRun struct {
	queue.Refs
	Count int
}

// minSharedRun is the length from which a run is worth knowing again.
const minSharedRun = 8

// TakeRest is for a receiver that knows the run which the batch starts, and needs no more of it.
func (p *DeliveryBatch) TakeRest() { p.Count = p.Starts.Count }

// KeyValue returns those of the message at that place.
func (p *DeliveryBatch) KeyValue(place int) (key, value []byte) {
	return p.block.KeyValue(p.index + place)
}

// Unpack overwrites d with the message at that place.
func (p *DeliveryBatch) Unpack(place int, d *api.Delivery) {
	*d = p.First
	if place > 0 {
		p.block.Export(p.index+place, p.source, &d.Record)
		queue.SkipReceipts(&d.Receipt, place)
	}
}

// ReceiptList gathers the receipts of batches.
type ReceiptList []queue.Receipts

// Add adds those of all of a batch's messages, and reports whether they follow right after the last.
func (l *ReceiptList) Add(p *DeliveryBatch) (follows bool) {
	r, ranges := p.receipts, len(*l)
	r.End = r.First + queue.DeliverySeq(p.Count)
	*l = r.AppendTo(*l)
	return len(*l) == ranges
}

// Expand returns them one by one.
func (l ReceiptList) Expand() []api.Receipt { return queue.Expand(l) }

// Stored overwrites r with all that is stored of the message at that place.
func (p *DeliveryBatch) Stored(place int, r *record.Record) { p.block.Record(p.index+place, r) }

// Receipt returns that of the message at that place, as a range.
func (p *DeliveryBatch) Receipt(place int) queue.Receipts {
	r := p.receipts
	r.First += queue.DeliverySeq(place)
	r.End = r.First + 1
	return r
}
