package client

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/protocol/wire"
)

// pipeline carries the calls that are answered soon and are safe to repeat:
// publishes, settles and bindings. They share one connection, a link, without
// waiting for each other; when it breaks, the next one sends them again in order.
type pipeline struct {
	dialer    *shardDialer
	producer  uint64
	onBreak   func()
	onDeleted func() // is called last, if the shard is found to have been
	stop      context.CancelFunc
	running   sync.WaitGroup

	mu sync.Mutex
	// queue holds the unanswered calls, oldest first. The first sent of them
	// have gone out on the link, and stay for their replies even if given up.
	queue    []*call
	sent     int
	link     *link // nil between connections
	fault    error // why there is no link
	sequence uint64
	expiry   *time.Timer // set while there is a call whose deadline it will see to
	bindings map[consumerBinding]bool
	closed   bool
	deleted  bool
}

// startPipeline makes its own first connection if it is given none.
func startPipeline(d *shardDialer, first *conn, onBreak, onDeleted func()) *pipeline {
	ctx, stop := context.WithCancel(context.Background())
	p := &pipeline{dialer: d, producer: rand.Uint64() | 1, onBreak: onBreak, onDeleted: onDeleted, stop: stop, sequence: 1, bindings: map[consumerBinding]bool{}}
	p.fault = errNoAnswer
	var l *link
	if first != nil {
		l = p.attach(first)
	}
	p.running.Go(func() { p.run(ctx, l) })
	return p
}

// earlyRefusals depend on the moment, and can come before the broker looks
// whether it has seen a call. So they do not prove that its first try failed.
var earlyRefusals = []error{
	api.ErrUnavailable, api.ErrDiskFull, api.ErrNotFound, api.ErrNotStored, api.ErrSchemaViolation, api.ErrTooLarge, api.ErrQuotaExceeded, api.ErrRateLimited,
	wire.ErrMoved,
}

// do sends a call, which it takes over, and waits for its reply.
func (p *pipeline) do(ctx context.Context, c *call) (wire.Reply, error) {
	if err := p.submit(ctx, c); err != nil {
		return wire.Reply{}, err
	}
	select {
	case <-c.done:
	case <-ctx.Done():
		p.abandon(c, ctx.Err())
		<-c.done
	}
	if c.err != nil {
		return wire.Reply{}, c.err
	}
	reply, repeated := c.reply, c.sends > 1
	c.recycle()
	err := reply.Err()
	if repeated && slices.ContainsFunc(earlyRefusals, func(e error) bool { return errors.Is(err, e) }) {
		err = p.dialer.outcomeUnknown(errors.New(err.Error()))
	}
	return reply, err
}

func (p *pipeline) checkSize(c *call) error {
	const producerBytes = 128
	return p.dialer.checkSize(len(c.request.Buf) + producerBytes)
}

func (p *pipeline) submit(ctx context.Context, c *call) error {
	if err := p.checkSize(c); err != nil {
		return err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed {
		return errClosed
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	if p.deleted {
		return wire.ErrMoved
	}
	c.sequence, c.deadline = p.sequence, time.Now().Add(p.dialer.retryFor)
	if c.numbered {
		p.sequence++
	}
	p.queue = append(p.queue, c)
	if p.expiry == nil {
		p.expiry = time.AfterFunc(p.dialer.retryFor, p.expire)
	}
	p.send()
	return nil
}

func (p *pipeline) abandon(c *call, cause error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.giveUp(c, cause)
	p.sweep()
}

// giveUp answers a call in the broker's stead.
func (p *pipeline) giveUp(c *call, cause error) {
	if c.sends > 0 {
		c.finish(wire.Reply{}, p.dialer.outcomeUnknown(cause))
	} else {
		c.finish(wire.Reply{}, p.dialer.unavailable(cause))
	}
}

// turnBack has the calls that wait for a link routed again. One that may have had an effect
// keeps its shard, since no other could tell a repeat.
func (p *pipeline) turnBack() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, c := range p.queue {
		if p.link == nil && c.sends == 0 {
			c.finish(wire.Reply{}, wire.ErrMoved)
		}
	}
	p.sweep()
}

// retire ends the pipeline of a shard that has been deleted.
func (p *pipeline) retire() {
	p.mu.Lock()
	p.deleted = true
	p.mu.Unlock()
	p.stop()
	p.turnBack()
	p.giveUpAll(errors.New("its namespace has been deleted"))
	p.onDeleted()
}

// sweep drops the calls that were given up and expect no reply.
func (p *pipeline) sweep() {
	unsent := slices.DeleteFunc(p.queue[p.sent:], func(c *call) bool { return c.finished })
	p.queue = p.queue[:p.sent+len(unsent)]
}

func (p *pipeline) expire() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.expiry = nil
	if next := p.giveUpOverdue(); next > 0 {
		p.expiry = time.AfterFunc(next, p.expire)
	}
}

