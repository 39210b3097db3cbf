package shard

import (
	"sync"
	"time"
)

const (
	// smallEntry is the size below which an entry's writes, syncs and wake-ups cost more than its bytes do.
	smallEntry = 256 << 10
	// crowdMemory is for how many entries a crowd counts, since calls come in bursts.
	crowdMemory = 16
)

// crowding decides whether a leader's entry goes alone: whether the next waits until it is committed.
//
// Entries that overlap keep a few callers from waiting for each other. A crowd fills all flights and has to
// wait anyway, and each entry costs every replica a write and a sync. So while there is a crowd,
// small entries go one at a time, and each takes all that came meanwhile (the rows "wide-…" of bench).
type crowding struct {
	proposals *proposals

	mu sync.Mutex
	// flying counts the calls of the entries that are not committed yet.
	flying int
	// left is how many more entries the last crowd counts for.
	left int
}

// start takes an entry that is about to be proposed. Committed must be called before any of its calls is answered.
func (c *crowding) start(calls, bytes int) (alone bool, committed func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.flying += calls
	alone = c.left > 0 && bytes < smallEntry
	began := time.Now()
	return alone, func() {
		c.land(calls)
		if alone {
			c.proposals.noteSync(calls, time.Since(began))
		}
	}
}

func (c *crowding) land(calls int) {
	waiting := c.proposals.length()
	c.mu.Lock()
	defer c.mu.Unlock()
	c.left = max(c.left-1, 0)
	if c.flying+waiting >= crowd {
		c.left = crowdMemory
	}
	c.flying -= calls
}

func (p *proposals) length() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return len(p.waiting)
}
