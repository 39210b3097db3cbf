package live

import (
	"context"
	"math"
	"sync"
	"sync/atomic"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/base/budget"
)

// DefaultBufferBytes is the bound of a buffer that is given none.
const DefaultBufferBytes = 8 << 20

// A drained buffer keeps room for this many entries, and frees a larger queue.
const maxIdleEntries = 4096

// Buffer holds the messages that wait for one subscriber, up to a bound in
// bytes. It is safe for concurrent use.
type Buffer struct {
	limit   int64
	onClose func()
	ready   chan struct{} // sent to and closed under mu

	// used is the cost of the entries, and of those that a writer has reserved
	// room for. Reserving first lets the hub copy only what will be kept, and
	// do so outside the lock.
	used    atomic.Int64
	dropped atomic.Int64
	breaks  atomic.Int64
	ended   atomic.Bool // err != nil
	// account joins its hub's pool, under mu, before the first delivery.
	account   budget.Account
	holder    budget.Holder
	selectors selectorCharge
	// shed is its hub's count of dropped records.
	shed *atomic.Int64

	mu      sync.Mutex
	entries []entry // those from head on are waiting
	head    int
	err     error
	atDrop  error // ends the buffer at a drop, unless it is nil
	atBreak error // the same for a break
	closed  bool
	watched bool // its holder stalls
}

type entry struct {
	record *api.Record
	tag    *string // nil if none
	cost   int64
}

// Tagged is a record with the tag of the subscription that matched it.
type Tagged struct {
	Record *api.Record
	Tag    string
}

var _ api.Subscription = (*Buffer)(nil)

// NewBuffer returns a buffer of limitBytes, or [DefaultBufferBytes] for 0. The
// first Close calls onClose, unless it is nil, with no lock held. Its owner must
// close it, since what it holds stays charged when its subscriptions are cancelled.
func NewBuffer(limitBytes int, onClose func()) *Buffer {
	if limitBytes <= 0 {
		limitBytes = DefaultBufferBytes
	}
	return &Buffer{limit: int64(limitBytes), onClose: onClose, ready: make(chan struct{}, 1)}
}

// Offer keeps each record that fits, and drops and counts the others. It keeps
// the records themselves, not copies. A buffer that has ended takes none.
func (b *Buffer) Offer(records []*api.Record) (taken int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.err != nil {
		return 0
	}
	b.makeRoom(len(records))
	for _, r := range records {
		if cost := costOf(r); b.reserve(cost) {
			b.entries = append(b.entries, entry{record: r, cost: cost})
			taken++
		}
	}
	b.dropped.Add(int64(len(records) - taken))
	b.wake()
	return taken
}

// fits is the rule of overflow. An empty buffer takes a record of any size that the broker
// has memory for, so that none is too large ever to arrive.
//
// The buffers that get a record share one copy. So each pays its part of its first bytes, which
// are all that a reader who keeps up holds, and in full for the rest, which it may be left with.
func (b *Buffer) fits(used, cost int64, sharers int) bool {
	if used == 0 {
		return cost <= budget.Free || b.account.Claim(cost/int64(sharers))
	}
	total := used + cost
	first := min(total, budget.Small)
	return total <= b.limit && (total <= budget.Free || b.account.Cover(total-first+first/int64(sharers)))
}

func (b *Buffer) chargeTo(pool *budget.Pool, shed *atomic.Int64) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.account.Pool == nil && pool != nil {
		b.account.Pool, b.account.Holder, b.holder.Evict, b.shed = pool, &b.holder, b.dropAll, shed
	}
}

// dropAll gives up what waits for a reader that has stalled, while others wait for memory.
func (b *Buffer) dropAll() {
	dropped := int64(b.take(math.MaxInt32, math.MaxInt64, func([]entry) {}))
	b.shed.Add(dropped)
	b.AddDropped(dropped)
}

// watch tells the budget whether records wait for the reader, once they cost anything.
func (b *Buffer) watch() {
	b.watched = b.used.Load() > budget.Free
	if b.watched {
		b.holder.Stall()
	} else {
		b.holder.Resume()
	}
}

// reserve claims room for one record, if it fits.
func (b *Buffer) reserve(cost int64) bool {
	for {
		used := b.used.Load()
		if !b.fits(used, cost, 1) {
			return false
		}
		if b.used.CompareAndSwap(used, used+cost) {
			return true
		}
	}
}

// put adds entries whose room is reserved.
func (b *Buffer) put(entries []entry) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.err == nil {
		b.makeRoom(len(entries))
		b.entries = append(b.entries, entries...)
		if !b.watched {
			b.watch()
		}
		b.wake()
	}
}

// makeRoom reuses the slots before head, if n more entries would otherwise grow
// a queue that is half empty.
func (b *Buffer) makeRoom(n int) {
	if len(b.entries)+n > cap(b.entries) && b.head >= len(b.entries)/2 {
		waiting := copy(b.entries, b.entries[b.head:])
		clear(b.entries[waiting:])
		b.entries, b.head = b.entries[:waiting], 0
	}
}

func (b *Buffer) wake() {
	if b.err == nil && b.head < len(b.entries) {
		select {
		case b.ready <- struct{}{}:
		default:
		}
	}
}

