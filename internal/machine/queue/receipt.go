package queue

import (
	"cmp"
	"encoding/binary"
	"math"
	"slices"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/storage/codec"
)

// DeliverySeq numbers a queue's deliveries.
type DeliverySeq uint64

// Epoch numbers a broker's starts. A crash can lose a pull, and so hand out its
// delivery numbers again, but never in the same epoch.
type Epoch uint64

// Receipts is a range of receipts. One receipt, in big-endian order:
//
//	queue id (its low 4 bytes) | epoch (8) | deliverySeq (8)
type Receipts struct {
	Queue      uint32
	Epoch      Epoch
	First, End DeliverySeq
}

// Receipt returns the receipt of one delivery.
func Receipt(id ID, epoch Epoch, deliverySeq DeliverySeq) (r api.Receipt) {
	binary.BigEndian.PutUint32(r[:], uint32(id))
	binary.BigEndian.PutUint64(r[4:], uint64(epoch))
	binary.BigEndian.PutUint64(r[12:], uint64(deliverySeq))
	return r
}

// SkipReceipts makes r the receipt of the delivery that is n later.
func SkipReceipts(r *api.Receipt, n int) {
	binary.BigEndian.PutUint64(r[12:], binary.BigEndian.Uint64(r[12:])+uint64(n))
}

// Ranges gathers receipts into sorted ranges, each receipt once.
func Ranges(receipts []api.Receipt) (ranges []Receipts) {
	for i := range receipts {
		r := &receipts[i]
		// A range cannot hold the very last delivery number. The one before is as made up.
		deliverySeq := DeliverySeq(min(binary.BigEndian.Uint64(r[12:]), math.MaxUint64-1))
		ranges = Receipts{binary.BigEndian.Uint32(r[:]), Epoch(binary.BigEndian.Uint64(r[4:])), deliverySeq, deliverySeq + 1}.AppendTo(ranges)
	}
	slices.SortFunc(ranges, func(a, b Receipts) int {
		return cmp.Or(cmp.Compare(a.Queue, b.Queue), cmp.Compare(a.Epoch, b.Epoch), cmp.Compare(a.First, b.First))
	})
	merged := ranges[:0]
	for _, r := range ranges {
		merged = r.AppendTo(merged)
	}
	return merged
}

// AppendTo appends r to ranges, as part of the last if the two touch.
func (r Receipts) AppendTo(ranges []Receipts) []Receipts {
	if n := len(ranges); n > 0 {
		if last := &ranges[n-1]; last.Queue == r.Queue && last.Epoch == r.Epoch && last.First <= r.First && r.First <= last.End {
			last.End = max(last.End, r.End)
			return ranges
		}
	}
	return append(ranges, r)
}

// Expand is the opposite of [Ranges].
func Expand(ranges []Receipts) []api.Receipt {
	var receipts []api.Receipt
	for _, r := range ranges {
		for t := r.First; t < r.End; t++ {
			receipts = append(receipts, Receipt(ID(r.Queue), r.Epoch, t))
		}
	}
	return receipts
}

// CodeReceipts lists the fields of a range.
func CodeReceipts(c *codec.Coder, r *Receipts) {
	codec.Uint(c, &r.Queue)
	codec.Uint(c, &r.Epoch)
	codec.Uint(c, &r.First)
	codeDelta(c, &r.End, r.First)
}
