package resp

import (
	"context"
	"errors"
	"net"
	"time"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/base/budget"
	"github.com/fanlog/fanlog/internal/broker"
	"github.com/fanlog/fanlog/internal/delivery/live"
	"github.com/fanlog/fanlog/internal/door/outbox"
	"github.com/fanlog/fanlog/internal/protocol/wire"
	"github.com/fanlog/fanlog/internal/rules/access"
)

const (
	// framingBytes is what a frame may have on top of the broker's limit for a
	// request, so that it is the broker that refuses one near the limit.
	framingBytes = 64 << 10
	// postBytes is the weight at which a batch is posted, though more commands wait.
	postBytes = 256 << 10
	// outboxBytes is the weight at which posting blocks. It is generous, since
	// many Redis clients write a whole pipeline before they read.
	outboxBytes = 16 << 20
	// pooledBytes is the largest buffer that is used again.
	pooledBytes = 4 << 20
	// stallTime is how long a client may be silent in the middle of a command.
	stallTime = time.Minute
	// drainTime is how long a client has to take its last replies at shutdown.
	drainTime = 5 * time.Second
	// At its end a connection is read until quiet, but for no longer than lingerTime.
	quietTime  = 20 * time.Millisecond
	lingerTime = time.Second
)

var (
	errCutShort = api.ErrUnavailable.Withf("the command was cut short, as the broker or this connection is shutting down: connect again")
	errQuit     = errors.New("the client quit")
)

// conn is one client. One goroutine reads its commands and runs them, and owns
// every field. Another writes the replies, and sees only the outbox. While it
// is subscribed, its [listener] has a third, and each [upstream] has one.
// While it is lent to an [eventLoop], the first two wait.
type conn struct {
	server  *Server
	socket  net.Conn
	out     *outbox.Outbox
	in      *wire.Reader
	session *broker.Session
	admission
	forwarding
	homeName string
	seat     broker.Seat
	// request is charged for the running command, through calls and serving. Ahead is charged for readAhead.
	request *budget.Request
	ahead   budget.Account
	calls   context.Context

	// serving ends with the server's, or by end, which any goroutine may call.
	serving context.Context
	end     context.CancelCauseFunc

	id      int64
	name    string
	resp3   bool
	packing int // the version of packed batches that the client has asked for, if any

	pinned    bool      // to this door's shard, by FL.SHARD
	proxied   bool      // it is another door's upstream
	handovers int       // that it has been through
	next      *nextDoor // set once it is to be handed over
	hasTied   bool

	args         arguments         // of the running command
	replies      *outbox.Batch     // not yet posted to the outbox; may be nil
	proposals    []*broker.Pending // that may not have been applied yet
	readAhead    []byte            // taken from the socket during a wait, or by an event loop
	streak       streak
	publishBatch *publishBatch // not yet proposed; may be nil
	transaction  *transaction  // nil unless MULTI has begun one
	subscription *live.Buffer  // of FL.SUBSCRIBE
	listener     *listener     // of SUBSCRIBE and PSUBSCRIBE
}

func newConn(s *Server, socket net.Conn, id int64) *conn {
	c := &conn{server: s, socket: socket, session: s.broker.NewSession(s.broker.Auth().Anonymous()).Through("resp"), homeName: api.DefaultNamespace, id: id}
	c.out = outbox.New(socket, s.broker.Buffers(), outboxBytes, func(err error) {
		if errors.Is(err, api.ErrUnavailable) {
			s.Clients.Closed(socket.RemoteAddr().String(), "", err)
		}
		socket.Close()
	})
	c.request = s.broker.Buffers().NewRequest(c.out.Holder())
	c.ahead.Pool, c.ahead.Holder = s.broker.Buffers(), c.out.Holder()
	c.calls = budget.With(s.Alive, c.request)
	c.serving, c.end = context.WithCancelCause(budget.With(s.Serving, c.request))
	return c
}

