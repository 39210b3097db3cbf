package handover

import (
	"errors"
	"net"
	"time"
)

// Unread returns a connection from which those bytes, which it takes over, are read first.
func Unread(socket net.Conn, bytes []byte) net.Conn {
	if len(bytes) == 0 {
		return socket
	}
	return &unread{socket, bytes}
}

type unread struct {
	net.Conn
	bytes []byte
}

func (c *unread) Read(p []byte) (int, error) {
	if c.bytes == nil {
		return c.Conn.Read(p)
	}
	n := copy(p, c.bytes)
	c.bytes = c.bytes[n:]
	if len(c.bytes) == 0 {
		c.bytes = nil
	}
	return n, nil
}

func (c *unread) CloseWrite() error {
	if conn, ok := c.Conn.(interface{ CloseWrite() error }); ok {
		return conn.CloseWrite()
	}
	return errors.ErrUnsupported
}

// Pipe is [net.Pipe] whose ends can stop writing and go on reading, as TCP's can.
func Pipe() (net.Conn, net.Conn) {
	aReads, bWrites := net.Pipe()
	bReads, aWrites := net.Pipe()
	return pipeEnd{aReads, aWrites}, pipeEnd{bReads, bWrites}
}

type pipeEnd struct {
	net.Conn
	out net.Conn
}

func (p pipeEnd) Write(bytes []byte) (int, error)    { return p.out.Write(bytes) }
func (p pipeEnd) CloseWrite() error                  { return p.out.Close() }
func (p pipeEnd) Close() error                       { return errors.Join(p.out.Close(), p.Conn.Close()) }
func (p pipeEnd) SetWriteDeadline(t time.Time) error { return p.out.SetWriteDeadline(t) }

func (p pipeEnd) SetDeadline(t time.Time) error {
	return errors.Join(p.SetReadDeadline(t), p.SetWriteDeadline(t))
}
