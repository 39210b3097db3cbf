package client

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/base/backoff"
	"github.com/fanlog/fanlog/internal/protocol/wire"
)

const (
	// writeBytes is how much is gathered for one write.
	writeBytes = 256 << 10
	// directBytes surely fits in the send buffer of an idle socket.
	directBytes = 4 << 10
)

// link is the pipeline's connection.
type link struct {
	*conn
	wake    chan struct{} // for its writing goroutine
	writing bool          // under the pipeline's lock; who sets it owns out
	out     wire.Writer
}

// run keeps the pipeline connected until ctx ends.
func (p *pipeline) run(ctx context.Context, l *link) {
	pause := backoff.ForConnecting()
	if l == nil {
		l = p.connect(ctx, &pause)
	}
	for l != nil {
		since := time.Now()
		if answered := p.serve(l); answered || time.Since(since) > time.Second {
			pause.Reset()
		}
		p.onBreak()
		pause.Wait(ctx)
		l = p.connect(ctx, &pause)
	}
}

func (p *pipeline) connect(ctx context.Context, pause *backoff.Pauses) *link {
	for ; ctx.Err() == nil; pause.Wait(ctx) {
		c, err := p.dialer.dialPatiently(ctx, p.noteFault)
		if errors.Is(err, wire.ErrMoved) {
			p.retire()
			return nil
		}
		if err == nil {
			err = p.rebind(ctx, c)
			if err == nil {
				return p.attach(c)
			}
			c.close()
		}
		p.noteFault(err)
	}
	return nil
}

// noteFault keeps why there is no link. A refused login fails the calls that wait.
func (p *pipeline) noteFault(err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.fault = err
	if errors.Is(err, api.ErrUnauthenticated) {
		for _, c := range p.queue {
			p.giveUp(c, err)
		}
		p.sweep()
	}
}

// attach makes c the link, unless the pipeline has been closed.
func (p *pipeline) attach(c *conn) *link {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed {
		c.close()
		return nil
	}
	p.giveUpOverdue() // the timer may be late, and a late repeat could be a duplicate
	for _, c := range p.queue {
		// The limit was not known when it came, or has been lowered since.
		if err := p.checkSize(c); err != nil && c.sends == 0 {
			c.finish(wire.Reply{}, err)
		}
	}
	p.sweep()
	p.link = &link{conn: c, wake: make(chan struct{}, 1)}
	p.link.wakeWriter()
	return p.link
}

// serve hands out replies until the link breaks, and reports whether there were any.
func (p *pipeline) serve(l *link) (answered bool) {
	var writer sync.WaitGroup
	writer.Go(func() { p.writeWhenWoken(l) })
	defer writer.Wait()
	for {
		reply, err := l.read()
		if err == nil {
			err = p.answer(reply)
		}
		if err != nil {
			p.detach(l, err)
			return answered
		}
		answered = true
	}
}

func (p *pipeline) answer(reply wire.Reply) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.sent == 0 {
		return errors.New("a reply came that answers no command")
	}
	c := p.queue[0]
	if err := reply.Err(); goingAway(err) || p.dialer.outlived(err) {
		if !errors.Is(err, api.ErrOutcomeUnknown) {
			c.sends-- // this one has changed nothing
		}
		// As text: its code is this call's alone, and the fault is that of all.
		return errors.New(err.Error())
	}
	p.queue[0] = nil
	if len(p.queue) == 1 {
		p.queue = p.queue[:0] // which keeps the room for the next call
	} else {
		p.queue = p.queue[1:]
	}
	p.sent--
	c.finish(reply, nil)
	return nil
}

func (p *pipeline) detach(l *link, fault error) {
	l.close()
	p.mu.Lock()
	defer p.mu.Unlock()
	p.link, p.fault, p.sent = nil, fault, 0
	p.sweep()
	close(l.wake)
}

// send sees to it that the newest call is written. Alone and small, it cannot
// block, and the caller saves a hand-over by writing it. The lock is held.
func (p *pipeline) send() {
	l := p.link
	if l == nil {
		return
	}
	buffered := p.dialer.connect == nil // as TCP is; another transport may not be
	if buffered && len(p.queue) == 1 && !l.writing && len(p.queue[0].request.Buf) <= directBytes {
		p.write(l)
	}
	if p.canWrite(l) {
		l.wakeWriter()
	}
}

func (l *link) wakeWriter() {
	select {
	case l.wake <- struct{}{}:
	default:
	}
}

func (p *pipeline) writeWhenWoken(l *link) {
	for range l.wake {
		p.mu.Lock()
		for p.canWrite(l) {
			p.write(l)
		}
		p.mu.Unlock()
	}
}

func (p *pipeline) canWrite(l *link) bool {
	return p.link == l && !l.writing && p.sent < len(p.queue) && !p.closed
}

// write sends the next calls. It lets go of the lock for the system call.
func (p *pipeline) write(l *link) {
	for ; p.sent < len(p.queue) && len(l.out.Buf) < writeBytes; p.sent++ {
		c := p.queue[p.sent]
		c.sends++
		l.out.Buf = append(l.out.Buf, c.request.Buf...)
		if c.numbered {
			l.out.String("PRODUCER")
			l.out.Decimal(p.producer)
			l.out.Decimal(c.sequence)
			l.out.Decimal(p.queue[0].sequence)
		}
	}
	l.writing = true
	p.mu.Unlock()
	if _, err := l.socket.Write(l.out.Buf); err != nil {
		l.close() // serve finds out by reading
	}
	l.out.Buf = l.out.Buf[:0]
	if cap(l.out.Buf) > pooledBytes {
		l.out.Buf = nil
	}
	p.mu.Lock()
	l.writing = false
}
