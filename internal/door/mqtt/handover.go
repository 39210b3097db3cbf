package mqtt

import (
	"bytes"
	"errors"
	"net/netip"

	"github.com/fanlog/fanlog/internal/broker/auth"
	"github.com/fanlog/fanlog/internal/door/handover"
	"github.com/fanlog/fanlog/internal/door/mqtt/packet"
)

// A client of another shard's namespace is handed over once it has logged in, and before it is
// answered. That shard's door reads the same CONNECT again. In a wide namespace the client id chooses the shard.

// errHandedOver ends this door's part in a connection.
var errHandedOver = errors.New("the client is served by another shard")

// depart returns nil if the client's namespace is here, and errHandedOver if it is to go on.
func (c *conn) depart(id *auth.Identity, from origin) (err error) {
	to, here := c.server.broker.EnterAs(c.namespace, c.clientID)
	if here {
		return nil
	}
	o := handover.OriginOf(c.socket, from.certificate, from.secure)
	o.Remote, _ = netip.ParseAddrPort(from.remote) // a WebSocket's is its request's
	o.Login, o.Namespace = id.Vouch(), c.namespace
	c.departure, err = handover.Depart(c.server.Serving, c.server.Router, to, "mqtt", o)
	if err != nil {
		return packet.ServerUnavailable.Withf("%v", err)
	}
	if !c.ending.CompareAndSwap(nil, &errHandedOver) { // after which nothing sets a deadline
		c.departure.Abandon()
		return *c.ending.Load()
	}
	return errHandedOver
}

// passOn frees what the connection has before its session, and returns the rest of its service.
func (c *conn) passOn() func() {
	departure, socket, unread := c.departure, c.socket, bytes.Clone((*c.in.buf)[:c.in.to])
	c.stopFeeding()
	c.freeMemory()
	return func() { departure.Go(socket, unread) }
}
