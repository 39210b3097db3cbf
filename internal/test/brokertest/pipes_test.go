package brokertest

import (
	"context"
	"errors"
	"net"
	"sync"
)

// pipes is a network with one address. It is in memory, because time stands
// still in a bubble while a goroutine waits for a real socket.
type pipes struct {
	mu       sync.Mutex
	listener *pipeListener
	conns    []net.Conn
}

func (p *pipes) listen() net.Listener {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.listener = &pipeListener{arrivals: make(chan net.Conn)}
	p.listener.open, p.listener.shut = context.WithCancel(ctx)
	return p.listener
}

func (p *pipes) dial(context.Context, string, string) (net.Conn, error) {
	near, far := net.Pipe()
	p.mu.Lock()
	listener := p.listener
	p.conns = append(p.conns, near, far)
	p.mu.Unlock()
	select {
	case listener.arrivals <- far:
		return near, nil
	case <-listener.open.Done():
		return nil, errors.New("connection refused")
	}
}

// cut breaks every connection.
func (p *pipes) cut() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, conn := range p.conns {
		conn.Close()
	}
	p.conns = nil
}

type pipeListener struct {
	arrivals chan net.Conn
	open     context.Context
	shut     context.CancelFunc
}

func (l *pipeListener) Accept() (net.Conn, error) {
	select {
	case conn := <-l.arrivals:
		return conn, nil
	case <-l.open.Done():
		return nil, net.ErrClosed
	}
}

func (l *pipeListener) Close() error {
	l.shut()
	return nil
}

func (l *pipeListener) Addr() net.Addr { return &net.UnixAddr{Name: "pipe"} }
