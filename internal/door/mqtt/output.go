package mqtt

import (
	"errors"
	"sync"

	"github.com/fanlog/fanlog/internal/base/budget"
)

const (
	// flushBytes is how much a feed encodes before it writes.
	flushBytes = 128 << 10
	// maxPostedBytes is how much may wait behind a write before reading stops.
	maxPostedBytes = 1 << 20
)

var errBroken = errors.New("the connection is broken")

var outputPool = sync.Pool{New: func() any { return new([]byte) }}

// output holds the packets that wait to be written, in order. There is no
// goroutine for it: who adds to it writes, without the connection's lock.
type output struct {
	buf     *[]byte // nil while nothing waits
	writing bool
	// posted asks who is writing to write once more.
	posted  bool
	broken  bool
	account budget.Account // for what is being written
}

// bytes returns what waits, to be appended to and given to add.
func (o *output) bytes() []byte {
	if o.buf == nil {
		o.buf = outputPool.Get().(*[]byte)
	}
	return *o.buf
}

func (o *output) add(appended []byte) { *o.buf = appended }

func (o *output) size() int {
	if o.buf == nil {
		return 0
	}
	return len(*o.buf)
}

// reply adds a packet from the reading goroutine, which posts it before it reads again.
func (c *conn) reply(encode func([]byte) []byte) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.out.add(encode(c.out.bytes()))
}

// post sees to it that the output is written. It leaves that to a feed which is
// at it, so that a client which is behind with its messages is still heard.
func (c *conn) post() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.out.writing && c.out.size() < maxPostedBytes {
		c.out.posted = true
	} else if c.out.buf != nil {
		c.flush()
	}
}

// flush writes the output. It needs the lock, and lets go of it meanwhile.
func (c *conn) flush() {
	o := &c.out
	for o.writing {
		c.changed.Wait()
	}
	for o.posted = true; o.posted && o.buf != nil; {
		buf, broken := o.buf, o.broken
		o.buf, o.posted, o.writing = nil, false, true
		c.mu.Unlock()
		if !broken && len(*buf) > 0 {
			if err := c.write(*buf); err != nil {
				broken = true
				c.end(errors.Join(errBroken, err))
			}
		}
		*buf = (*buf)[:0]
		if cap(*buf) <= budget.Small || (cap(*buf) <= maxPostedBytes && o.account.Pool.Ample()) {
			outputPool.Put(buf)
		}
		c.mu.Lock()
		o.writing, o.broken = false, broken
		c.changed.Broadcast()
	}
}

func (c *conn) write(packets []byte) error {
	// A large message is paid for by its feed.
	if !c.out.account.Hold(int64(min(cap(packets), maxPostedBytes))) {
		return budget.ErrExhausted
	}
	defer c.out.account.Shrink(0)
	_, err := c.holder.Write(c.socket, packets)
	return err
}
