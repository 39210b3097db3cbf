package amqp

import (
	"context"
	"errors"
	"os"
	"time"

	"github.com/fanlog/fanlog/internal/base/budget"
	"github.com/fanlog/fanlog/internal/door/outbox"
	"github.com/fanlog/fanlog/internal/rules/access"
)

// The buffer starts small. It grows while reads fill it, and shrinks again once they have long been short.
const (
	minInputBytes = 4 << 10
	maxInputBytes = 256 << 10
	calmReads     = 16
)

// input holds what has been read. Frames are used where they lie, so all that refers to them is
// proposed before more is read.
type input struct {
	buf     []byte
	start   int // of the first frame that has not been served
	account budget.Account
	// filled reports that the last read left no room, and calm counts those since one needed the room.
	filled bool
	calm   int
	// deadline is that of the handshake, and zero after it.
	deadline time.Time
}

var errSilent = errors.New("it has missed its heartbeats")

// nextFrame is for the holder of the lock, which it lets go of while it reads.
func (c *conn) nextFrame() (frame, error) {
	for in := &c.in; ; {
		most := c.frameMax
		if c.session == nil {
			most = access.LoginBytes
		}
		f, size, whole, err := cutFrame(in.buf[in.start:], most)
		if whole {
			in.start += size
		}
		if whole || err != nil {
			return f, err
		}
		c.propose()
		c.unlocked(func() { err = c.fill(size) })
		if err != nil {
			return f, err
		}
	}
}

// fill reads more, into a buffer that can hold a frame of that size.
func (c *conn) fill(size int) error {
	in := &c.in
	if err := c.makeRoom(size); err != nil {
		return err
	}
	deadline := in.deadline
	if deadline.IsZero() && c.heartbeat > 0 {
		deadline = time.Now().Add(2*c.heartbeat + c.heartbeat/2)
	}
	_ = c.socket.SetReadDeadline(deadline) // fails only once closed
	if c.ctx.Err() != nil {
		return c.ctx.Err()
	}
	n, err := c.read(in.buf[len(in.buf):cap(in.buf)])
	in.buf = in.buf[:len(in.buf)+n]
	in.filled, in.calm = len(in.buf) == cap(in.buf), in.calm+1
	if len(in.buf) > minInputBytes {
		in.calm = 0
	}
	if n > 0 {
		return nil
	}
	if errors.Is(err, os.ErrDeadlineExceeded) && in.deadline.IsZero() {
		return errSilent
	}
	return err
}

// read counts a wait in the middle of a frame or of a message as a stall.
func (c *conn) read(p []byte) (int, error) {
	if len(c.in.buf) > 0 || c.assembling.Load() > 0 {
		return c.out.Holder().Read(c.socket, p)
	}
	c.out.Holder().NextRequest()
	return c.socket.Read(p)
}

func (c *conn) makeRoom(size int) error {
	in := &c.in
	rest, wanted := in.buf[in.start:], max(size, minInputBytes)
	if in.calm < calmReads && (c.server.broker.Buffers().Ample() || len(rest) > 0) {
		wanted = max(wanted, cap(in.buf))
	}
	if grown := min(2*cap(in.buf), maxInputBytes); in.filled && grown > wanted && c.session != nil && in.account.Cover(int64(grown)) {
		wanted = grown
	}
	if wanted != cap(in.buf) {
		if err := in.account.Await(c.ctx, int64(wanted)); err != nil {
			return resourceError.with("%v", err)
		}
		in.buf = make([]byte, 0, wanted)
		in.account.Shrink(int64(wanted))
	}
	in.buf, in.start = append(in.buf[:0], rest...), 0
	return nil
}

// awaitLeave waits for the client to answer our close, or to hang up after its own. Many report it as a fault if we hang up first.
func (c *conn) awaitLeave() {
	_ = c.socket.SetReadDeadline(time.Now().Add(closeTime)) // fails only once closed
	defer context.AfterFunc(c.server.Serving, func() { _ = c.socket.SetReadDeadline(time.Now().Add(lingerTime)) })()
	for in := &c.in; ; {
		f, size, whole, err := cutFrame(in.buf[in.start:], c.frameMax)
		if err != nil {
			return
		}
		if whole {
			in.start += size
			if id, _ := methodOf(f); f.kind == frameMethod && (id == connectionClose.ok() || id == connectionClose) {
				c.answerClose(id)
				return
			}
			continue
		}
		rest := in.buf[in.start:]
		if size > cap(in.buf) {
			in.buf = make([]byte, 0, size)
		}
		in.buf, in.start = append(in.buf[:0], rest...), 0
		n, err := c.socket.Read(in.buf[len(in.buf):cap(in.buf)])
		if err != nil {
			return
		}
		in.buf = in.buf[:len(in.buf)+n]
	}
}

// answerClose is for a close that has crossed ours.
func (c *conn) answerClose(id methodID) {
	if id == connectionClose {
		c.out.Send(beginMethod(nil, 0, id.ok()).end())
	}
}

// beat sends heartbeats, twice in each of the intervals that were agreed.
func (c *conn) beat() {
	if c.heartbeat == 0 {
		return
	}
	ticker := time.NewTicker(c.heartbeat / 2)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
			c.sendHeartbeat()
		case <-c.ctx.Done():
			return
		}
	}
}

// sendHeartbeat needs no lock, since a batch has only whole messages.
func (c *conn) sendHeartbeat() {
	b := outbox.NewBatch()
	b.Buf = beginFrame(b.Buf, frameHeartbeat, 0).end()
	c.out.Post(b)
}
