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
}

// start makes the clock go on from the time of the last entry.
func (c *clock) start(last record.Time) { c.anchor, c.anchorAt = last, time.Now() }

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
	if slow := c.anchor.Add(elapsed - elapsed/16); slow > wall {
		return slow, record.Between(wall, slow)
	}
	c.anchor, c.anchorAt = wall, at
	return wall, 0
}
