package amqp

import "github.com/fanlog/fanlog/internal/base/backoff"

// pace holds back the next message, and with it the reading of the socket, while the client is
// too fast. Deliveries and heartbeats go on, and the client's silence counts only during a read.
func (c *conn) pace() error {
	wait := c.guard.Pace(1)
	if wait == 0 {
		return nil
	}
	c.propose()
	c.unlocked(func() { backoff.Sleep(c.ctx, wait) })
	return c.ctx.Err()
}
