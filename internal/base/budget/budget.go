// Package budget bounds the memory that all clients make the broker hold.
//
// Each buffer has an [Account] with the broker's one [Pool], and is charged before it is
// filled. What a call builds is charged to the [Request] in its context. The accounts of a
// connection share a [Holder], which knows whether its client has stalled. They all close with
// it, so no charge outlasts its connection.
//
// How far the pool may fill depends on what the memory is for:
//
//	0 ──────────── 1/4 ──────────── 1/2 ──────────── 3/4 ──────── 15/16 ──── 1
//	buffers kept     what can be      the same, up to    what a call     the same,
//	for later        done without     an equal share     must have       if small
//	Pool.Ample       Account.Cover                       Account.Await
//
// So under pressure answers get shorter first, and one message at a time still gets through.
// A call that must have memory waits for a few seconds at most, and meanwhile the largest
// holders that have stalled are cut off. Those who wait hold little between them, so they
// cannot block each other.
//
// An account's first [Free] bytes are not counted: the limit on connections bounds those.
package budget

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/fanlog/fanlog/api"
)

const (
	// Free is what an account may hold without asking, and the step in which it asks.
	Free = 16 << 10
	// Small is the most that an account can hold and be served ahead of larger ones.
	Small = 256 << 10
)

// ErrExhausted is what a client is told when its account cannot grow.
var ErrExhausted = api.ErrUnavailable.Withf("the broker's buffers are at the limit buffered_bytes: try again, send or ask for less at once, or raise the limit")

// Pool is the memory that accounts share. A nil pool has no limit.
type Pool struct {
	limit int64
	used  atomic.Int64 // changed under mu

	mu        sync.Mutex
	accounts  []*Account // those that hold any of it
	waiters   []*waiter  // oldest first
	evictedAt time.Time  // when stalled holders were last looked for
	usage     Usage
}

// Usage is a reading of a pool.
type Usage struct {
	// Used is what the accounts hold, and Peak the most that they have held.
	Limit, Used, Peak int64
	// Waiting counts the calls that wait for memory now.
	Waiting int
	// Refused counts the calls that got none in time, and Evicted the stalled holders that lost theirs.
	Refused, Evicted int64
}

// NewPool returns a pool of so many bytes.
func NewPool(limit int64) *Pool { return &Pool{limit: limit} }

// Used returns how much the accounts hold.
func (p *Pool) Used() int64 { return p.used.Load() }

// Usage reads the pool.
func (p *Pool) Usage() Usage {
	p.mu.Lock()
	defer p.mu.Unlock()
	u := p.usage
	u.Limit, u.Used, u.Waiting = p.limit, p.Used(), len(p.waiters)
	return u
}

// Ample reports whether buffers may be kept, or made larger than they need be, to save time.
func (p *Pool) Ample() bool { return p == nil || p.Used() < p.limit/4 }

// Account is one buffer's part of a pool. It is safe for concurrent use, and
// takes the pool's lock only when it passes a step.
type Account struct {
	Pool *Pool
	// Holder, unless nil, is who loses the memory by stalling.
	Holder *Holder

	granted atomic.Int64 // beyond Free; changed under the pool's lock
	// These are under the pool's lock.
	place  int // among its accounts, while any is granted
	closed bool
}

func (a *Account) covers(bytes int64) bool { return a.Pool == nil || bytes <= Free+a.granted.Load() }

// isClosed needs the pool's lock.
func (a *Account) isClosed() bool { return a.closed || (a.Holder != nil && a.Holder.closed) }

// Cover makes the account large enough for a buffer of so many bytes, and reports
// whether it could. It never waits, and is for memory that the caller can do without.
func (a *Account) Cover(bytes int64) bool {
	if a.covers(bytes) {
		return true
	}
	p, wanted := a.Pool, steps(bytes)
	p.mu.Lock()
	defer p.mu.Unlock()
	if wanted <= a.granted.Load() {
		return true
	}
	used, half := p.Used()-a.granted.Load()+wanted, p.limit/2
	share := max(half/int64(len(p.accounts)+1-int(min(a.granted.Load(), 1))), Small)
	if a.isClosed() || used > p.limit/4*3 || (wanted > share && (used > half || len(p.waiters) > 0)) {
		return false
	}
	p.set(a, wanted)
	return true
}

// Hold charges for a buffer that is filled already, such as an answer that another account
// paid for while it was built. It reports false, and the buffer must then be dropped with its
// client, if that would take the pool far past its limit.
func (a *Account) Hold(bytes int64) bool {
	if a.covers(bytes) {
		return true
	}
	p, wanted := a.Pool, steps(bytes)
	p.mu.Lock()
	defer p.mu.Unlock()
	more := wanted - a.granted.Load()
	if more <= 0 {
		return true
	}
	if p.Used()+more > p.limit {
		p.evict(p.Used() + more - p.limit)
	}
	if a.isClosed() || (p.Used()+more > p.overdraft() && wanted > Small) {
		p.usage.Refused++
		return false
	}
	p.set(a, wanted)
	return true
}

// overdraft is the most that one call may take, or all of them while an answer changes accounts.
func (p *Pool) overdraft() int64 { return p.limit / 2 * 3 }

// Shrink gives back what a buffer of so many bytes does not need. It keeps a
// step in hand, unless the buffer needs none.
func (a *Account) Shrink(bytes int64) {
	if granted, needed := a.granted.Load(), steps(bytes); granted > needed+Free || (granted > 0 && needed == 0) {
		a.Pool.mu.Lock()
		defer a.Pool.mu.Unlock()
		a.Pool.release(a, needed)
	}
}

// Close gives back all, for good.
func (a *Account) Close() {
	if p := a.Pool; p != nil {
		p.mu.Lock()
		defer p.mu.Unlock()
		a.closed = true
		p.release(a, 0)
	}
}

// steps returns the whole steps that so many bytes need beyond the free ones.
func steps(bytes int64) int64 { return max(bytes-1, 0) / Free * Free }

func (p *Pool) release(a *Account, kept int64) {
	if kept < a.granted.Load() {
		p.set(a, kept)
		p.serveWaiters()
	}
}

func (p *Pool) set(a *Account, granted int64) {
	old := a.granted.Swap(granted)
	p.usage.Peak = max(p.usage.Peak, p.used.Add(granted-old))
	if a.Holder != nil {
		a.Holder.note(a, old, granted)
	}
	switch last := len(p.accounts) - 1; {
	case old == 0 && granted > 0:
		a.place, p.accounts = last+1, append(p.accounts, a)
	case old > 0 && granted == 0:
		moved := p.accounts[last]
		p.accounts[a.place], moved.place = moved, a.place
		p.accounts[last], p.accounts = nil, p.accounts[:last]
	}
}
