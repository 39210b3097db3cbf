package clustersim

import (
	"context"
	"errors"
	"io"
	"math/rand/v2"
	"net"
	"net/netip"
	"os"
	"sync"
	"time"
)

const (
	// window is how many unread bytes make a writer wait.
	window = 64 << 10
	// redialTime is how long TCP waits before it repeats an unanswered call.
	redialTime = time.Second
)

var (
	errRefused = errors.New("connection refused")
	errReset   = errors.New("connection reset by peer")
)

// network is TCP between hosts, in memory: a link that is down holds bytes back, and
// never drops or reorders them.
type network struct {
	mu      sync.Mutex // guards all of its ports and connections too
	random  *rand.Rand
	latency time.Duration
	links   map[route]link
	ports   map[string]*port // the newest at each address
	conns   map[*conn]struct{}
}

// route is one direction between two addresses.
type route struct{ from, to string }

// link counts the faults on a route, so that they can overlap.
type link struct {
	// cut holds back all bytes that go this way, and barred those, either way, of the
	// connections that were dialled this way.
	cut, barred int
	delay       time.Duration
}

func newNetwork(random *rand.Rand, latency time.Duration) *network {
	return &network{random: random, latency: latency, links: map[route]link{}, ports: map[string]*port{}, conns: map[*conn]struct{}{}}
}

// impair adds a fault to some routes, or with a sign of -1 takes it away.
func (n *network) impair(routes []route, fault link, sign int) {
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, r := range routes {
		l := n.links[r]
		n.links[r] = link{l.cut + sign*fault.cut, l.barred + sign*fault.barred, l.delay + time.Duration(sign)*fault.delay}
	}
	for c := range n.conns {
		c.wake()
	}
}

// joins reports whether two hosts can call each other, within the delay that the manual allows.
func (n *network) joins(a, b string) bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	there, back := route{a, b}, route{b, a}
	return n.admits(there) && n.admits(back) && n.links[there].delay+n.links[back].delay <= 100*time.Millisecond
}

func (n *network) admits(call route) bool {
	return n.links[call].cut+n.links[call].barred+n.links[route{call.to, call.from}].cut == 0
}

func (n *network) travelTime(r route) time.Duration {
	least := n.latency + n.links[r].delay
	return least + time.Duration(n.random.Int64N(int64(least)/2))
}

// port is one process's place on the network: its listener and its dialer.
type port struct {
	network  *network
	address  string
	arrivals chan *conn
	closed   chan struct{}
	close    func()
	// gone is set once its process has ended, and dark if its host lost power then.
	gone, dark bool
}

func (n *network) listen(address string) *port {
	p := &port{network: n, address: address, arrivals: make(chan *conn), closed: make(chan struct{})}
	p.close = sync.OnceFunc(func() { close(p.closed) })
	n.mu.Lock()
	defer n.mu.Unlock()
	n.ports[address] = p
	for c := range n.conns {
		c.resetIfForgotten()
	}
	return p
}

// unplug ends a process's connections. Without power, it tells none of its peers.
func (p *port) unplug(dark bool) {
	p.close()
	p.network.mu.Lock()
	defer p.network.mu.Unlock()
	p.gone, p.dark = true, dark
	for c := range p.network.conns {
		if c.port == p {
			c.shut()
		}
	}
}

func (p *port) Accept() (net.Conn, error) {
	select {
	case c := <-p.arrivals:
		return c, nil
	case <-p.closed:
		return nil, net.ErrClosed
	}
}

func (p *port) Close() error {
	p.close()
	return nil
}

func (p *port) Addr() net.Addr { return net.TCPAddrFromAddrPort(netip.MustParseAddrPort(p.address)) }

func (p *port) dial(ctx context.Context, _, address string) (net.Conn, error) {
	n, call := p.network, route{p.address, address}
	for {
		n.mu.Lock()
		target, wait := n.ports[address], redialTime
		answered := !p.gone && target != nil && !target.dark && n.admits(call)
		if answered {
			wait = n.travelTime(call) + n.travelTime(route{address, p.address})
		}
		n.mu.Unlock()
		if !sleep(ctx, wait) {
			return nil, &net.OpError{Op: "dial", Net: "tcp", Err: ctx.Err()}
		}
		if answered {
			return p.connect(ctx, target)
		}
	}
}

func (p *port) connect(ctx context.Context, target *port) (net.Conn, error) {
	n, call := p.network, route{p.address, target.address}
	near, far := newConn(p, call), newConn(target, call)
	near.peer, far.peer = far, near
	n.mu.Lock()
	open := !p.gone && !target.gone
	n.conns[near], n.conns[far] = struct{}{}, struct{}{}
	n.mu.Unlock()
	if open {
		select {
		case target.arrivals <- far:
			return near, nil
		case <-target.closed:
		case <-ctx.Done():
		}
	}
	return nil, errors.Join(&net.OpError{Op: "dial", Net: "tcp", Err: errRefused}, near.Close(), far.Close())
}

// sleep reports whether all of d has passed before ctx ended.
func sleep(ctx context.Context, d time.Duration) bool {
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-timer.C:
		return ctx.Err() == nil
	case <-ctx.Done():
		return false
	}
}

