// Package socket makes TCP connections cheaper where there are many small reads and writes. It does so only on Linux.
//
// A [Conn] makes its system calls with less work than package net does. And it can be lent to a goroutine that serves many.
// Go's poller wakes a thread whenever bytes arrive, even if no goroutine waits for them. So for a loan the
// connection is closed in package net, and lives on in a copy of its descriptor.
package socket

import (
	"context"
	"errors"
	"net"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
)

// Lender is a connection that can be lent out.
type Lender interface {
	// Lend takes the connection from Go's poller. It must not be read or written until the loan is
	// returned, but it may be closed and given deadlines. After an error it is as it was.
	Lend() (*Loan, error)
}

// Conn is a TCP connection that is a [Lender].
type Conn struct {
	tcp atomic.Pointer[stream] // is closed during a loan
	// A socket that has been reset no longer tells these.
	local, remote net.Addr

	mu                          sync.Mutex
	loan                        *Loan
	closed                      bool
	readDeadline, writeDeadline time.Time
}

// Wrap returns a [Conn] to use in place of conn, if that is TCP, and else conn.
func Wrap(conn net.Conn) net.Conn {
	tcp, ok := conn.(*net.TCPConn)
	if !ok {
		return conn
	}
	c := &Conn{local: tcp.LocalAddr(), remote: tcp.RemoteAddr()}
	c.tcp.Store(newStream(tcp))
	return c
}

// Dial is [net.Dialer.DialContext], for a connection that has been through [Wrap].
func Dial(ctx context.Context, network, address string) (net.Conn, error) {
	conn, err := new(net.Dialer).DialContext(ctx, network, address)
	if err != nil {
		return nil, err
	}
	return Wrap(conn), nil
}

// Read implements [net.Conn].
func (c *Conn) Read(p []byte) (int, error) { return c.tcp.Load().Read(p) }

// Write implements [net.Conn].
func (c *Conn) Write(p []byte) (int, error) { return c.tcp.Load().Write(p) }

// LocalAddr implements [net.Conn].
func (c *Conn) LocalAddr() net.Addr { return c.local }

// RemoteAddr implements [net.Conn].
func (c *Conn) RemoteAddr() net.Addr { return c.remote }

// CloseWrite is [net.TCPConn.CloseWrite].
func (c *Conn) CloseWrite() error { return c.tcp.Load().CloseWrite() }

// SyscallConn implements [syscall.Conn].
func (c *Conn) SyscallConn() (syscall.RawConn, error) { return c.tcp.Load().SyscallConn() }

// SetDeadline implements [net.Conn].
func (c *Conn) SetDeadline(t time.Time) error {
	return errors.Join(c.SetReadDeadline(t), c.SetWriteDeadline(t))
}

// SetReadDeadline implements [net.Conn].
func (c *Conn) SetReadDeadline(t time.Time) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.readDeadline = t
	if c.loan != nil {
		return nil
	}
	return c.tcp.Load().SetReadDeadline(t)
}

// SetWriteDeadline implements [net.Conn].
func (c *Conn) SetWriteDeadline(t time.Time) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.writeDeadline = t
	if c.loan != nil {
		return nil
	}
	return c.tcp.Load().SetWriteDeadline(t)
}

// Close implements [net.Conn]. A borrower sees the stream end, and the descriptor is closed when it is returned.
func (c *Conn) Close() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.closed = true
	if c.loan != nil {
		return c.loan.shutDown()
	}
	return c.tcp.Load().Close()
}

// Lend implements [Lender].
func (c *Conn) Lend() (*Loan, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	tcp := c.tcp.Load()
	fd, err := duplicate(tcp)
	if err != nil {
		return nil, err
	}
	tcp.Close()
	c.loan = &Loan{from: c, fd: fd}
	return c.loan, nil
}
