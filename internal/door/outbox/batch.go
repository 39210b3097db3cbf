package outbox

import (
	"sync"

	"github.com/fanlog/fanlog/internal/protocol/wire"
)

const (
	// pooledBytes is the largest buffer that is used again.
	pooledBytes = 4 << 20
	// placeBytes is the least that a reserved place weighs.
	placeBytes = 256
)

// Promise is a reply that is not known yet.
type Promise interface {
	// Ready reports whether Keep would return at once.
	Ready() bool
	// Keep waits for the reply and writes it, on the outbox's goroutine.
	Keep(*wire.Writer)
}

// signaller is a promise that can wake the outbox itself.
type signaller interface {
	// Signals reports whether it will signal the condition once it is ready.
	Signals(*sync.Cond) bool
}

// Batch is a run of replies, with places reserved for those not yet known. A door
// that does not speak RESP appends to the writer's Buf.
type Batch struct {
	wire.Writer
	places   []place
	reserved int   // their weight
	charged  int64 // to the outbox's account
}

type place struct {
	at int // in the batch's bytes
	Promise
}

var batches = sync.Pool{New: func() any { return new(Batch) }}

// NewBatch returns an empty batch, to be posted or recycled.
func NewBatch() *Batch { return batches.Get().(*Batch) }

// Recycle ends the use of b.
func (b *Batch) Recycle() {
	if cap(b.Buf) <= pooledBytes {
		clear(b.places)
		b.Buf, b.places, b.reserved, b.charged = b.Buf[:0], b.places[:0], 0, 0
		batches.Put(b)
	}
}

// Weight is about what b holds in memory.
func (b *Batch) Weight() int { return len(b.Buf) + b.reserved }

// Reserve keeps the next place for a promise, which holds about weight bytes.
func (b *Batch) Reserve(p Promise, weight int) {
	b.places = append(b.places, place{len(b.Buf), p})
	b.reserved += placeBytes + weight
}

// signals reports whether nothing of b can be written before its first promise signals the condition.
func (b *Batch) signals(waiter *sync.Cond) bool {
	if len(b.places) == 0 || b.places[0].at > 0 {
		return false
	}
	first, ok := b.places[0].Promise.(signaller)
	return ok && first.Signals(waiter)
}

// absorb moves all of next to the end of b.
func (b *Batch) absorb(next *Batch) {
	for _, p := range next.places {
		p.at += len(b.Buf)
		b.places = append(b.places, p)
	}
	b.Buf, b.RESP3 = append(b.Buf, next.Buf...), next.RESP3
	b.reserved, b.charged = b.reserved+next.reserved, b.charged+next.charged
	next.Recycle()
}
