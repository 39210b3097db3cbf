package amqp

import (
	"context"
	"errors"
	"net"
	"os"
	"sync"
	"time"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/base/budget"
	"github.com/fanlog/fanlog/internal/broker"
	"github.com/fanlog/fanlog/internal/door/handover"
	"github.com/fanlog/fanlog/internal/door/outbox"
)

const (
	// maxOwedBytes may wait to be written before a connection is no longer read.
	maxOwedBytes = 16 << 20
	// closeTime is how long a client has to answer a close, and lingerTime how long it is read after that.
	closeTime, lingerTime = 3 * time.Second, 200 * time.Millisecond
)

// conn is one client. One goroutine reads its frames and runs them, each consumer has one that
// pulls and delivers, and the outbox has one that writes.
type conn struct {
	server *Server
	socket net.Conn
	out    *outbox.Outbox
	// ctx ends when the connection is being closed.
	ctx context.Context
	end context.CancelCauseFunc
	// tasks are its goroutines but for the reader and the writer.
	tasks sync.WaitGroup
	// room has a token for each piece of deliveries that waits to be written.
	room chan struct{}

	// The handshake sets these.
	terms
	session *broker.Session
	guard   broker.Guard
	seat    broker.Seat
	// id is never zero, and tells the connection's exclusive queues from those of others.
	id uint64
	// departure is nil unless it goes on to another shard.
	departure *handover.Departure
	// links is nil unless it is a client of a wide namespace.
	links *links

	// These are the reader's. The second is charged for its publishes and gets.
	in      input
	request *budget.Request

	// mu guards the rest, and the channels. Frames go out in the order in which its holders write them.
	mu       sync.Mutex
	batch    *outbox.Batch // nil while nothing is written
	channels map[uint16]*channel
	// exclusive are the queues that end with the connection.
	exclusive map[broker.QueueID]*broker.FoundQueue
	pruneAt   int
	// account covers kept, which is about the bytes of all that is in the channels.
	account budget.Account
	kept    int64
	pending
}

func newConn(s *Server, socket net.Conn) *conn {
	c := &conn{server: s, socket: socket, room: make(chan struct{}, 2), channels: map[uint16]*channel{}, exclusive: map[broker.QueueID]*broker.FoundQueue{}}
	c.ctx, c.end = context.WithCancelCause(s.Serving)
	c.out = outbox.New(socket, s.broker.Buffers(), maxOwedBytes, c.cutOff)
	c.account.Pool, c.account.Holder = s.broker.Buffers(), c.out.Holder()
	c.in.account.Pool, c.in.account.Holder = s.broker.Buffers(), c.out.Holder()
	c.request = s.broker.Buffers().NewRequest(c.out.Holder())
	return c
}

// cutOff ends the connection, also if the client has stopped reading. Any goroutine may call it.
func (c *conn) cutOff(reason error) {
	c.end(reason)
	_ = c.socket.SetWriteDeadline(time.Now().Add(lingerTime)) // fails only once closed
}

// errClosedByClient ends a connection whose client has asked for that.
var errClosedByClient = errors.New("the client has closed the connection")

// serve returns the rest of the service if the client is handed over.
func (c *conn) serve() (rest func()) {
	interrupted := make(chan struct{})
	spare := context.AfterFunc(c.ctx, func() {
		_ = c.socket.SetReadDeadline(time.Unix(1, 0)) // fails only once closed
		close(interrupted)
	})
	c.mu.Lock()
	err := c.handshake()
	if errors.Is(err, errHandedOver) {
		return c.passOn(spare)
	}
	if err != nil {
		c.noteRefusal(err)
	} else {
		if !c.isLink { // whose client is listed in its home, and cut off there
			defer c.session.Identity().Join(api.Connection{Door: "amqp", Remote: c.remote(), Client: c.name, TLS: c.secure}, c.cutOff)()
		}
		defer c.server.broker.Reside(c.namespace(), c.cutOff)()
		c.tasks.Go(c.beat)
		err = c.run()
	}
	if c.ctx.Err() != nil {
		err = context.Cause(c.ctx)
	}
	c.end(nil)
	c.limitWrites(err)
	c.shut()
	c.unlock()
	c.tasks.Wait()
	c.links.close()
	<-interrupted
	c.seat.Leave()
	c.part(err)
	return nil
}

// run serves frames until the connection is to end. It holds the lock except while it waits for more.
func (c *conn) run() error {
	for {
		f, err := c.nextFrame()
		if err == nil {
			err = c.serveFrame(f)
		}
		if err != nil {
			return err
		}
	}
}

func (c *conn) serveFrame(f frame) error {
	switch {
	case f.kind == frameHeartbeat && f.channel == 0:
		return nil
	case f.kind == frameHeartbeat, f.channel == 0 && (f.kind == frameHeader || f.kind == frameBody):
		return unexpectedFrame.with("type %d on channel %d: unexpected_frame", f.kind, f.channel)
	case f.kind < frameMethod || f.kind > frameBody:
		return frameError.with("type %d: unknown_frame", f.kind)
	case f.channel == 0:
		return c.serveOwnMethod(f)
	}
	ch := c.channels[f.channel]
	if ch == nil {
		return c.openChannel(f)
	}
	return ch.serveFrame(f)
}

