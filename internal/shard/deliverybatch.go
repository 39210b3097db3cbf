package shard

import (
	"slices"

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

	block  *record.Block
	index  int // of the first, in block
	source record.Source
}

// KeyValue returns those of the message at that place.
func (p *DeliveryBatch) KeyValue(place int) (key, value []byte) {
	return p.block.KeyValue(p.index + place)
}

// AppendReceipts appends those of all the messages.
func (p *DeliveryBatch) AppendReceipts(receipts []api.Receipt) []api.Receipt {
	receipts = slices.Grow(receipts, p.Count)
	for place := range p.Count {
		receipts = append(receipts, p.First.Receipt)
		queue.SkipReceipts(&receipts[len(receipts)-1], place)
	}
	return receipts
}

// Unpack overwrites d with the message at that place.
func (p *DeliveryBatch) Unpack(place int, d *api.Delivery) {
	*d = p.First
	if place > 0 {
		p.block.Export(p.index+place, p.source, &d.Record)
		queue.SkipReceipts(&d.Receipt, place)
	}
}
