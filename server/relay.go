package server

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"sync"
	"time"

	"github.com/fanlog/fanlog/internal/base/budget"
	"github.com/fanlog/fanlog/internal/base/clientlog"
	"github.com/fanlog/fanlog/internal/broker"
	"github.com/fanlog/fanlog/internal/door/mqtt"
	"github.com/fanlog/fanlog/internal/rules/access"
)

// partingTime is how long a client has to take a last answer.
const partingTime = time.Second

// relay joins a client to the door of shard 0's leader, byte for byte, until either hangs up.
func (n *node) relay(serving context.Context, door string, socket net.Conn, clients *clientlog.Log) {
	defer socket.Close()
	origin := originOf(socket.RemoteAddr().String(), socket.LocalAddr())
	var err error
	origin.Certificate, origin.Secure, err = access.Peer(serving, socket)
	if err != nil {
		clients.Refused(socket.RemoteAddr().String(), "", fmt.Errorf("the TLS handshake failed: %w", err))
		return
	}
	leader, err := n.dialLeader(serving, broker.RootShard, door, origin)
	if err != nil {
		clients.Refused(socket.RemoteAddr().String(), "", err)
		turnAway(socket, door, err)
		return
	}
	n.join(serving, socket, leader)
}

// join copies both ways until either side hangs up, and closes both.
func (n *node) join(serving context.Context, socket, leader net.Conn) {
	defer socket.Close()
	defer leader.Close()
	// A client that has stopped reading must not hold up a shutdown.
	defer context.AfterFunc(serving, func() { _ = socket.SetWriteDeadline(time.Now().Add(drainTimeout)) })()
	var inward sync.WaitGroup
	inward.Go(func() {
		if pump(leader, socket, n.buffers()) != nil || closeWrite(leader) != nil {
			leader.Close()
		}
	})
	_ = pump(socket, leader, n.buffers()) // the client hears of any failure by being hung up on
	leader.Close()
	if closeWrite(socket) != nil || socket.SetReadDeadline(time.Now().Add(partingTime)) != nil {
		socket.Close()
	}
	inward.Wait()
}

// originOf leaves out an address that is not TCP's.
func originOf(remote string, local net.Addr) (o access.Origin) {
	o.Remote, _ = netip.ParseAddrPort(remote)
	o.Local, _ = netip.ParseAddrPort(local.String())
	return o
}

// turnAway gives the reason, in those protocols that have a place for one.
func turnAway(socket net.Conn, door string, reason error) {
	_ = socket.SetDeadline(time.Now().Add(partingTime)) // if it fails, so does the rest
	if refuse := refusals[door]; refuse != nil {
		refuse(socket, reason.Error())
	} else if door == "mqtt" {
		mqtt.TurnAway(socket)
	}
	// Closing on what the client has sent meanwhile would reset the connection, and lose the reason.
	if closeWrite(socket) == nil {
		_, _ = io.CopyN(io.Discard, socket, access.LoginBytes)
	}
}

func closeWrite(conn net.Conn) error {
	if conn, ok := conn.(interface{ CloseWrite() error }); ok {
		return conn.CloseWrite()
	}
	return conn.Close()
}

const (
	idleRelayBytes = 1 << 10
	busyRelayBytes = 128 << 10
)

var relayBuffers = sync.Pool{New: func() any { return new([busyRelayBytes]byte) }}

// buffers returns the budget of the node's own broker, or nil while it has none.
func (n *node) buffers() *budget.Pool {
	if b := n.ownBroker(); b != nil {
		return b.Buffers()
	}
	return nil
}

// pump is [io.Copy], but holds a large buffer only while there is much to copy,
// since most of a fleet's connections are idle, and only while the pool has room for it.
func pump(to io.Writer, from io.Reader, pool *budget.Pool) error {
	account := budget.Account{Pool: pool}
	defer account.Close()
	small := make([]byte, idleRelayBytes)
	var large *[busyRelayBytes]byte
	for buffer := small; ; {
		n, err := from.Read(buffer)
		if n > 0 {
			if _, err := to.Write(buffer[:n]); err != nil {
				return err
			}
		}
		switch busy := n >= idleRelayBytes; {
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return err
		case busy && large == nil && pool.Ample() && account.Cover(busyRelayBytes):
			large = relayBuffers.Get().(*[busyRelayBytes]byte)
			buffer = large[:]
		case !busy && large != nil:
			relayBuffers.Put(large)
			account.Shrink(0)
			buffer, large = small, nil
		}
	}
}
