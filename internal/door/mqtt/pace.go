package mqtt

import (
	"time"

	"github.com/fanlog/fanlog/internal/door/mqtt/packet"
)

const (
	// paceStep is how often a connection that is held back looks whether it has been told to end.
	paceStep = 250 * time.Millisecond
	// maxPingWait is half of what the least patient clients give a PINGRESP.
	maxPingWait = 5 * time.Second
)

// pace holds back the next message, and with it the reading of the socket, while the client is too fast.
//
// A PINGREQ may then wait behind any number of messages, and a client hangs up if it gets no
// answer. So it is sent PINGRESPs that it may not have asked for. The first is put off,
// since a write to a client that has closed its socket discards what it has sent.
func (c *conn) pace() error {
	wait := c.client.Pace(1)
	if wait == 0 {
		return nil
	}
	until := time.Now().Add(wait)
	if err := c.commit(); err != nil {
		return err
	}
	interval := min(c.keepAlive/6, maxPingWait)
	if time.Since(c.reassured) > 2*interval { // it has not been held back lately
		c.reassured = time.Now()
	}
	for ; wait > 0; wait = time.Until(until) {
		if why := c.ending.Load(); why != nil {
			return *why
		}
		if c.keepAlive > 0 && time.Since(c.reassured) >= interval {
			c.reassured = time.Now()
			c.reply(packet.AppendPingresp)
		}
		c.post()
		time.Sleep(min(wait, paceStep))
	}
	return nil
}
