package live

import (
	"context"
	"sync"
	"sync/atomic"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/base/budget"
)

const (
	// maxQuickSteps is the most that matching may take for each record of [Hub.TryDeliver].
	maxQuickSteps = 256
	// maxBacklogBytes is the backlog at which a namespace's publishers wait.
	maxBacklogBytes = 16 << 20
)

// backlogs holds the deliveries that are left for later, by namespace.
type backlogs struct {
	count atomic.Int64 // len(of), for the usual case of none
	mu    sync.Mutex
	of    map[string]*backlog
}

// backlog exists for as long as its goroutine runs.
type backlog struct {
	waiting []delivery
	bound   int64          // maxBacklogBytes, or less once the broker has been short of memory
	bytes   int64          // of those and of the one in hand
	account budget.Account // for those bytes
	room    chan struct{}  // closed when bytes falls below the bound; nil if nobody waits
}

type delivery struct {
	bytes int64
	run   func()
}

// TryDeliver is [Hub.Deliver] for a caller that others wait for. It does nothing, and returns false,
// if that would wait, overtake the backlog, or could take more than a fixed time for each record.
func (h *Hub) TryDeliver(namespace string, records []api.Record, priorities []uint8, counts []int) bool {
	a := h.subscribers(namespace)
	if a == nil || len(records) == 0 {
		return true
	}
	if h.backlogs.has(namespace) || !a.mu.TryRLock() {
		return false
	}
	defer a.mu.RUnlock()
	var steps int64
	for i := range records {
		steps += a.weight.Steps(&records[i])
	}
	if steps > maxQuickSteps*int64(len(records)) {
		return false
	}
	h.deliver(a, records, priorities, counts)
	return true
}

// DeliverLater is [Hub.Deliver] on a goroutine of the namespace's own, in the order of the calls.
// It returns at once, and keeps what it is given until it calls done.
func (h *Hub) DeliverLater(namespace string, records []api.Record, priorities []uint8, counts []int, done func()) {
	var bytes int64
	for i := range records {
		bytes += costOf(&records[i])
	}
	h.RunLater(namespace, 0, bytes, func() {
		h.Deliver(namespace, records, priorities, counts)
		done()
	})
}

// RunLater is [Hub.DeliverLater] for records that are too many even to list now. In their turn it calls
// deliver, which lists them and calls [Hub.Deliver]. Until that returns, it charges for so many records and bytes.
func (h *Hub) RunLater(namespace string, records int, bytes int64, deliver func()) {
	d := delivery{int64(records)*recordOverhead + bytes, deliver}
	all := &h.backlogs
	all.mu.Lock()
	defer all.mu.Unlock()
	b := all.of[namespace]
	if b == nil {
		if all.of == nil {
			all.of = map[string]*backlog{}
		}
		b = &backlog{bound: maxBacklogBytes, account: budget.Account{Pool: h.Pool}}
		all.of[namespace] = b
		all.count.Add(1)
		go h.drain(namespace, b)
	}
	b.waiting, b.bytes = append(b.waiting, d), b.bytes+d.bytes
	// The records are committed, so they are kept either way, and it is the next publishers who wait.
	if !b.account.Cover(b.bytes) {
		b.account.Hold(b.bytes)
		b.bound = min(b.bound, b.bytes)
	}
}

// AwaitRoom waits while the namespace's backlog is full. Whoever may add to it calls this first.
func (h *Hub) AwaitRoom(ctx context.Context, namespace string) error {
	for room := h.backlogs.full(namespace); room != nil; room = h.backlogs.full(namespace) {
		select {
		case <-room:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}

func (h *Hub) drain(namespace string, b *backlog) {
	for d, ok := h.backlogs.next(namespace, b, 0); ok; d, ok = h.backlogs.next(namespace, b, d.bytes) {
		d.run()
	}
}

// next gives back the bytes that have been delivered, and takes the oldest delivery or ends the backlog.
func (all *backlogs) next(namespace string, b *backlog, delivered int64) (d delivery, ok bool) {
	all.mu.Lock()
	defer all.mu.Unlock()
	b.bytes -= delivered
	b.account.Shrink(b.bytes)
	if b.room != nil && b.bytes < b.bound {
		close(b.room)
		b.room = nil
	}
	if len(b.waiting) == 0 {
		delete(all.of, namespace)
		all.count.Add(-1)
		return d, false
	}
	d, b.waiting[0] = b.waiting[0], delivery{}
	b.waiting = b.waiting[1:]
	return d, true
}

func (all *backlogs) has(namespace string) bool {
	if all.count.Load() == 0 {
		return false
	}
	all.mu.Lock()
	defer all.mu.Unlock()
	return all.of[namespace] != nil
}

// full returns what to wait for, or nil if there is room.
func (all *backlogs) full(namespace string) <-chan struct{} {
	if all.count.Load() == 0 {
		return nil
	}
	all.mu.Lock()
	defer all.mu.Unlock()
	b := all.of[namespace]
	if b == nil || b.bytes < b.bound {
		return nil
	}
	if b.room == nil {
		b.room = make(chan struct{})
	}
	return b.room
}
