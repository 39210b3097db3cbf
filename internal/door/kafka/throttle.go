package kafka

import (
	"math"
	"time"

	"github.com/fanlog/fanlog/internal/base/backoff"
)

// awaitRate holds back a Produce until those before it are paid for, which a client that heeds
// the throttle time has waited for by itself.
func (c *conn) awaitRate() {
	if wait := c.debt(); wait > 0 {
		backoff.Sleep(c.ctx, wait)
	}
}

// throttleMillis is how long the client should wait before its next Produce.
func (c *conn) throttleMillis() int32 {
	return int32(min(c.debt()/time.Millisecond, math.MaxInt32))
}

// debt is how long the client must wait, by the slowest of the slices that it uses here.
func (c *conn) debt() (longest time.Duration) {
	if c.wide == nil {
		return c.broker().Pace(0)
	}
	for _, s := range c.wide.local {
		longest = max(longest, s.session.Namespace(c.namespace).Pace(0))
	}
	return longest
}