// Ready yields when there may be something to take, again after a Take that
// left some, and always once the buffer has ended. So when Take returns 0, look
// at [Buffer.Err] before waiting again.
func (b *Buffer) Ready() <-chan struct{} { return b.ready }

// Take moves waiting records to into and returns how many, without blocking.
// They are shared with other subscribers and must not be changed. It stops after
// [budget.Small] bytes, since what has been taken is no longer charged for.
func (b *Buffer) Take(into []*api.Record) int {
	return b.take(len(into), budget.Small, func(entries []entry) {
		for i, e := range entries {
			into[i] = e.record
		}
	})
}

// TakeTagged is Take for a buffer given to [Hub.SubscribeTagged].
func (b *Buffer) TakeTagged(into []Tagged) int {
	return b.take(len(into), budget.Small, func(entries []entry) {
		for i, e := range entries {
			into[i] = Tagged{Record: e.record}
			if e.tag != nil {
				into[i].Tag = *e.tag
			}
		}
	})
}

// take shows read the oldest entries, up to most of them or until they cost so much, and removes them.
func (b *Buffer) take(most int, enough int64, read func([]entry)) int {
	b.mu.Lock()
	defer b.mu.Unlock()
	end, cost := b.head, int64(0)
	for ; end < len(b.entries) && end-b.head < most && cost < enough; end++ {
		cost += b.entries[end].cost
	}
	taken := b.entries[b.head:end]
	read(taken)
	b.account.Shrink(b.used.Add(-cost))
	b.watch()
	clear(taken)
	b.head += len(taken)
	if b.head == len(b.entries) {
		b.entries, b.head = b.entries[:0], 0
		if cap(b.entries) > maxIdleEntries {
			b.entries = nil
		}
	}
	b.closeAccountIfSpent()
	b.wake()
	return len(taken)
}

// Next waits for a record.
func (b *Buffer) Next(ctx context.Context) (api.Record, error) {
	var one [1]api.Record
	_, err := b.Receive(ctx, one[:])
	return one[0], err
}

// Receive waits for a record, and fills records with as many as are ready.
// Given no room, it returns at once.
func (b *Buffer) Receive(ctx context.Context, records []api.Record) (int, error) {
	for {
		if err := ctx.Err(); err != nil {
			return 0, err
		}
		n := b.take(len(records), math.MaxInt64, func(entries []entry) {
			for i, e := range entries {
				records[i] = *e.record
			}
		})
		if n > 0 {
			return n, nil
		}
		if err := b.Err(); err != nil || len(records) == 0 {
			return 0, err
		}
		select {
		case <-b.ready:
		case <-ctx.Done():
		}
	}
}

// Len counts the records that are waiting.
func (b *Buffer) Len() int {
	b.mu.Lock()
	defer b.mu.Unlock()
	return len(b.entries) - b.head
}

// Dropped counts the records that did not fit.
func (b *Buffer) Dropped() int64 { return b.dropped.Load() }

// AddDropped counts records that were dropped on their way to the buffer.
func (b *Buffer) AddDropped(n int64) {
	b.dropped.Add(n)
	b.mu.Lock()
	defer b.mu.Unlock()
	if n > 0 && b.atDrop != nil && b.err == nil {
		b.end(b.atDrop)
	}
}

// FailAtDrop has the hub end the buffer when a record does not fit, so that what is read has no gap.
func (b *Buffer) FailAtDrop(err error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.atDrop = err
}

// Breaks counts the calls of AddBreak.
func (b *Buffer) Breaks() int64 { return b.breaks.Load() }

// AddBreak notes that records cannot reach the buffer for a while.
func (b *Buffer) AddBreak() {
	b.breaks.Add(1)
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.atBreak != nil && b.err == nil {
		b.end(b.atBreak)
	}
}

// FailAtBreak has a break end the buffer, for a reader that has no other way to tell of one.
func (b *Buffer) FailAtBreak(err error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.atBreak = err
}

// Err returns why the buffer has ended, once nothing is left to take; nil before.
func (b *Buffer) Err() error {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.head < len(b.entries) {
		return nil
	}
	return b.err
}

// Fail ends the buffer: it takes no more, and readers get err after the records
// that are waiting. The first error stands; nil means [api.ErrClosed].
func (b *Buffer) Fail(err error) {
	if err == nil {
		err = api.ErrClosed
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.err == nil {
		b.end(err)
	}
}

// Close ends the buffer with [api.ErrClosed] and discards what is waiting.
func (b *Buffer) Close() error {
	b.mu.Lock()
	first := !b.closed
	b.closed, b.entries, b.head = true, nil, 0
	b.end(api.ErrClosed)
	b.mu.Unlock()
	if first && b.onClose != nil {
		b.onClose()
	}
	return nil
}

func (b *Buffer) end(err error) {
	b.err = err
	if !b.ended.Swap(true) {
		close(b.ready)
	}
	b.closeAccountIfSpent()
}

// closeAccountIfSpent leaves a buffer that has ended charged for as long as it holds records.
func (b *Buffer) closeAccountIfSpent() {
	if b.err != nil && b.head == len(b.entries) {
		b.account.Close()
	}
}