// giveUpOverdue returns how long the oldest of the other calls has left, or 0.
func (p *pipeline) giveUpOverdue() time.Duration {
	defer p.sweep()
	now := time.Now()
	for i, c := range p.queue {
		if left := c.deadline.Sub(now); left > 0 {
			return left
		}
		cause := errNoAnswer
		if p.link == nil {
			cause = p.fault
		} else if i < p.sent {
			p.link.close() // it has gone silent, and a new one may do better
		}
		p.giveUp(c, fmt.Errorf("gave up after %v: %w", p.dialer.retryFor, cause))
	}
	return 0
}

// close lets the broker answer what it has, and hear that the consumers leave.
func (p *pipeline) close() {
	p.stop()
	p.mu.Lock()
	p.closed = true
	l := p.link
	p.mu.Unlock()
	if l != nil {
		l.closeWrite()
	}
	p.running.Wait()
	p.giveUpAll(errClosed)
}

func (p *pipeline) giveUpAll(cause error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.expiry != nil {
		p.expiry.Stop()
	}
	for _, c := range p.queue {
		p.giveUp(c, cause)
	}
	p.queue = nil
}

// pooledBytes is the largest buffer that is used again.
const pooledBytes = 4 << 20

// call is one command on the pipeline.
type call struct {
	request wire.Writer
	// numbered marks a publish. Its request lacks the last producerWords, which
	// the pipeline adds each time that it sends it.
	numbered bool

	// Under the pipeline's lock.
	sequence uint64 // its own if numbered, and else that of the next publish
	deadline time.Time
	sends    int  // that may have had an effect
	finished bool // done has been signalled

	reply wire.Reply
	err   error
	done  chan struct{}
}

// producerWords counts PRODUCER, the id, the sequence and the lowest unanswered one.
const producerWords = 4

var calls = sync.Pool{New: func() any { return new(call) }}

// newCall starts a command of so many words, with the first of them.
func newCall(words int, first ...string) *call {
	c := calls.Get().(*call)
	c.done = make(chan struct{}, 1) // not pooled: a channel belongs to its synctest bubble
	c.request.Array(words)
	for _, word := range first {
		c.request.String(word)
	}
	return c
}

// recycle is for a call that the pipeline no longer holds.
func (c *call) recycle() {
	if cap(c.request.Buf) <= pooledBytes {
		*c = call{request: wire.Writer{Buf: c.request.Buf[:0]}}
		calls.Put(c)
	}
}

// finish wakes the caller, unless it has had its answer.
func (c *call) finish(reply wire.Reply, err error) {
	if !c.finished {
		c.finished, c.reply, c.err = true, reply, err
		c.done <- struct{}{}
	}
}

// consumerBinding names a consumer that leaves its queue when the pipeline's connection
// ends. Pulls come and go on pooled connections, whose end means nothing.
type consumerBinding struct{ namespace, queue, consumer string }

// bind binds a consumer to this link and to those that follow it.
func (p *pipeline) bind(ctx context.Context, b consumerBinding) error {
	p.mu.Lock()
	confirmed := p.bindings[b]
	p.bindings[b] = confirmed // from here on, a new link binds it
	p.mu.Unlock()
	if confirmed {
		return nil
	}
	_, err := p.do(ctx, newCall(4, "FL.TIE", b.namespace, b.queue, b.consumer))
	p.mu.Lock()
	defer p.mu.Unlock()
	if err == nil {
		p.bindings[b] = true
	} else if errors.Is(err, wire.ErrMoved) {
		delete(p.bindings, b)
	}
	return err
}

// unbind is for a consumer that leaves, whose name another client may then take.
func (p *pipeline) unbind(ctx context.Context, b consumerBinding) error {
	p.mu.Lock()
	_, bound := p.bindings[b]
	delete(p.bindings, b)
	p.mu.Unlock()
	if !bound {
		return nil
	}
	_, err := p.do(ctx, newCall(4, "FL.UNTIE", b.namespace, b.queue, b.consumer))
	return err
}

func (p *pipeline) rebind(ctx context.Context, c *conn) error {
	p.mu.Lock()
	bindings := slices.Collect(maps.Keys(p.bindings))
	p.mu.Unlock()
	for _, b := range bindings {
		if _, err := c.exchangeWithin(ctx, command("FL.TIE", b.namespace, b.queue, b.consumer).encode()); err != nil {
			return err
		}
	}
	return nil
}
