package amqp

import (
	"bytes"
	"encoding/json"
	"errors"
	"time"

	"github.com/fanlog/fanlog/internal/broker"
	"github.com/fanlog/fanlog/internal/broker/auth"
	"github.com/fanlog/fanlog/internal/door/handover"
	"github.com/fanlog/fanlog/internal/rules/access"
)

// A client of another shard's namespace is handed over once its connection.open has been read.
// That shard's door answers it.

// errHandedOver ends this door's part in a connection.
var errHandedOver = errors.New("the client is served by another shard")

// handedTerms are those that the origin does not have, as they travel between nodes.
type handedTerms struct {
	User, Name, Vhost         string
	FrameMax, ChannelMax      int
	Heartbeat                 time.Duration
	HearsCancel, HearsBlocked bool
	IsLink                    bool `json:",omitempty"`
}

// deal returns errHandedOver if the client is to go on to a shard. Those of a wide namespace get
// clients in turn, and one that cannot be reached is passed over.
func (c *conn) deal(who *auth.Identity) (err error) {
	b, turn := c.server.broker, c.server.turnOf(c.namespace())
	for step := range max(len(b.Placement().ShardsOf(c.namespace())), 1) {
		to, _ := b.Enter(c.namespace(), turn+uint64(step))
		err = c.depart(who, to)
		if errors.Is(err, errHandedOver) {
			break
		}
	}
	return err
}

func (c *conn) depart(who *auth.Identity, to broker.ShardID) (err error) {
	o := handover.OriginOf(c.socket, c.certificate, c.secure)
	o.Login, o.Namespace = who.Vouch(), c.namespace()
	o.Handshake, err = json.Marshal(handedTerms{c.user, c.name, c.vhost, c.frameMax, c.channelMax, c.heartbeat, c.hearsCancel, c.hearsBlocked, c.isLink})
	if err == nil {
		c.departure, err = handover.Depart(c.server.Serving, c.server.router, to, "amqp", o)
	}
	if err != nil {
		return exceptionOf(connectionForced.with("%v", err), connectionOpen)
	}
	return errHandedOver
}

// passOn frees what the handshake has taken, and returns the rest of the connection's service.
// Spare keeps the end of the context from interrupting the socket, and reports whether it was in time.
func (c *conn) passOn(spare func() bool) func() {
	departure, socket, unread := c.departure, c.socket, bytes.Clone(c.in.buf[c.in.start:])
	c.unlock()
	c.out.Close()
	defer c.end(nil)
	if !spare() {
		return departure.Abandon
	}
	_ = socket.SetReadDeadline(time.Time{}) // fails only once closed
	return func() { departure.Go(socket, unread) }
}

// arrive finishes the handshake that another door has begun.
func (c *conn) arrive(from access.Origin) error {
	var t handedTerms
	if err := json.Unmarshal(from.Handshake, &t); err != nil {
		return err
	}
	c.user, c.name, c.vhost, c.hearsCancel, c.hearsBlocked = t.User, t.Name, t.Vhost, t.HearsCancel, t.HearsBlocked
	c.frameMax, c.channelMax, c.heartbeat, c.isLink = t.FrameMax, t.ChannelMax, t.Heartbeat, t.IsLink
	return c.enter(c.server.broker.Auth().Redeem(from.Login))
}
