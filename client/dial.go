package client

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/base/backoff"
	"github.com/fanlog/fanlog/internal/protocol/wire"
)

// headStart is how long one address has to itself before the next is tried too.
const headStart = 250 * time.Millisecond

// dialer makes connections to one broker, at any of its addresses.
type dialer struct {
	tokenSource func(context.Context) (string, error) // nil unless it gives the password
	address
	settings
	nodes        []*node
	preferred    atomic.Int64 // among nodes: the last that worked
	maxRequest   atomic.Int64 // as of the latest handshake, and 0 before the first
	loginRefusal loginRefusal
	watchdogs    sync.WaitGroup

	// Once the broker has said that it has shards, sharded is set and unsharded ends.
	sharded      atomic.Bool
	unsharded    context.Context
	endUnsharded context.CancelFunc

	learning sync.Mutex
	learned  map[string]*node // the leaders that nodes have named, by their keys
}

func newDialer(a address, s settings) *dialer {
	d := &dialer{address: a, settings: s, learned: map[string]*node{}}
	d.unsharded, d.endUnsharded = context.WithCancel(context.Background())
	if s.knowsOfShards {
		d.noteShards()
	}
	if s.login != nil {
		d.user, d.password, d.tokenSource = s.login.user, s.login.password, s.login.source
	}
	for hostPort := range strings.SplitSeq(a.hostPorts, ",") {
		d.nodes = append(d.nodes, &node{dialer: d, hostPort: hostPort, place: len(d.nodes)})
	}
	return d
}

func (d *dialer) noteShards() {
	d.sharded.Store(true)
	d.endUnsharded()
}

// racing is how to find a connection.
type racing struct {
	// patient tries each address that the user gave again and again.
	patient bool
	// favourite, unless nil, is tried first.
	favourite *node
	// report, unless nil, hears of the failures so far.
	report func(error)
	// finish takes over a connection that has logged in.
	finish func(context.Context, *conn) (*conn, error)
}

// inOrder lists the nodes as they are to be tried.
func (d *dialer) inOrder(favourite *node) []*node {
	first := int(d.preferred.Load())
	nodes := slices.Concat(d.nodes[first:], d.nodes[:first])
	if favourite == nil {
		return nodes
	}
	return slices.Insert(slices.DeleteFunc(nodes, func(n *node) bool { return n == favourite }), 0, favourite)
}

// attempt is the outcome of one try at a node.
type attempt struct {
	node *node
	conn *conn
	err  error
	last bool // at that node
}

// race returns the first connection that any node gives. The nodes are tried
// side by side, each a little after the one before, so that one that hangs
// holds up none of the others.
func (d *dialer) race(parent context.Context, how racing) (won *conn, err error) {
	ctx, stop := context.WithCancel(parent)
	defer stop()
	attempts, failures := make(chan attempt), make([]error, len(d.nodes))
	nodes, started, running := d.inOrder(how.favourite), 0, 0
	next := time.NewTimer(headStart)
	defer next.Stop()
	startNext := func() {
		// One that the user gave is tried in any case, so that there is a failure to tell of.
		isFirst := started == 0 || started == 1 && nodes[0].place < 0 && won == nil
		if started < len(nodes) && (isFirst || ctx.Err() == nil) {
			go nodes[started].keepTrying(ctx, how, attempts)
			started, running = started+1, running+1
			next.Reset(headStart)
		}
	}
	for startNext(); running > 0; {
		var a attempt
		select {
		case <-next.C:
			startNext()
			continue
		case a = <-attempts:
		}
		if a.last {
			running--
		}
		switch {
		case a.conn != nil && won != nil:
			a.conn.close()
		case a.conn != nil:
			won = a.conn
			if a.node.place >= 0 {
				d.preferred.Store(int64(a.node.place))
			}
			stop()
		case errors.Is(a.err, api.ErrUnauthenticated) || errors.Is(a.err, wire.ErrMoved):
			err = a.err
			stop()
		case a.node.place < 0: // which is only a short cut, so its failure is none of the broker's
			startNext()
		case a.err != nil && (ctx.Err() == nil || failures[a.node.place] == nil):
			failures[a.node.place] = a.err
			if how.report != nil && ctx.Err() == nil {
				how.report(d.sumUp(failures))
			}
			startNext()
		}
	}
	switch {
	case won != nil:
		won.node.watch(won)
		return won, nil
	case err != nil:
		return nil, err
	}
	return nil, d.sumUp(failures)
}

