// Package accept is the life cycle of a door that serves sockets: it accepts
// them until a shutdown, lets them drain, and then cuts off what is left.
package accept

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"sync"
	"time"

	"github.com/fanlog/fanlog/internal/base/clientlog"
)

const (
	// pause follows a failure to accept that may pass, as running out of files does.
	pause = 100 * time.Millisecond
	// shutdownLinger is the most that [Loop.Linger] may hold up a shutdown.
	shutdownLinger = time.Second
)

// Loop serves any number of listeners.
type Loop struct {
	// Serving ends when Shutdown begins, and Alive when it runs out of time.
	Serving, Alive context.Context
	Clients        *clientlog.Log

	protocol     string
	logger       *slog.Logger
	serve        func(net.Conn)
	drain, abort context.CancelFunc

	starting sync.Mutex     // keeps a task from starting behind Shutdown's back
	running  sync.WaitGroup // calls of Run, and connections
}

// New returns a loop that calls serve for each socket, on a goroutine of its own.
func New(protocol string, logger *slog.Logger, serve func(net.Conn)) *Loop {
	l := &Loop{Clients: clientlog.New(protocol, logger), protocol: protocol, logger: logger, serve: serve}
	l.Alive, l.abort = context.WithCancel(context.Background())
	l.Serving, l.drain = context.WithCancel(l.Alive)
	return l
}

// Run runs a task that Shutdown waits for, unless that has begun, and reports
// whether it did.
func (l *Loop) Run(task func()) bool {
	l.starting.Lock()
	open := l.Serving.Err() == nil
	if open {
		l.running.Add(1)
		defer l.running.Done()
	}
	l.starting.Unlock()
	if open {
		task()
	}
	return open
}

// Take serves a socket that was accepted elsewhere, and returns when that is done.
func (l *Loop) Take(socket net.Conn) {
	if !l.Run(func() { l.serve(socket) }) {
		socket.Close()
	}
}

// Serve accepts connections until Shutdown, and then returns nil. It closes listener.
func (l *Loop) Serve(listener net.Listener) (err error) {
	defer listener.Close()
	l.Run(func() { err = l.accept(listener) })
	return err
}

func (l *Loop) accept(listener net.Listener) error {
	defer context.AfterFunc(l.Serving, func() { listener.Close() })()
	for {
		socket, err := listener.Accept()
		var passing interface{ Temporary() bool }
		switch {
		case err == nil:
			l.running.Go(func() { l.serve(socket) })
		case l.Serving.Err() != nil:
			return nil
		case errors.As(err, &passing) && passing.Temporary():
			l.logger.Warn("cannot accept a connection for now", "protocol", l.protocol, "error", err)
			time.Sleep(pause)
		default:
			return fmt.Errorf("accept %s connections on %s: %w", l.protocol, listener.Addr(), err)
		}
	}
}

// Shutdown ends Serving and waits for the connections to finish. If ctx ends
// first, it ends Alive too, and returns the context's error.
func (l *Loop) Shutdown(ctx context.Context) error {
	l.starting.Lock()
	l.drain()
	l.starting.Unlock()
	stop := context.AfterFunc(ctx, l.abort)
	l.running.Wait()
	if !stop() {
		return ctx.Err()
	}
	return nil
}

// Linger discards what a client is still sending, until it pauses for quiet or the limit
// is up. Closing with bytes unread would reset the connection, which can destroy the
// last replies on their way.
func (l *Loop) Linger(socket net.Conn, quiet, limit time.Duration) {
	if socket, ok := socket.(interface{ CloseWrite() error }); !ok || socket.CloseWrite() != nil {
		return
	}
	discard := make([]byte, 4<<10)
	for start := time.Now(); time.Since(start) < limit; {
		if l.Serving.Err() != nil {
			limit = min(limit, shutdownLinger)
		}
		_ = socket.SetReadDeadline(time.Now().Add(min(quiet, limit-time.Since(start)))) // fails only once closed
		if _, err := socket.Read(discard); err != nil {
			return
		}
	}
}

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
