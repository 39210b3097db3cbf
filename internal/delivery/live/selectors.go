package live

import (
	"sync"

	"github.com/fanlog/fanlog/internal/base/budget"
)

// selectorCharge pays for the selectors of one buffer's subscriptions.
type selectorCharge struct {
	mu      sync.Mutex
	bytes   int64
	account budget.Account
}

// add reports false if there is no memory for so many more bytes. No client can be made to
// give them back, so they never get the part of the pool that is kept for calls.
func (c *selectorCharge) add(pool *budget.Pool, bytes int64) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.account.Pool == nil {
		c.account.Pool = pool
	}
	if !c.account.Cover(c.bytes + bytes) {
		return false
	}
	c.bytes += bytes
	return true
}

func (c *selectorCharge) remove(bytes int64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.bytes -= bytes
	c.account.Shrink(c.bytes)
}
