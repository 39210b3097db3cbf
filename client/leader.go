package client

import (
	"context"
	"crypto/rand"
	"errors"
	"net"
	"time"

	"github.com/fanlog/fanlog/internal/protocol/wire"
)

// The address that a node gives for a leader may mean nothing here, behind a load balancer or NAT.
// So it gets little time, and no credentials until the process there has proved to be that leader.
const (
	// The time for that proof is twice what the node that named the address took, within these bounds.
	minProofTime = 300 * time.Millisecond
	maxProofTime = 750 * time.Millisecond
	// shunTime is how long an address that has failed is not tried again. Meanwhile connections are relayed.
	shunTime = 30 * time.Second
)

// leader is the answer to FL.LEADER.
type leader struct{ address, key, ownKey string }

// mayDialLeaders is false if a [Dialer] could not be given any other address than the one in use.
func (d *dialer) mayDialLeaders() bool { return d.connect == nil || len(d.nodes) > 1 }

func (d *shardDialer) askLeader(ctx context.Context, c *conn) (leader, error) {
	reply, err := c.exchangeWithin(ctx, d.about("FL.LEADER"))
	if err != nil {
		return leader{}, err
	}
	text := func(field string) string { return string(reply.Field(field).Bytes) }
	return leader{text("address"), text("key"), text("own_key")}, movedOrText(reply.Err())
}

// dialLeader returns a connection to the shard that is not relayed, or nil.
func (d *shardDialer) dialLeader(ctx context.Context, l leader, setUp time.Duration) *conn {
	d.leader.Store(nil)
	n := d.nodeAt(l)
	if n == nil || n.isShunned() {
		return nil
	}
	c, err := n.dialProven(ctx, l.key, min(max(2*setUp, minProofTime), maxProofTime))
	if err != nil {
		if ctx.Err() == nil {
			n.shun()
		}
		return nil
	}
	c, err = d.pin(ctx, c)
	if err == nil {
		d.leader.Store(n)
	}
	return c
}

// nodeAt returns nil for an address that is not to be dialled.
func (d *dialer) nodeAt(l leader) *node {
	for _, n := range d.nodes {
		if n.hostPort == l.address {
			return n
		}
	}
	host, _, err := net.SplitHostPort(l.address)
	if d.connect != nil || err != nil || host == "" || net.ParseIP(host).IsUnspecified() || l.key == "" {
		return nil
	}
	d.learning.Lock()
	defer d.learning.Unlock()
	n := d.learned[l.key]
	if n == nil || n.hostPort != l.address {
		n = &node{dialer: d, hostPort: l.address, place: -1, key: l.key}
		d.learned[l.key] = n
	}
	return n
}

// dialProven makes one attempt, and logs in only if the node has shown within a limit that it has that key.
// Its errors are text, since only the addresses that the user gave may refuse the login for good.
func (n *node) dialProven(ctx context.Context, key string, limit time.Duration) (*conn, error) {
	began := time.Now()
	proving, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	c, err := n.open(proving)
	if err != nil {
		return nil, errors.New(err.Error())
	}
	challenge := rand.Text()
	c.in.SetMaxFrame(maxProofBytes)
	reply, err := c.exchangeWithin(proving, command("FL.PROVE", challenge).encode())
	c.in.SetMaxFrame(maxReply)
	if err == nil && string(reply.Bytes) != wire.Proof(key, challenge) {
		err = errors.New("what listens there is not the shard's leader")
	}
	if err == nil {
		err = n.dialer.handshake(ctx, c)
	}
	if err != nil {
		c.close()
		return nil, errors.New(err.Error())
	}
	c.setUp = time.Since(began)
	return c, nil
}

const maxProofBytes = 1 << 10

func (n *node) shun() {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.shunnedUntil = time.Now().Add(shunTime)
}

func (n *node) isShunned() bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	return time.Now().Before(n.shunnedUntil)
}