func (c *conn) serveOwnMethod(f frame) error {
	id, r := methodOf(f)
	switch id {
	case connectionClose:
		if err := c.catchUp(); err != nil {
			return err
		}
		return errClosedByClient
	case connectionUpdateSecret:
		return c.updateSecret(r)
	}
	return exceptionOf(channelError.with("unexpected method in connection state running"), id)
}

// methodOf returns a reader of the fields, whose text may be kept.
func methodOf(f frame) (methodID, *reader) {
	r := new(reader)
	r.Rest = string(f.payload)
	return methodID(r.Long()), r
}

// shut gives up all that the connection has, and waits until others can have it.
func (c *conn) shut() {
	c.propose()
	for _, ch := range c.channels {
		ch.shut()
	}
	for _, q := range c.exclusive {
		c.note(q.DropLater())
	}
	c.propose()
	c.awaitEffects(c.server.Alive)
	c.account.Close()
}

// part says why the connection ends, if there is anyone to hear it.
func (c *conn) part(err error) {
	_, told := errors.AsType[*exception](err)
	_, refused := errors.AsType[*api.Error](err)
	c.mu.Lock()
	switch {
	case errors.Is(err, errClosedByClient):
		c.send(c.method(0, connectionClose.ok()))
	case errors.Is(err, context.Canceled) && c.server.broker.IsReplica():
		told, err = true, connectionForced.with("broker forced connection closure with reason 'shutdown or change of the shard's leader': connect again")
	case errors.Is(err, context.Canceled):
		told, err = true, connectionForced.with("broker forced connection closure with reason 'shutdown'")
	case told || refused || errors.Is(err, errSilent):
		if c.session != nil {
			c.server.Clients.Closed(c.remote(), c.name, err)
		}
	}
	closes := (told || refused) && c.frameMax > 0
	if closes {
		e, isException := errors.AsType[*exception](err)
		if !isException {
			e = exceptionOf(err, 0)
		}
		c.send(e.write(c.method(0, connectionClose)))
	}
	c.unlock()
	c.limitWrites(err)
	c.out.Close()
	if c.session != nil {
		c.session.Close(true)
	}
	if (closes && !wasEvicted(err)) || errors.Is(err, errClosedByClient) {
		c.awaitLeave()
	}
	c.server.Linger(c.socket, lingerTime, lingerTime)
}

// wasEvicted tells that from the other refusals which have the same code.
func wasEvicted(reason error) bool { return reason == error(budget.ErrEvicted) } //nolint:errorlint // as it says

// limitWrites keeps a client that has stopped reading from holding up its end. One that is evicted gets no more time.
func (c *conn) limitWrites(reason error) {
	if !wasEvicted(reason) {
		_ = c.socket.SetWriteDeadline(time.Now().Add(closeTime)) // fails only once closed
	}
}

func (c *conn) noteRefusal(err error) {
	_, told := errors.AsType[*exception](err)
	_, refused := errors.AsType[*api.Error](err)
	if errors.Is(err, os.ErrDeadlineExceeded) && c.ctx.Err() == nil {
		refused, err = true, errors.New("no login came in time")
	}
	if told || refused {
		c.server.Clients.Refused(c.remote(), c.name, err)
	}
}

func (c *conn) remote() string { return c.socket.RemoteAddr().String() }

// method begins one, for [conn.send] to finish.
func (c *conn) method(channel uint16, id methodID) writer {
	return beginMethod(c.writing().Buf, channel, id)
}

func (c *conn) send(w writer) { c.batch.Buf = w.end() }

func (c *conn) writing() *outbox.Batch {
	if c.batch == nil {
		c.batch = outbox.NewBatch()
	}
	return c.batch
}

func (c *conn) post() {
	if c.batch != nil {
		c.out.Post(c.batch)
		c.batch = nil
	}
}

// unlock posts what the lock's holder has written.
func (c *conn) unlock() {
	c.post()
	c.mu.Unlock()
}

// unlocked lets the consumers go on while wait runs.
func (c *conn) unlocked(wait func()) {
	c.unlock()
	defer c.mu.Lock()
	wait()
}

// keep charges for so many more bytes in the channels, and waits for them if memory is short.
func (c *conn) keep(bytes int) error {
	if err := c.account.Await(c.ctx, c.kept+int64(bytes)); err != nil {
		return resourceError.with("%v", err)
	}
	c.kept += int64(bytes)
	return nil
}

// keepIdle is keep for a channel or a consumer. Those can stay for good without a stall, so many of them
// get only memory that others can do without.
func (c *conn) keepIdle(bytes int) error {
	const patience = 20 // pauses
	for paused := 0; c.kept > budget.Small && !c.account.Cover(c.kept+int64(bytes)); paused++ {
		if paused == patience || !budget.Pause(c.ctx) {
			return resourceError.with("%v", budget.ErrExhausted)
		}
	}
	return c.keep(bytes)
}

// letGo undoes keep.
func (c *conn) letGo(bytes int) {
	c.kept -= int64(bytes)
	c.account.Shrink(c.kept)
}
