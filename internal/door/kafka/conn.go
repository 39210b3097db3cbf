package kafka

import (
	"bufio"
	"context"
	"errors"
	"net"
	"os"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/base/budget"
	"github.com/fanlog/fanlog/internal/broker"
	"github.com/fanlog/fanlog/internal/broker/auth"
	"github.com/fanlog/fanlog/internal/door/handover"
	"github.com/fanlog/fanlog/internal/door/outbox"
	"github.com/fanlog/fanlog/internal/protocol/wire"
	"github.com/fanlog/fanlog/internal/rules/access"
)

const (
	readBufferBytes = 16 << 10
	// lingerTime is how long a connection that is cut off is still read, at most.
	lingerTime = 200 * time.Millisecond
)

var errNoLoginInTime = errors.New("no login came in time")

// conn is one client. One goroutine reads its requests and runs them, and owns
// every field. Another writes the replies that wait for a commit, and sees only
// the outbox.
type conn struct {
	server *Server
	socket net.Conn
	in     *bufio.Reader
	out    *outbox.Outbox
	// open ends when the connection is being closed, and so does ctx, the running request's.
	open, ctx context.Context
	end       context.CancelCauseFunc

	session   *broker.Session
	namespace string
	seat      broker.Seat
	login     loginStep
	sasl      saslStep // takes the next token
	// certificate is the name in the client's, if it has one that was verified.
	certificate string
	secure      bool
	clientID    string
	software    string // as the client names it in ApiVersions
	unregister  func() // takes it off the broker's list; nil until it is on it
	lastCommit  lastCommit
	// departure is nil unless it goes on to another shard.
	departure *handover.Departure
	// wide is nil unless its namespace is. It is nil too if the connection is an upstream, which is for one slice.
	wide       *wideNamespace
	isUpstream bool

	// request is charged for the running request and its reply.
	request *budget.Request
	// borrowed are the buffers that the running request's reply refers to.
	borrowed []*buffer
	// last is why the running request is the last, if it is.
	last error
	// unreached is why the shard that is to serve it cannot be had, if so.
	unreached error
	// mute says that the last is to get no reply either.
	mute bool
}

const doorName = "kafka"

func newConn(s *Server, socket net.Conn) *conn {
	c := &conn{server: s, socket: socket, in: bufio.NewReaderSize(socket, readBufferBytes), session: s.broker.NewSession(s.broker.Auth().AnonymousAt(doorName, socket.RemoteAddr().String())).Through("kafka")}
	c.out = outbox.New(socket, s.broker.Buffers(), maxOwedBytes, c.cutOff)
	c.request = s.broker.Buffers().NewRequest(c.out.Holder())
	c.open, c.end = context.WithCancelCause(budget.With(s.Serving, c.request))
	c.ctx = c.open
	return c
}

// serve returns the rest of the service if the client is handed over.
func (c *conn) serve() (rest func()) {
	defer c.end(nil)
	spare := context.AfterFunc(c.ctx, func() { _ = c.socket.SetReadDeadline(time.Unix(1, 0)) }) // fails only once closed
	defer spare()

	err := c.handshake()
	for err == nil && c.ctx.Err() == nil {
		err = c.serveRequest()
	}
	c.out.Close()
	c.seat.Leave()
	c.leaveWide()
	c.session.Close(c.server.Serving.Err() == nil)
	if c.unregister != nil {
		c.unregister()
	}
	if c.departure != nil {
		return c.passOn(spare())
	}
	if c.ctx.Err() != nil {
		err = context.Cause(c.ctx)
	}
	if _, refused := errors.AsType[*api.Error](err); refused {
		c.server.Clients.Closed(c.remote(), c.clientID, err)
	} else if errors.Is(err, os.ErrDeadlineExceeded) && c.session.Identity().Err() != nil {
		c.server.Clients.Refused(c.remote(), c.clientID, errNoLoginInTime)
	}
	c.server.Linger(c.socket, lingerTime, lingerTime)
	return nil
}

// handshake finishes any TLS handshake, and takes a client's certificate as its login.
func (c *conn) handshake() (err error) {
	c.certificate, c.secure, err = access.Peer(c.ctx, c.socket)
	if err != nil {
		return api.ErrInvalid.Withf("the TLS handshake failed: %v", err)
	}
	if from, arrived := handover.Arrived(c.socket); arrived {
		return c.arrive(from)
	}
	if c.certificate != "" {
		if err := c.server.broker.CheckAccounts(c.ctx); err != nil {
			return err
		}
		// If it names no user, the client may still log in by password.
		if who, err := c.server.broker.Login(c.ctx, auth.Credentials{Certificate: c.certificate, Door: doorName, Remote: c.remote()}); err == nil {
			c.session.Become(who)
			c.namespace, _ = c.server.broker.Home(c.ctx, who, "") // a login that has ended is refused with its first request
		}
	}
	if c.session.Identity().Err() != nil {
		c.setReadDeadline(time.Now().Add(access.LoginTime))
	}
	return nil
}

// setReadDeadline does not undo the one that interrupts a closing connection.
func (c *conn) setReadDeadline(t time.Time) {
	_ = c.socket.SetReadDeadline(t)
	if c.ctx.Err() != nil {
		_ = c.socket.SetReadDeadline(time.Unix(1, 0))
	}
}

// register puts the connection on the broker's list, as who it now is.
func (c *conn) register() {
	if c.unregister != nil {
		c.unregister()
	}
	c.unregister = func() {}
	if who := c.session.Identity(); who.Err() == nil && !c.isUpstream {
		c.unregister = who.Join(api.Connection{Door: doorName, Remote: c.remote(), Client: c.clientID, TLS: c.secure}, c.cutOff)
	}
}

// cutOff ends the connection, also if the client has stopped reading. Any goroutine may call it.
func (c *conn) cutOff(reason error) {
	c.end(reason)
	_ = c.socket.SetWriteDeadline(time.Now()) // fails only once closed
}

func (c *conn) remote() string { return c.socket.RemoteAddr().String() }

// serving returns the broker that the running request is for, and the client's session with that.
func (c *conn) serving() (*broker.Broker, *broker.Session) {
	if w := c.wide; w != nil && w.current != nil {
		return w.current.broker, w.current.session
	}
	return c.server.broker, c.session
}

// broker returns that broker as this client may use it.
func (c *conn) broker() broker.Guard {
	_, session := c.serving()
	return session.Namespace(c.namespace)
}

const (
	// A connection is not read while this many replies wait behind those that are
	// being written, or replies to this many bytes of messages.
	maxOwed      = 256
	maxOwedBytes = 16 << 20
)

// promise is a reply that waits for proposals.
type promise struct {
	proposals []*broker.Pending
	// bytes is about what they hold in memory.
	bytes int
	// keep waits for them and returns the reply, or nil if there is to be none.
	keep func() kmsg.Response

	correlation uint32
}

func (p *promise) Ready() bool {
	return !slices.ContainsFunc(p.proposals, func(p *broker.Pending) bool { return !p.Ready() })
}

func (p *promise) Keep(w *wire.Writer) {
	if response := p.keep(); response != nil {
		w.Buf = appendReply(w.Buf, p.correlation, response)
	}
}

// post has a reply written once it is known. It blocks while too much is owed.
func (c *conn) post(p *promise) {
	b := outbox.NewBatch()
	b.Reserve(p, max(p.bytes, maxOwedBytes/maxOwed))
	c.out.Post(b)
	if p.bytes > 2*maxOwedBytes {
		c.out.Drain()
	}
}
