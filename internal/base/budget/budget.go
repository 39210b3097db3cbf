// Package budget bounds the memory that all clients' buffers take together.
//
// Each buffer has an [Account] with one [Pool]. While the pool is less than half
// used, any account may grow. After that one may grow only to its equal share of
// the other half, so the clients that hoard are refused and the rest go on.
//
// An account's first [Free] bytes are not counted: the limit on connections
// bounds those.
package budget

import (
	"sync"
	"sync/atomic"

	"github.com/fanlog/fanlog/api"
)

// Free is what an account may hold without asking, and the step in which it asks.
const Free = 256 << 10

// ErrExhausted is what a client is told when its account cannot grow.
var ErrExhausted = api.ErrUnavailable.Withf("the broker's buffers are at the limit buffered_bytes: try again, send or ask for less at once, or raise the limit")

// Pool is the memory that accounts share. A nil pool has no limit.
type Pool struct {
	limit int64

	mu       sync.Mutex
	used     int64
	accounts int64 // those that hold any of it
}

// NewPool returns a pool of so many bytes.
func NewPool(limit int64) *Pool { return &Pool{limit: limit} }

// Used returns how much the accounts hold.
func (p *Pool) Used() int64 {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.used
}

// Account is one buffer's part of a pool. It is safe for concurrent use, and
// takes the pool's lock only when it passes a step.
type Account struct {
	Pool    *Pool
	granted atomic.Int64 // beyond Free; changed under the pool's lock
	closed  bool         // under the pool's lock
}

// Cover makes the account large enough for a buffer of so many bytes, and
// reports whether it could.
func (a *Account) Cover(bytes int64) bool {
	return a.Pool == nil || bytes <= Free+a.granted.Load() || a.set(steps(bytes))
}

// Shrink gives back what a buffer of so many bytes does not need. It keeps a
// step in hand, unless the buffer needs none.
func (a *Account) Shrink(bytes int64) {
	if granted, needed := a.granted.Load(), steps(bytes); granted > needed+Free || (granted > 0 && needed == 0) {
		a.set(needed)
	}
}

// Close gives back all, for good.
func (a *Account) Close() {
	if p := a.Pool; p != nil {
		p.mu.Lock()
		a.closed = true
		p.mu.Unlock()
		a.set(0)
	}
}

// steps returns the whole steps that so many bytes need beyond the free ones.
func steps(bytes int64) int64 { return max(bytes-1, 0) / Free * Free }

func (a *Account) set(granted int64) bool {
	p := a.Pool
	p.mu.Lock()
	defer p.mu.Unlock()
	old := a.granted.Load()
	used, accounts := p.used-old+granted, p.accounts-min(old, 1)+min(granted, 1)
	if half := p.limit / 2; granted > old && (a.closed || used > p.limit || (used > half && granted > half/accounts)) {
		return false
	}
	p.used, p.accounts = used, accounts
	a.granted.Store(granted)
	return true
}
