package consume

import (
	"context"
	"sync"
	"time"

	"github.com/fanlog/fanlog/api"
)

// prefetchTimeout is how long prefetched messages may wait for handlers that have
// turned slow, before they go back to the queue for other consumers.
const prefetchTimeout = time.Second

// backlog passes loans, in order, from the one goroutine that pulls them to
// those that run the handlers.
type backlog struct {
	roomy chan struct{} // tells the puller to look again

	mu      sync.Mutex
	arrived sync.Cond
	waiting []*loan
	running int
	window  window
	stalled *time.Timer // runs while prefetched loans wait
	spoiled bool        // loans went back during this pull, which may have passed them
	closed  bool
}

func newBacklog(w window) *backlog {
	b := &backlog{window: w, roomy: make(chan struct{}, 1)}
	b.arrived.L = &b.mu
	b.stalled = time.AfterFunc(prefetchTimeout, b.giveBack)
	b.stalled.Stop()
	return b
}

// awaitRoom returns how many messages to pull next, or 0 once ctx has ended.
func (b *backlog) awaitRoom(ctx context.Context) int {
	for ctx.Err() == nil {
		b.mu.Lock()
		b.window.adjust()
		room := b.room()
		b.spoiled = false
		b.mu.Unlock()
		if room > 0 {
			return room
		}
		select {
		case <-b.roomy:
		case <-ctx.Done():
		}
	}
	return 0
}

func (b *backlog) room() int { return b.window.room(len(b.waiting) + b.running) }

func (b *backlog) add(loans []*loan) {
	if len(loans) == 0 {
		return
	}
	bytes := 0
	for _, l := range loans {
		bytes += len(l.Message.Key) + len(l.Message.Value)
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.spoiled {
		release(loans)
		return
	}
	b.window.meanBytes = bytes / len(loans)
	b.waiting = append(b.waiting, loans...)
	if b.window.adaptive && len(b.waiting)+b.running > b.window.concurrency {
		b.stalled.Reset(prefetchTimeout)
	}
	for range min(len(loans), b.window.concurrency-b.running) {
		b.arrived.Signal()
	}
}

// take waits for a loan to run, and returns nil after close.
func (b *backlog) take() *loan {
	b.mu.Lock()
	defer b.mu.Unlock()
	for len(b.waiting) == 0 && !b.closed {
		b.arrived.Wait()
	}
	return b.next()
}

// finish accounts for a handler that has run for so long.
func (b *backlog) finish(spent time.Duration) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.finished(spent)
}

// exchange is finish and, if a loan is waiting, take, for the price of one lock.
func (b *backlog) exchange(spent time.Duration) *loan {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.finished(spent)
	return b.next()
}

func (b *backlog) next() *loan {
	if len(b.waiting) == 0 {
		return nil
	}
	l := b.waiting[0]
	b.waiting[0] = nil
	b.waiting = b.waiting[1:]
	b.running++
	return l
}

func (b *backlog) finished(spent time.Duration) {
	b.running--
	b.window.observe(spent)
	b.wakePuller()
}

func (b *backlog) wakePuller() {
	if b.room() > 0 {
		select {
		case b.roomy <- struct{}{}:
		default:
		}
	}
}

// giveBack releases what is still waiting, and starts the prefetch afresh.
func (b *backlog) giveBack() {
	b.mu.Lock()
	defer b.mu.Unlock()
	if len(b.waiting) > 0 {
		release(b.waiting)
		b.waiting, b.spoiled = nil, true
		b.window = newWindow(b.window.concurrency, 0)
		b.wakePuller()
	}
}

// close releases what has not been started, and lets the handlers' goroutines end.
func (b *backlog) close() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.stalled.Stop()
	release(b.waiting)
	b.waiting, b.closed = nil, true
	b.arrived.Broadcast()
}

const (
	// horizon is how much work a consumer keeps in hand: enough to cover a
	// pull's round trip, and too little for other consumers to miss.
	horizon          = 50 * time.Millisecond
	maxPrefetch      = 4096
	maxPrefetchBytes = 32 << 20
)

// window decides how many messages a consumer may hold.
type window struct {
	concurrency int
	prefetch    int
	adaptive    bool

	// What has been seen since the last adjustment.
	handled int
	busy    time.Duration
	// meanBytes is that of the last pull's messages.
	meanBytes int
}

func newWindow(concurrency, prefetch int) window {
	return window{concurrency: concurrency, prefetch: max(prefetch, 0), adaptive: prefetch == 0}
}

func (w *window) observe(spent time.Duration) {
	w.handled++
	w.busy += spent
}

// adjust follows the handlers' speed: down at once, and up by doubling, so
// that one quick message proves little.
func (w *window) adjust() {
	if !w.adaptive || w.handled == 0 {
		return
	}
	mean := max(w.busy/time.Duration(w.handled), 1)
	wanted := min(int64(horizon)*int64(w.concurrency)/int64(mean), maxPrefetch)
	w.prefetch = min(int(wanted), 2*w.prefetch+1, maxPrefetchBytes/max(w.meanBytes, 1))
	w.handled, w.busy = 0, 0
}

// room is how many messages to pull when so many are held. It is 0 until half
// of the prefetch is used up, which keeps the pulls few and large.
func (w *window) room(held int) int {
	room := w.concurrency + w.prefetch - held
	if room < max(w.prefetch/2, 1) {
		return 0
	}
	return min(room, api.MaxPull)
}
