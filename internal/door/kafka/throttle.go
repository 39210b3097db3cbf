package kafka

import (
	"math"
	"time"

	"github.com/fanlog/fanlog/internal/base/backoff"
)

// awaitRate holds back a Produce until those before it are paid for, which a client that heeds
// the throttle time has waited for by itself.
func (c *conn) awaitRate() {
	if wait := c.broker().Pace(0); wait > 0 {
		backoff.Sleep(c.ctx, wait)
	}
}

// throttleMillis is how long the client should wait before its next Produce.
func (c *conn) throttleMillis() int32 {
	return int32(min(c.broker().Pace(0)/time.Millisecond, math.MaxInt32))
}
