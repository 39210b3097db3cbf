package budget

import (
	"cmp"
	"io"
	"slices"
	"sync/atomic"
	"time"

	"github.com/fanlog/fanlog/api"
)

const (
	// A client has stalled if it has kept the broker waiting for stallTime over stallBytes.
	stallTime  = time.Second
	stallBytes = 256 << 10
	// evictionPause is the least time between two looks for stalled holders.
	evictionPause = 100 * time.Millisecond
)

// ErrEvicted is why a holder's connection ends.
var ErrEvicted = api.ErrUnavailable.Withf("the client stalled while the broker's buffers were at the limit buffered_bytes: read answers and send requests without pausing, or raise the limit")

// Holder is a client, or a subscription, for whose sake accounts hold memory. If it
// stalls while others wait for memory, it is evicted.
type Holder struct {
	// Evict must see to it that the holder's accounts soon shrink, as closing its connection does.
	// It runs on a goroutine of its own, perhaps after the holder has finished.
	Evict func()

	// These are when it began to hold up a write, a read or anything else, by the clock of now; zero if it does not.
	writing, reading, taking atomic.Int64
	// The reader owns these: how long it has waited for how many bytes.
	waited   time.Duration
	received int

	// These are under the pool's lock.
	accounts  map[*Account]struct{} // those that hold any
	held      int64
	evictedAt time.Time
	closed    bool
}

// CloseHolder closes all the accounts of h, and those that it gets later.
func (p *Pool) CloseHolder(h *Holder) {
	if p == nil {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	h.closed = true
	if h.held == 0 {
		return
	}
	for a := range h.accounts {
		p.set(a, 0)
	}
	p.serveWaiters()
}

// note follows a change of what one of its accounts is granted.
func (h *Holder) note(a *Account, old, granted int64) {
	h.held += granted - old
	switch {
	case granted == 0:
		delete(h.accounts, a)
	case h.accounts == nil:
		h.accounts = map[*Account]struct{}{a: {}}
	case old == 0:
		h.accounts[a] = struct{}{}
	}
}

// epoch is far enough back that now is positive, in a test's bubble too.
var epoch = time.Now().Add(-100 * 365 * 24 * time.Hour)

func now() int64 { return int64(time.Since(epoch)) }

// Stall notes that, from now on, the holder's memory waits for it to take something.
func (h *Holder) Stall() { h.taking.Store(now()) }

// Resume undoes Stall.
func (h *Holder) Resume() { h.taking.Store(0) }

// Write writes to the client, which stalls by not reading. One goroutine may call it at a time.
func (h *Holder) Write(to io.Writer, data []byte) (written int, err error) {
	defer h.writing.Store(0)
	for written < len(data) && err == nil {
		h.writing.Store(now())
		var n int
		n, err = to.Write(data[written:min(written+stallBytes, len(data))])
		written += n
	}
	return written, err
}

// Read reads more of a request that has begun. The client stalls by sending it slowly.
// One goroutine may call it at a time.
func (h *Holder) Read(from io.Reader, p []byte) (int, error) {
	since := now() - int64(h.waited)
	h.reading.Store(since)
	n, err := from.Read(p)
	h.reading.Store(0)
	h.waited, h.received = time.Duration(now()-since), h.received+n
	if h.received >= stallBytes {
		h.NextRequest()
	}
	return n, err
}

// NextRequest forgets how slowly the last request came. It is for the goroutine that reads.
func (h *Holder) NextRequest() { h.waited, h.received = 0, 0 }

func (h *Holder) stalled(at int64) bool {
	since := func(start int64) bool { return start != 0 && at-start >= int64(stallTime) }
	return since(h.writing.Load()) || since(h.reading.Load()) || since(h.taking.Load())
}

// evict picks stalled holders, the largest first, until they make up so many bytes.
func (p *Pool) evict(bytes int64) {
	at := time.Now()
	if at.Sub(p.evictedAt) < evictionPause {
		return
	}
	p.evictedAt = at
	var stalled []*Holder
	seen, clock := map[*Holder]bool{}, now()
	for _, a := range p.accounts {
		switch h := a.Holder; {
		case h == nil || h.Evict == nil:
		case at.Sub(h.evictedAt) < stallTime:
			bytes -= a.granted.Load() // it is on its way back
		case h.stalled(clock) && !seen[h]:
			seen[h], stalled = true, append(stalled, h)
		}
	}
	// A client that is merely slow holds little, and is spared unless its kind add up.
	var ofSmall int64
	isSmall := func(h *Holder) bool { return h.held <= Small }
	for _, h := range stalled {
		if isSmall(h) {
			ofSmall += h.held
		}
	}
	if ofSmall < p.limit/8 {
		stalled = slices.DeleteFunc(stalled, isSmall)
	}
	slices.SortFunc(stalled, func(a, b *Holder) int { return cmp.Compare(b.held, a.held) })
	for _, h := range stalled {
		if bytes <= 0 {
			return
		}
		bytes, h.evictedAt = bytes-h.held, at
		p.usage.Evicted++
		go h.Evict()
	}
}