func (s *Server) maxFrame() int { return s.broker.Limits().RequestBytes + framingBytes }

// serve returns the door that is to go on with the connection, or else closes it.
func (c *conn) serve() *nextDoor {
	defer c.end(nil)
	spare := context.AfterFunc(c.server.Alive, func() { c.socket.Close() })
	defer spare()
	leaveAlone := context.AfterFunc(c.serving, func() {
		c.interruptRead()
		_ = c.socket.SetWriteDeadline(time.Now().Add(drainTime)) // fails only once closed
	})
	defer leaveAlone()

	c.finish(c.runCommands())
	if c.next == nil {
		c.server.Linger(c.socket, quietTime, lingerTime)
	}
	if c.next == nil || !leaveAlone() {
		c.socket.Close()
	}
	return c.next
}

// finish writes the last replies, and lets go of all but the socket.
func (c *conn) finish(reason error) {
	if errors.Is(reason, wire.ErrProtocol) || errors.Is(reason, api.ErrTooLarge) || budget.IsExhausted(reason) {
		c.server.Clients.Closed(c.socket.RemoteAddr().String(), c.name, reason)
		c.reply().Error(reason)
	}
	c.unregister()
	c.seat.Leave()
	c.endTransaction()
	c.unsubscribe()
	c.stopListening()
	c.awaitEarlier()
	c.dropUpstreams()
	stopping := c.server.Serving.Err() != nil || c.proxied && errors.Is(reason, errQuit)
	c.session.Close(!stopping)
	c.flush()
	c.out.Close()
}

// runCommands returns the reason why there are no more.
func (c *conn) runCommands() error {
	if err := c.admit(); err != nil {
		return err
	}
	c.in.Account.Pool, c.in.Account.Holder = c.server.broker.Buffers(), c.out.Holder()
	defer c.in.Account.Close()
	for {
		words, err := c.in.ReadCommand()
		if err != nil {
			c.proposeBatch()
			if c.refusal != nil && errors.Is(err, api.ErrTooLarge) {
				return api.ErrTooLarge.Withf("before a login, a command can have at most %d bytes: send AUTH first", access.LoginBytes)
			}
			return err
		}
		if err := c.dispatch(words); errors.Is(err, errQuit) || c.next != nil {
			return err
		} else if err != nil {
			c.abortTransaction()
			writeError(c.reply(), c.server.broker.ConfirmRefusal(err))
		}
		if c.replies != nil && c.replies.Weight() >= postBytes {
			c.flush()
		}
		c.request.Reset()
	}
}

// Read is called when every command that has arrived has been run, which makes
// it the moment to send their replies on.
func (c *conn) Read(p []byte) (int, error) {
	c.flush()
	clear(c.unreachable)
	c.lendSocket()
	if len(c.readAhead) > 0 {
		n := copy(p, c.readAhead)
		c.readAhead = c.readAhead[n:]
		if len(c.readAhead) == 0 {
			c.readAhead = nil
			c.ahead.Shrink(0)
		}
		return n, nil
	}
	if c.serving.Err() != nil {
		return 0, errCutShort
	}
	if c.in.InFrame() {
		defer time.AfterFunc(stallTime, func() { c.socket.Close() }).Stop()
	}
	if c.in.InFrame() || c.transaction != nil {
		return c.out.Holder().Read(c.socket, p)
	}
	c.out.Holder().NextRequest()
	return c.socket.Read(p)
}

func (c *conn) interruptRead() {
	_ = c.socket.SetReadDeadline(time.Unix(1, 0)) // fails only once closed
}

// ctx is the context of a command that soon ends by itself.
func (c *conn) ctx() context.Context { return c.calls }

// flush posts the replies so far, and sends on the commands for another shard. It blocks while the client is too far behind.
func (c *conn) flush() {
	c.proposeBatch()
	if c.replies != nil {
		c.out.Post(c.replies)
		c.replies = nil
	}
	c.sendUnsent()
}
