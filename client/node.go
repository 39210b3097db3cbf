package client

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"net"
	"sync"
	"time"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/protocol/wire"
)

// node is one of the broker's addresses.
type node struct {
	dialer   *dialer
	hostPort string
	place    int // among the dialer's

	mu           sync.Mutex
	watched      map[*conn]bool
	stopWatchdog context.CancelFunc // set while any are watched
}

// dial makes one attempt.
func (n *node) dial(ctx context.Context) (*conn, error) {
	if err := n.dialer.rebuff.standing(); err != nil {
		return nil, err
	}
	began := time.Now()
	c, err := n.open(ctx)
	if err != nil {
		// As text: a timeout here must not pass for the end of the caller's context.
		return nil, errors.New(err.Error())
	}
	if err := n.dialer.greet(ctx, c); err != nil {
		c.close()
		n.dialer.rebuff.note(err)
		return nil, err
	}
	c.setUp = time.Since(began)
	return c, nil
}

func (n *node) open(ctx context.Context) (*conn, error) {
	ctx, cancel := context.WithTimeout(ctx, connectTime)
	defer cancel()
	connect := n.dialer.connect
	if connect == nil {
		connect = new(net.Dialer).DialContext
	}
	transport, err := connect(ctx, "tcp", n.hostPort)
	if err != nil {
		return nil, err
	}
	socket := transport
	if n.dialer.tls != nil {
		config := n.dialer.tls.Clone()
		if config.ServerName == "" {
			config.ServerName, _, _ = net.SplitHostPort(n.hostPort) // which parseAddress has checked
		}
		socket = tls.Client(transport, config) // the greeting makes it shake hands
	}
	return &conn{node: n, transport: transport, socket: socket, in: wire.NewReader(socket, maxReply)}, nil
}

// greet quotes nothing that the other side says: whatever listens there may
// repeat the password in its complaint.
func (d *dialer) greet(ctx context.Context, c *conn) error {
	hello := command("HELLO", "3")
	if d.user != "" || d.password != "" {
		hello.add("AUTH", cmp.Or(d.user, "default"), d.password)
	}
	reply, err := c.exchangeWithin(ctx, hello.encode())
	if err != nil && !errors.Is(err, wire.ErrProtocol) {
		return err
	}
	if err := d.refusedLogin(reply.Err()); err != nil {
		return err
	}
	if errors.Is(reply.Err(), api.ErrUnavailable) {
		return errors.New("it turns connections away for now, as a node does that knows no leader: its /readyz tells why")
	}
	limit := reply.Field("max_request_bytes").Int
	if limit <= 0 {
		return errors.New("what listens there does not answer as fanlog's RESP door does: check the port (9001 by default) and the TLS setting")
	}
	d.maxRequest.Store(limit)
	return nil
}
