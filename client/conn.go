package client

import (
	"context"
	"fmt"
	"math"
	"net"
	"slices"
	"sync/atomic"
	"time"

	"github.com/fanlog/fanlog/internal/protocol/wire"
)

const (
	// connectTime bounds one attempt to connect and shake hands.
	connectTime = 5 * time.Second
	// closeTimeout is how long the broker has to answer a connection that is
	// being given up, so that the caller need not be told "outcome unknown".
	closeTimeout = 500 * time.Millisecond
	maxReply     = math.MaxInt32 / 2
)

// conn is a connection whose handshake is done.
type conn struct {
	node      *node
	transport net.Conn
	socket    net.Conn // the transport, or TLS on top of it
	in        *wire.Reader
	setUp     time.Duration // how long it took to connect and shake hands
	dropped   atomic.Bool

	// What HELLO has told: the broker has the newest packing, it has FL.SHARD, and it has shards.
	packs, knowsShards, sharded bool
}

var pingRequest = command("PING").encode()

// exchange sends one command and reads its reply. The error is the connection's.
func (c *conn) exchange(request []byte) (wire.Reply, error) { return c.exchangeIn(nil, request) }

// exchangeIn is exchange with the reply in room, unless that is nil.
func (c *conn) exchangeIn(room *[]byte, request []byte) (wire.Reply, error) {
	if _, err := c.socket.Write(request); err != nil {
		return wire.Reply{}, c.explain(err)
	}
	if room == nil {
		return c.read()
	}
	reply, err := c.in.ReadReplyIn(room)
	return reply, c.explain(err)
}

func (c *conn) read() (wire.Reply, error) {
	reply, err := c.in.ReadReply()
	return reply, c.explain(err)
}

// exchangeWithin is an exchange that fails when ctx ends or connectTime is up. Several small
// requests share a round trip, and the reply is that to the last.
func (c *conn) exchangeWithin(ctx context.Context, requests ...[]byte) (wire.Reply, error) {
	if len(requests) == 0 {
		return wire.Reply{}, nil
	}
	ctx, cancel := context.WithTimeout(ctx, connectTime)
	defer cancel()
	stop := context.AfterFunc(ctx, c.close)
	reply, err := c.exchange(slices.Concat(requests...))
	for left := len(requests) - 1; left > 0 && err == nil; left-- {
		reply, err = c.read()
	}
	if !stop() {
		return wire.Reply{}, errNoAnswer
	}
	return reply, err
}

// closeWrite tells the broker that no more commands will come, which also ends one
// that waits. Replies can be read for a little longer.
func (c *conn) closeWrite() {
	socket, ok := c.socket.(interface{ CloseWrite() error })
	if !ok || c.socket.SetDeadline(time.Now().Add(closeTimeout)) != nil || socket.CloseWrite() != nil {
		c.close()
	}
}

func (c *conn) close() {
	c.node.forget(c)
	c.socket.Close()
}

// drop closes without a goodbye, which TLS might wait to send.
func (c *conn) drop() {
	c.dropped.Store(true)
	c.transport.Close()
}

// explain puts the true cause in place of the error of a connection that was dropped.
func (c *conn) explain(err error) error {
	if err != nil && c.dropped.Load() {
		return fmt.Errorf("%s has gone silent", nameOf(c.node.hostPort, ""))
	}
	return err
}
