// Package pushtest is an endpoint for tests of push. It is reached through pipes, because time
// stands still in a bubble while a goroutine waits for a real socket.
package pushtest

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"sync"

	"github.com/fanlog/fanlog/internal/delivery/push"
)

// URL is the endpoint's.
const URL = "http://hooks.test/in"

// Request is one that the endpoint has had.
type Request struct {
	*http.Request
	Value string
}

// Endpoint answers 200 until it is told otherwise. It is safe for concurrent use.
type Endpoint struct {
	server   http.Server
	arrivals chan net.Conn
	open     context.Context
	shut     context.CancelFunc

	mu        sync.Mutex
	away      bool
	addresses []netip.Addr
	answer    func(http.ResponseWriter, Request)
	conns     []net.Conn
	dialed    []string
	requests  []Request
}

// Start returns one that the caller must close.
func Start() *Endpoint {
	e := &Endpoint{arrivals: make(chan net.Conn), addresses: []netip.Addr{netip.MustParseAddr("127.0.0.1")}}
	e.open, e.shut = context.WithCancel(context.Background())
	e.server.Handler = e
	go func() { _ = e.server.Serve(listener{e}) }() // until Close
	return e
}

// Close ends it.
func (e *Endpoint) Close() {
	e.shut()
	_ = e.server.Close() // its listener cannot fail
}

// Dialer leads every name to the endpoint, and touches no network.
func (e *Endpoint) Dialer() push.Dialer {
	return push.Dialer{Dial: e.dial, Resolve: func(context.Context, string, string) ([]netip.Addr, error) {
		e.mu.Lock()
		defer e.mu.Unlock()
		return e.addresses, nil
	}}
}

// ResolveTo changes what names resolve to.
func (e *Endpoint) ResolveTo(addresses ...netip.Addr) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.addresses = addresses
}

// SetAway breaks all connections, and refuses new ones while away is set.
func (e *Endpoint) SetAway(away bool) {
	e.mu.Lock()
	defer e.mu.Unlock()
	for _, conn := range e.conns {
		conn.Close()
	}
	e.away, e.conns = away, nil
}

// Answer says how requests are answered. Nil means with 200.
func (e *Endpoint) Answer(answer func(http.ResponseWriter, Request)) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.answer = answer
}

// Requests returns all so far.
func (e *Endpoint) Requests() []Request {
	e.mu.Lock()
	defer e.mu.Unlock()
	return slices.Clone(e.requests)
}

// Dialed returns the address of each attempt to connect.
func (e *Endpoint) Dialed() []string {
	e.mu.Lock()
	defer e.mu.Unlock()
	return slices.Clone(e.dialed)
}

func (e *Endpoint) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return
	}
	request := Request{r, string(body)}
	e.mu.Lock()
	e.requests = append(e.requests, request)
	answer := e.answer
	e.mu.Unlock()
	if answer != nil {
		answer(w, request)
	}
}

var errRefused = errors.New("connection refused")

func (e *Endpoint) dial(_ context.Context, _, address string) (net.Conn, error) {
	near, far := net.Pipe()
	e.mu.Lock()
	away := e.away
	e.dialed, e.conns = append(e.dialed, address), append(e.conns, far)
	e.mu.Unlock()
	if away {
		return nil, errRefused
	}
	select {
	case e.arrivals <- far:
		return near, nil
	case <-e.open.Done():
		return nil, errRefused
	}
}

type listener struct{ e *Endpoint }

func (l listener) Accept() (net.Conn, error) {
	select {
	case conn := <-l.e.arrivals:
		return conn, nil
	case <-l.e.open.Done():
		return nil, net.ErrClosed
	}
}

func (listener) Close() error { return nil }

func (listener) Addr() net.Addr { return &net.UnixAddr{Name: "pipe"} }
