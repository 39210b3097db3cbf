package shard

import (
	"sync"
	"time"

	"github.com/fanlog/fanlog/internal/storage/record"
)

// clock is the broker's time: the wall clock's, except that it never goes back.
// When the wall clock does, this one runs a little slow until the two meet, so
// that no timer is stuck meanwhile.
type clock struct {
	wall func() time.Time // nil for the real one

	mu       sync.Mutex
	anchor   record.Time // the last time at which the two agreed
	anchorAt time.Time   // the same moment on the monotonic clock
	last     record.Time // of the last reading
	lastAt   time.Time
	skipped  time.Duration // by all jumps forward
}

// start makes the clock go on from the time of the last entry.
func (c *clock) start(last record.Time) {
	c.anchor, c.anchorAt, c.last = last, time.Now(), 0
}

// catchUp moves the clock on to a time, if that is later.
func (c *clock) catchUp(to record.Time) {
	if to > c.now() {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.start(to)
	}
}

func (c *clock) now() record.Time {
	now, _ := c.read()
	return now
}

// read returns the broker's time, and how far it is ahead of the wall clock.
func (c *clock) read() (now record.Time, ahead time.Duration) {
	c.mu.Lock()
	defer c.mu.Unlock()
	at := time.Now()
	wall := record.TimeOf(at)
	if c.wall != nil {
		wall = record.TimeOf(c.wall())
	}
	elapsed := at.Sub(c.anchorAt)
	now = max(wall, c.anchor.Add(elapsed-elapsed/16))
	if now == wall {
		c.anchor, c.anchorAt = wall, at
	}
	if jump := record.Between(c.last, now) - at.Sub(c.lastAt); c.last != 0 && jump >= minStall {
		c.skipped += jump
	}
	c.last, c.lastAt = now, at
	return now, record.Between(wall, now)
}

// jumps returns how far the clock had skipped forward in all at its last reading, as when
// it is set, or its machine sleeps. No consumer could use that time.
func (c *clock) jumps() time.Duration {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.skipped
}
