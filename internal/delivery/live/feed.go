package live

import (
	"encoding/binary"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/rules/route"
)

// A subscriber can also hear what is published through a hub in another process:
//
//	Hub ─▶ Feed ══ batches ══▶ Interests ─▶ Buffer
//	        ▲                      │
//	        ╚══════ changes ═════ Link
//
// The feed has one subscription for each distinct selector, however many share it. It carries a record
// once, tagged with the interests that it has matched, so the far end matches nothing again.

const (
	// feedBytes bounds what waits in a feed.
	feedBytes = 64 << 20
	// These bound a batch, beyond its last step.
	batchRecords = 4096
	batchBytes   = 512 << 10
)

var errFeedEvicted = api.ErrUnavailable.Withf("the broker has given up waiting messages for lack of memory")

// Feed collects what the subscribers of another process want from one namespace. It is safe for concurrent use.
type Feed struct {
	hub       *Hub
	namespace string
	buffer    *Buffer

	changing sync.Mutex
	taps     map[InterestID]*tap // nil once it is closed

	mu   sync.Mutex
	lost map[InterestID]int64
}

// tap is the subscription of a feed for one interest.
type tap struct {
	feed        *Feed
	id          InterestID
	subscribers atomic.Int64
	cancel      func()
}

// Batch is the next part of a feed.
type Batch struct {
	// Lost counts the records that the feed has had no room for. Any of them may have come before Records.
	Lost    []Loss
	Records []Tagged
}

// Loss is that of one interest.
type Loss struct {
	ID    InterestID
	Count int64
}

// NewFeed returns one that must be closed.
func (h *Hub) NewFeed(namespace string) *Feed {
	f := &Feed{hub: h, namespace: namespace, buffer: NewBuffer(feedBytes, nil), taps: map[InterestID]*tap{}, lost: map[InterestID]int64{}}
	f.buffer.chargeTo(h.Pool, &h.dropped)
	f.buffer.FailAtDrop(errFeedEvicted)
	return f
}

// Set has an interest count as so many subscribers, and with none ends it. Only a new one needs its selector.
func (f *Feed) Set(id InterestID, s *route.Selector, subscribers int) (err error) {
	f.changing.Lock()
	defer f.changing.Unlock()
	switch t := f.taps[id]; {
	case f.taps == nil:
		return api.ErrClosed
	case t != nil && subscribers > 0:
		t.subscribers.Store(int64(subscribers))
	case t != nil:
		t.cancel()
		delete(f.taps, id)
	case subscribers > 0:
		t = &tap{feed: f, id: id}
		t.subscribers.Store(int64(subscribers))
		t.cancel, err = f.hub.trySubscribe(f.namespace, &subscription{selector: s, buffer: f.buffer, tap: t})
		if err == nil {
			f.taps[id] = t
		}
	}
	return err
}

// Send adds a record that has not come through the hub, and keeps it.
func (f *Feed) Send(id InterestID, r *api.Record) {
	f.offer(string(id.appendTo(nil)), costOf(r), func() *api.Record { return r })
}

// offer makes the record only if there is room for it.
func (f *Feed) offer(ids string, cost int64, record func() *api.Record) {
	cost += int64(len(ids))
	if f.buffer.reserve(cost) {
		f.buffer.put([]entry{{record(), &ids, cost}})
		return
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	for id := range eachID(ids) {
		f.lost[id]++
	}
}

// Ready is [Buffer.Ready].
func (f *Feed) Ready() <-chan struct{} { return f.buffer.Ready() }

// Take returns what waits, without blocking. It is for one goroutine at a time. After an error the feed has a gap.
func (f *Feed) Take() (batch Batch, _ error) {
	if f.buffer.Dropped() > 0 {
		return batch, errFeedEvicted
	}
	f.buffer.take(batchRecords, batchBytes, func(entries []entry) {
		batch.Records = slices.Grow(batch.Records, len(entries))
		for _, e := range entries {
			batch.Records = append(batch.Records, Tagged{e.record, *e.tag})
		}
	})
	f.mu.Lock()
	defer f.mu.Unlock()
	for id, count := range f.lost {
		batch.Lost = append(batch.Lost, Loss{id, count})
	}
	clear(f.lost)
	if len(batch.Records) > 0 {
		return batch, nil
	}
	return batch, f.buffer.Err()
}

// Close is safe twice.
func (f *Feed) Close() {
	f.changing.Lock()
	defer f.changing.Unlock()
	for _, t := range f.taps {
		t.cancel()
	}
	f.taps = nil
	_ = f.buffer.Close() // it cannot fail
}

// InterestID names what some subscribers want. A feed's tag is a row of them, as varints.
type InterestID uint64

func (id InterestID) appendTo(ids []byte) []byte { return binary.AppendUvarint(ids, uint64(id)) }

func eachID(ids string) func(yield func(InterestID) bool) {
	return func(yield func(InterestID) bool) {
		for rest := []byte(ids); ; {
			id, size := binary.Uvarint(rest)
			if size <= 0 || !yield(InterestID(id)) {
				return
			}
			rest = rest[size:]
		}
	}
}