// conn is one end of a connection.
type conn struct {
	port *port
	peer *conn
	call route // the way in which it was dialled

	incoming []packet
	unread   int
	closed   bool
	// unanswered is set once it has written to a peer that is gone, and reset once it knows.
	unanswered, reset bool
	reading, writing  waiter
}

// packet is bytes on their way or, without any, the end of the stream.
type packet struct {
	bytes []byte
	due   time.Time
}

// waiter is a connection's reader or its writer.
type waiter struct {
	deadline time.Time
	woken    chan struct{}
}

func newConn(p *port, call route) *conn {
	return &conn{port: p, call: call, reading: waiter{woken: make(chan struct{}, 1)}, writing: waiter{woken: make(chan struct{}, 1)}}
}

func (w *waiter) wake() {
	select {
	case w.woken <- struct{}{}:
	default:
	}
}

func (c *conn) wake() {
	c.reading.wake()
	c.writing.wake()
}

// wait lets go of the network until w is woken, its deadline comes, or a time that is not zero.
func (c *conn) wait(w *waiter, until time.Time) {
	if until.IsZero() || (!w.deadline.IsZero() && w.deadline.Before(until)) {
		until = w.deadline
	}
	var due <-chan time.Time
	if !until.IsZero() {
		due = time.After(time.Until(until))
	}
	c.port.network.mu.Unlock()
	defer c.port.network.mu.Lock()
	select {
	case <-w.woken:
	case <-due:
	}
}

// hears reports whether the peer's bytes get through.
func (c *conn) hears() bool {
	links := c.port.network.links
	return links[route{c.peer.port.address, c.port.address}].cut+links[c.call].barred == 0
}

func (c *conn) fault(op string, w *waiter) error {
	var err error
	switch {
	case c.closed:
		err = net.ErrClosed
	case c.reset && c.hears():
		err = errReset
	case !w.deadline.IsZero() && !time.Now().Before(w.deadline):
		err = os.ErrDeadlineExceeded
	default:
		return nil
	}
	return &net.OpError{Op: op, Net: "tcp", Err: err}
}

// resetIfForgotten answers bytes for a connection that the peer's host no longer knows, if that is up.
func (c *conn) resetIfForgotten() {
	if c.unanswered && !c.port.network.ports[c.peer.port.address].dark {
		c.reset = true
		c.wake()
	}
}

func (c *conn) Read(p []byte) (int, error) {
	c.port.network.mu.Lock()
	defer c.port.network.mu.Unlock()
	for {
		if err := c.fault("read", &c.reading); err != nil {
			return 0, err
		}
		if len(c.incoming) == 0 || !c.hears() {
			c.wait(&c.reading, time.Time{})
			continue
		}
		next := &c.incoming[0]
		if time.Now().Before(next.due) {
			c.wait(&c.reading, next.due)
			continue
		}
		if next.bytes == nil {
			return 0, io.EOF
		}
		n := copy(p, next.bytes)
		next.bytes, c.unread = next.bytes[n:], c.unread-n
		if len(next.bytes) == 0 {
			c.incoming = c.incoming[1:]
		}
		c.peer.writing.wake()
		return n, nil
	}
}

func (c *conn) Write(p []byte) (written int, _ error) {
	c.port.network.mu.Lock()
	defer c.port.network.mu.Unlock()
	for written < len(p) {
		if err := c.fault("write", &c.writing); err != nil {
			return written, err
		}
		n := min(len(p)-written, window-c.peer.unread)
		if n > 0 {
			c.send(append([]byte{}, p[written:written+n]...))
			written += n
		}
		if c.peer.closed && (n == 0 || c.peer.port.dark) {
			c.unanswered = true
			c.resetIfForgotten()
		}
		if n == 0 {
			c.wait(&c.writing, time.Time{})
		}
	}
	return written, nil
}

func (c *conn) send(bytes []byte) {
	due := time.Now().Add(c.port.network.travelTime(route{c.port.address, c.peer.port.address}))
	c.peer.incoming, c.peer.unread = append(c.peer.incoming, packet{bytes, due}), c.peer.unread+len(bytes)
	c.peer.reading.wake()
}

func (c *conn) Close() error {
	c.port.network.mu.Lock()
	defer c.port.network.mu.Unlock()
	c.shut()
	return nil
}

func (c *conn) shut() {
	if c.closed {
		return
	}
	c.closed = true
	delete(c.port.network.conns, c)
	c.wake()
	c.peer.wake()
	if !c.port.dark {
		c.send(nil)
	}
}

func (c *conn) LocalAddr() net.Addr  { return c.port.Addr() }
func (c *conn) RemoteAddr() net.Addr { return c.peer.port.Addr() }

func (c *conn) SetDeadline(t time.Time) error {
	return errors.Join(c.SetReadDeadline(t), c.SetWriteDeadline(t))
}

func (c *conn) SetReadDeadline(t time.Time) error  { return c.setDeadline(&c.reading, t) }
func (c *conn) SetWriteDeadline(t time.Time) error { return c.setDeadline(&c.writing, t) }

func (c *conn) setDeadline(w *waiter, t time.Time) error {
	c.port.network.mu.Lock()
	defer c.port.network.mu.Unlock()
	w.deadline = t
	w.wake()
	return nil
}
