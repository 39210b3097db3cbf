package cluster

import (
	"context"
	"errors"
	"net"
	"time"
)

// closingConn tells when it is closed, perhaps more than once.
type closingConn struct {
	net.Conn
	closed func()
}

func (c *closingConn) Close() error {
	defer c.closed()
	return c.Conn.Close()
}

func (c *closingConn) CloseWrite() error {
	if conn, ok := c.Conn.(interface{ CloseWrite() error }); ok {
		return conn.CloseWrite()
	}
	return errors.ErrUnsupported
}

// closeWith closes a connection when ctx ends.
func closeWith(ctx context.Context, conn net.Conn) net.Conn {
	forget := context.AfterFunc(ctx, func() { conn.Close() })
	return &closingConn{conn, func() { forget() }}
}

// lend gives a connection to a borrower, and returns once that has closed it, or ctx has ended.
func lend(ctx context.Context, conn net.Conn, borrower func(net.Conn)) {
	ctx, done := context.WithCancel(ctx)
	borrower(&closingConn{conn, done})
	<-ctx.Done()
}

// stallingConn is closed once a read or a write has taken so long.
type stallingConn struct {
	net.Conn
	limit time.Duration
}

func (c stallingConn) Read(p []byte) (int, error) {
	defer c.watch().Stop()
	return c.Conn.Read(p)
}

func (c stallingConn) Write(p []byte) (int, error) {
	defer c.watch().Stop()
	return c.Conn.Write(p)
}

func (c stallingConn) watch() *time.Timer { return time.AfterFunc(c.limit, func() { c.Close() }) }
