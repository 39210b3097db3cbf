package server

import (
	"errors"
	"net"
	"sync/atomic"
	"syscall"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/base/openfiles"
	"github.com/fanlog/fanlog/internal/base/socket"
)

// maxNodeSockets are kept from clients, so that they cannot keep a cluster's nodes apart.
const maxNodeSockets = 512

// socketBudget holds a server's sockets to the open files that storage can spare.
type socketBudget struct {
	// A client gets a socket while fewer than forClients are open, and a node up to total.
	forClients, total int64
	open              atomic.Int64
	strangers         strangers
}

func newSocketBudget(inCluster bool) (*socketBudget, error) {
	total := openfiles.ForConnections()
	if total <= 0 {
		return nil, api.ErrInvalid.Withf("the process may open only %d files, which leaves none for connections: raise ulimit -n", openfiles.Limit())
	}
	b := &socketBudget{forClients: total, total: total}
	if inCluster {
		b.forClients -= min(total/4, maxNodeSockets)
	}
	return b, nil
}

// take counts one more socket, unless limit are open. [socketBudget.hold] or
// [socketBudget.release] must follow.
func (b *socketBudget) take(limit int64) bool {
	for b.open.Add(1) > limit-openfiles.ForShards() {
		b.release()
		if !b.strangers.evictOldest() {
			return false
		}
	}
	return true
}

func (b *socketBudget) release() { b.open.Add(-1) }

// hold returns a connection that releases what was taken for it when it is closed.
func (b *socketBudget) hold(conn net.Conn) net.Conn {
	return &countedConn{socketConn: socketConn{socket.Wrap(conn)}, budget: b}
}

func (b *socketBudget) refusal() error {
	return api.ErrUnavailable.Withf("the server has the %d connections that its limit on open files allows: close some, or raise ulimit -n", b.forClients)
}

// nodeListener hangs up on the callers of a cluster's port for which there is no file.
type nodeListener struct {
	net.Listener
	budget *socketBudget
}

func (l nodeListener) Accept() (net.Conn, error) {
	for {
		conn, err := l.Listener.Accept()
		if err != nil {
			return nil, err
		}
		if l.budget.take(l.budget.total) {
			return l.budget.strangers.add(l.budget.hold(conn)), nil
		}
		conn.Close()
	}
}

type countedConn struct {
	socketConn
	budget *socketBudget
	closed atomic.Bool
}

func (c *countedConn) Close() error {
	if !c.closed.Swap(true) {
		defer c.budget.release()
	}
	return c.Conn.Close()
}

// socketConn passes on what doors use of a TCP connection.
type socketConn struct{ net.Conn }

func (c socketConn) CloseWrite() error {
	if conn, ok := c.Conn.(interface{ CloseWrite() error }); ok {
		return conn.CloseWrite()
	}
	return errors.ErrUnsupported
}

func (c socketConn) SyscallConn() (syscall.RawConn, error) {
	if conn, ok := c.Conn.(syscall.Conn); ok {
		return conn.SyscallConn()
	}
	return nil, errors.ErrUnsupported
}

func (c socketConn) Lend() (*socket.Loan, error) {
	if conn, ok := c.Conn.(socket.Lender); ok {
		return conn.Lend()
	}
	return nil, errors.ErrUnsupported
}
