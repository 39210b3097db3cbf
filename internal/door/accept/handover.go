package accept

import (
	"context"
	"net"
)

// Handover is a listener that accepts the connections that it is handed.
type Handover struct {
	conns  chan net.Conn
	open   context.Context
	finish context.CancelFunc
}

// NewHandover returns an open one.
func NewHandover() *Handover {
	l := &Handover{conns: make(chan net.Conn)}
	l.open, l.finish = context.WithCancel(context.Background())
	return l
}

// Hand waits until a connection is accepted, or closes it once the listener is closed.
func (l *Handover) Hand(conn net.Conn) {
	select {
	case l.conns <- conn:
	case <-l.open.Done():
		conn.Close()
	}
}

// Accept implements [net.Listener].
func (l *Handover) Accept() (net.Conn, error) {
	select {
	case conn := <-l.conns:
		return conn, nil
	case <-l.open.Done():
		return nil, net.ErrClosed
	}
}

// Close implements [net.Listener].
func (l *Handover) Close() error {
	l.finish()
	return nil
}

// Addr is empty.
func (*Handover) Addr() net.Addr { return &net.TCPAddr{} }
