package amqp

import (
	"bufio"
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"io"
	"math"
	"net"
	"sync"
	"time"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/base/backoff"
	"github.com/fanlog/fanlog/internal/door/handover"
	"github.com/fanlog/fanlog/internal/door/outbox"
)

// A client of a wide namespace is served by one slice, its home. For what it needs of another, its connection
// opens a link to the door of that, with the client's login. There the link is a connection with one channel.
// So what the client holds of that slice returns when the link ends, whichever side has failed.
//
// No client can send a link's methods. Each starts with the number of its call, or zero if it wants no answer.
//
//	watch    guest  wants:2  ->  nothing, once the guest is invited
//	pull     guest  limit:2  ->  deliveries
//	get      guest           ->  deliveries
//	decline  guest
//	leave    guest
//	settle   (outcome:1  first tag:8  end:8)...
//	publish  (topic  queue  envelope  body)...  ->  (refusal  [routed:1])...
//	inbox    name  ->  open:1
//	renew    voucher
//	sync     ->  nothing, once all before it has taken effect
//
//	answer   refusal  result
//	guest    number:8  queue  consumer's name
//	refusal  code  [message], where an empty code is none
const (
	linkWatch methodID = 0x7f00<<16 | iota
	linkPull
	linkGet
	linkDecline
	linkLeave
	linkSettle
	linkPublish
	linkInbox
	linkRenew
	linkSync
	linkAnswer

	linkChannel = 1
	// linkHeartbeat is how a slice finds out that a client's node has gone silent.
	linkHeartbeat = 6 * time.Second
)

// link is the home's end of one. It is never opened again, so the tags of one that has ended settle nothing.
type link struct {
	index int
	ctx   context.Context
	end   context.CancelCauseFunc
	// up is closed once the other slice has let it in. Only then may it be used.
	up chan struct{}
	// unsynced is under the connection's lock.
	unsynced bool

	// posting is held to post, and keeps the outbox open. That is nil again once it is closed.
	posting sync.RWMutex
	out     *outbox.Outbox

	mu       sync.Mutex
	calls    map[uint64]*call // nil once it has ended
	lastCall uint64
}

// call is a method that has an answer. The other fields are set when done is closed.
type call struct {
	done   chan struct{}
	result string
	err    error
}

func (l *link) run(c *conn) {
	socket, err := l.dial(c)
	if err != nil {
		l.end(err)
		return
	}
	context.AfterFunc(l.ctx, func() { socket.Close() })
	l.out = outbox.New(socket, c.server.broker.Buffers(), maxOwedBytes, l.end)
	var beating sync.WaitGroup
	beating.Go(l.beat)
	l.end(l.read(socket))
	l.mu.Lock()
	for _, unanswered := range l.calls {
		l.fail(unanswered)
	}
	l.calls = nil
	l.mu.Unlock()
	beating.Wait()
	l.posting.Lock()
	defer l.posting.Unlock()
	l.out.Close()
	l.out = nil
}

func (l *link) dial(c *conn) (_ net.Conn, err error) {
	if c.server.router == nil {
		return nil, errors.New("this listener cannot reach other shards")
	}
	to, name := c.guard.ShardOfSlice(l.index)
	o := handover.OriginOf(c.socket, c.certificate, c.secure)
	o.Login, o.Namespace = c.session.Identity().Vouch(), name
	o.Handshake, err = json.Marshal(handedTerms{User: c.user, Name: c.name, Vhost: name, FrameMax: math.MaxInt32, ChannelMax: linkChannel, Heartbeat: linkHeartbeat, IsLink: true})
	if err != nil {
		return nil, err
	}
	return c.server.router.Dial(l.ctx, to, "amqp", o)
}

func (l *link) beat() {
	for backoff.Sleep(l.ctx, linkHeartbeat/2) {
		b := outbox.NewBatch()
		b.Buf = beginFrame(b.Buf, frameHeartbeat, 0).end()
		l.post(b)
	}
}

// read never waits for the connection, so the other slice can always write. An answer is charged by its caller.
func (l *link) read(socket net.Conn) error {
	in, start := bufio.NewReader(socket), make([]byte, frameStartBytes)
	for {
		if _, err := io.ReadFull(in, start); err != nil {
			return err
		}
		rest := make([]byte, binary.BigEndian.Uint32(start[3:])+1)
		if _, err := io.ReadFull(in, rest); err != nil {
			return err
		}
		var r reader
		r.Rest = view(rest[:len(rest)-1])
		switch id := methodID(r.Long()); {
		case start[0] == frameHeartbeat:
		case id == linkAnswer:
			l.answer(&r)
		case id == connectionOpen.ok():
			close(l.up)
		default: // a close, of the connection or of its channel
			_, reason := r.Short(), r.ShortString()
			return errors.New(reason)
		}
	}
}

func (l *link) answer(r *reader) {
	number := r.LongLong()
	l.mu.Lock()
	defer l.mu.Unlock()
	if c := l.calls[number]; c != nil {
		delete(l.calls, number)
		c.err = r.refusal()
		c.result = r.Rest
		close(c.done)
	}
}

func (l *link) fail(c *call) {
	c.err = api.ErrOutcomeUnknown.Withf("the connection to slice %d of the namespace has ended: %v", l.index, context.Cause(l.ctx))
	close(c.done)
}

// fields writes those of a link's method.
type fields func(writer) writer

func noFields(w writer) writer { return w }

// ask begins a call. That is done when it is answered, or else when the link ends.
func (l *link) ask(id methodID, write fields) *call {
	c := &call{done: make(chan struct{})}
	l.mu.Lock()
	l.lastCall++
	number := l.lastCall
	if l.calls == nil {
		l.fail(c)
	} else {
		l.calls[number] = c
	}
	l.mu.Unlock()
	l.send(id, number, write)
	return c
}

// tell sends a method that has no answer.
func (l *link) tell(id methodID, write fields) { l.send(id, 0, write) }

func (l *link) send(id methodID, number uint64, write fields) {
	b := outbox.NewBatch()
	b.Buf = write(beginMethod(b.Buf, linkChannel, id).longLong(number)).end()
	l.post(b)
}

func (l *link) post(b *outbox.Batch) {
	l.posting.RLock()
	defer l.posting.RUnlock()
	if l.out != nil {
		l.out.Post(b)
	}
}

func (c *call) wait(ctx context.Context) error {
	select {
	case <-c.done:
		return c.err
	case <-ctx.Done():
		return ctx.Err()
	}
}

// refusal writes one, or nil. Whatever is not about the call itself may pass, when the slice has another leader.
func (w writer) refusal(err error) writer {
	if err == nil {
		return w.shortString("")
	}
	known, ok := errors.AsType[*api.Error](err)
	if !ok || errors.Is(err, api.ErrClosed) {
		known = api.ErrUnavailable
	}
	return w.shortString(known.Code).longString(err.Error())
}

func (r *reader) refusal() error {
	if code := r.ShortString(); code != "" {
		return &api.Error{Code: code, Message: r.LongString()}
	}
	return nil
}
