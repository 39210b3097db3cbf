package mqtt

import (
	"time"

	"github.com/fanlog/fanlog/internal/door/mqtt/packet"
)

// paceStep is how often a connection that is held back looks whether it has been told to end.
const paceStep = 250 * time.Millisecond

// pace holds back the next message, and with it the reading of the socket, while the client is too fast.
//
// A PINGREQ may then wait behind any number of messages, and a client hangs up if it gets no
// answer. So it is sent PINGRESPs that it may not have asked for.
func (c *conn) pace() error {
	wait := c.client.Pace(1)
	if wait == 0 {
		return nil
	}
	until := time.Now().Add(wait)
	if err := c.commit(); err != nil {
		return err
	}
	for ; wait > 0; wait = time.Until(until) {
		if why := c.ending.Load(); why != nil {
			return *why
		}
		if c.keepAlive > 0 && time.Since(c.reassured) >= min(c.keepAlive/6, time.Second) {
			c.reassured = time.Now()
			c.reply(packet.AppendPingresp)
		}
		c.post()
		time.Sleep(min(wait, paceStep))
	}
	return nil
}