// keepTrying sends the outcome of each attempt, and marks the last.
func (n *node) keepTrying(ctx context.Context, how racing, attempts chan<- attempt) {
	for pause := backoff.ForConnecting(); ; {
		c, err := n.dial(ctx)
		if err == nil {
			c, err = how.finish(ctx, c)
		}
		last := err == nil || !how.patient || n.place < 0
		attempts <- attempt{n, c, err, last}
		if last {
			return
		}
		if !pause.Wait(ctx) {
			attempts <- attempt{node: n, last: true}
			return
		}
	}
}

// sumUp makes one error of those of the nodes that have failed.
func (d *dialer) sumUp(failures []error) (all error) {
	if len(failures) == 1 {
		return failures[0]
	}
	for i, err := range failures {
		switch {
		case err == nil:
		case all == nil:
			all = fmt.Errorf("%s: %w", d.nodes[i].hostPort, err)
		default:
			all = fmt.Errorf("%w; %s: %w", all, d.nodes[i].hostPort, err)
		}
	}
	return all
}

// checkSize spares the broker a frame that it could refuse only by closing the
// connection, which other calls may share.
func (d *dialer) checkSize(size int) error {
	if limit := int(d.maxRequest.Load()); size > limit && limit > 0 {
		return wire.FrameTooLarge(limit)
	}
	return nil
}

func (d *dialer) String() string { return nameOf(d.hostPorts, "the broker at ") }

// nameOf words an address for an error.
func nameOf(hostPorts, prefix string) string {
	if hostPorts == wire.LeaderAddress {
		return "the shard's leader"
	}
	return prefix + hostPorts
}

// Option changes how [Dial] connects.
type Option func(*settings)

type settings struct {
	retryFor      time.Duration
	tls           *tls.Config
	login         *login
	later         bool
	knowsOfShards bool
	connect       func(ctx context.Context, network, address string) (net.Conn, error)
}

const (
	defaultRetryFor = 30 * time.Second
	// maxRetryFor is well within the two minutes for which the broker
	// remembers a producer's sequence numbers.
	maxRetryFor = 90 * time.Second
)

// RetryFor is how long a call may wait for a broker that cannot be reached, and
// how long a publish or a settle may go unanswered (30s, and at most 90s).
func RetryFor(d time.Duration) Option { return func(s *settings) { s.retryFor = d } }

// ConnectLater lets [Dial] succeed while the broker is away. The client connects
// in the background, and its calls wait for that as they do after a break.
func ConnectLater() Option { return func(s *settings) { s.later = true } }

// Sharded tells the client at once that the broker has shards, so that with [ConnectLater] too it
// connects to shard 0 only for a call that needs it.
func Sharded() Option { return func(s *settings) { s.knowsOfShards = true } }

// TLS encrypts the connections. An empty config trusts the system's authorities.
func TLS(config *tls.Config) Option { return func(s *settings) { s.tls = config } }

// Dialer makes the connections, in place of TCP: through a proxy, say, or in
// memory for a test. [TLS] runs on top of them. Unless they have a CloseWrite
// method, a pull that is cut short can only say that its outcome is unknown.
// It is given only the addresses that [Dial] was.
func Dialer(dial func(ctx context.Context, network, address string) (net.Conn, error)) Option {
	return func(s *settings) { s.connect = dial }
}

// Login gives a user's name and password, in place of those in the address.
func Login(user, password string) Option {
	return func(s *settings) { s.login = &login{user: user, password: password} }
}

// Token logs in with a token, in place of the user and password in the address.
func Token(secret string) Option { return Login("", secret) }

// TokenSource is [Token] for tokens that expire, such as an identity provider's. Each new connection
// calls it, so it should keep a token for as long as that is good, and be safe for concurrent use.
func TokenSource(token func(context.Context) (string, error)) Option {
	return func(s *settings) { s.login = &login{source: token} }
}

type login struct {
	user, password string
	source         func(context.Context) (string, error)
}
