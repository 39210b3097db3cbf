package resp

import (
	"encoding/json"
	"errors"
	"net"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/broker"
	"github.com/fanlog/fanlog/internal/door/handover"
	"github.com/fanlog/fanlog/internal/protocol/wire"
	"github.com/fanlog/fanlog/internal/rules/access"
)

// maxHandovers bounds how often one connection is handed over, since each door on its way keeps a goroutine for it.
const maxHandovers = 8

var errHandedOver = errors.New("the connection goes to another door")

// settled is what one door tells the next of a client, beside its login.
type settled struct {
	ID      int64  `json:"id"`
	Name    string `json:"name,omitempty"`
	RESP3   bool   `json:"resp3,omitempty"`
	Packing int    `json:"packing,omitempty"`
	// Proxied marks an [upstream]: the client stays with the first door.
	Proxied   bool `json:"proxied,omitempty"`
	Handovers int  `json:"handovers,omitempty"`
}

// origin describes the client to another door.
func (c *conn) origin(proxied bool) access.Origin {
	o := handover.OriginOf(c.socket, c.certificate, c.secure)
	o.Login, o.Namespace = c.session.Identity().Vouch(), c.homeName
	o.Handshake, _ = json.Marshal(settled{c.id, c.name, c.resp3, c.packing, proxied, c.handovers + 1}) // it has only plain values
	return o
}

// resume admits a client that another door has logged in.
func (c *conn) resume(o access.Origin) (err error) {
	b := c.server.broker
	s := settled{ID: c.id}
	if len(o.Handshake) > 0 && json.Unmarshal(o.Handshake, &s) != nil {
		return api.ErrUnavailable.Withf("a node has passed this client on in a way that cannot be read: finish the upgrade")
	}
	c.id, c.name, c.resp3, c.packing, c.proxied, c.handovers = s.ID, s.Name, s.RESP3, s.Packing, s.Proxied, s.Handovers
	who, home := b.Auth().Redeem(o.Login), o.Namespace
	if home == "" {
		home, err = b.Home(c.ctx(), who, "")
	}
	// An upstream takes its seat with its first command, so that a refusal does not last.
	if err == nil && !c.proxied && who.User() != "" {
		err = c.seat.LogIn(b, who)
	}
	if err != nil {
		return err
	}
	c.homeName = home
	c.become(who)
	return nil
}

// handOver ends the connection's time at this door. The other shard's then runs the command, and all that follow.
func (c *conn) handOver(to broker.ShardID, words [][]byte) error {
	switch err := c.mayLeave(to); {
	case err != nil:
		return err
	case c.hasTied || c.hasSubscription() || c.listener != nil:
		return api.ErrInvalid.Withf("a connection that has tied a consumer or has a subscription cannot move to shard %d: send %s on a new one", to, words[0])
	case c.handovers >= maxHandovers:
		return api.ErrInvalid.Withf("this connection has moved between shards %d times, which is the limit: send %s on a new one", maxHandovers, words[0])
	}
	c.flush()
	serve, err := c.server.router.Reach(c.server.Serving, to, "resp", c.origin(false))
	if err != nil {
		return err
	}
	var unread wire.Writer
	unread.Command(words)
	unread.Buf = append(append(unread.Buf, c.in.Buffered()...), c.readAhead...)
	socket := handover.Unread(c.socket, unread.Buf)
	c.next = &nextDoor{serve, socket}
	return errHandedOver
}

// nextDoor is where a connection goes.
type nextDoor struct {
	serve  func(net.Conn)
	socket net.Conn
}
