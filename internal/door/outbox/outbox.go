// Package outbox writes a connection's replies in order, while its door reads on.
// A reply may be posted before it is known, so that pipelined requests share a commit.
//
// What waits to be written is bounded, and charged to the broker's budget.
package outbox

import (
	"io"
	"sync"

	"github.com/fanlog/fanlog/internal/base/budget"
)

// Outbox writes replies in the order in which they are posted. Any goroutine may
// post, so pushes can go between the replies.
type Outbox struct {
	socket io.Writer
	limit  int
	fail   func(error)
	start  sync.Once
	writer sync.WaitGroup

	mu       sync.Mutex
	filled   sync.Cond // posted is no longer nil, or isClosed is set
	emptied  sync.Cond // posted is nil again, or a batch has been written
	posted   *Batch
	sending  bool
	isClosed bool
	held     int64 // bytes posted and not yet written
	account  budget.Account
	holder   budget.Holder
}

// New returns an outbox in which batches may wait up to a weight of limit. It
// calls fail, which must end the connection, if the client is to get no more.
// That includes a client that has stopped reading while others wait for memory.
func New(socket io.Writer, pool *budget.Pool, limit int, fail func(error)) *Outbox {
	o := &Outbox{socket: socket, limit: limit, fail: fail}
	o.account.Pool, o.account.Holder, o.holder.Evict = pool, &o.holder, func() { fail(budget.ErrEvicted) }
	o.filled.L, o.emptied.L = &o.mu, &o.mu
	return o
}

// Holder returns the client's, for the connection's other accounts.
func (o *Outbox) Holder() *budget.Holder { return &o.holder }

// Post takes b over. It blocks while too much waits to be written. If the
// broker has no memory for b even alone, the client is cut off.
func (o *Outbox) Post(b *Batch) {
	o.start.Do(func() { o.writer.Go(o.run) })
	o.mu.Lock()
	defer o.mu.Unlock()
	b.charged = int64(cap(b.Buf) + b.reserved)
	o.held += b.charged
	short := !o.account.Cover(o.held)
	if short && !o.account.Hold(o.held) {
		o.fail(budget.ErrExhausted)
	}
	for (o.posted != nil && o.posted.Weight()+b.Weight() > o.limit) || (short && (o.posted != nil || o.sending)) {
		o.awaitWriter()
	}
	if o.posted != nil {
		o.posted.absorb(b)
		return
	}
	o.posted = b
	// Woken now, the writer would only go back to sleep on the promise (the row "publish-64" of bench).
	if !b.signals(&o.filled) {
		o.filled.Signal()
	}
}

// awaitWriter wakes the writer if a promise was to, since only the writer can give up on one.
func (o *Outbox) awaitWriter() {
	o.filled.Signal()
	o.emptied.Wait()
}

// Drain returns once all that has been posted is written.
func (o *Outbox) Drain() {
	o.mu.Lock()
	defer o.mu.Unlock()
	for o.posted != nil || o.sending {
		o.awaitWriter()
	}
}

// Close is a last Drain, after which nothing may be posted. It closes all accounts of the holder.
func (o *Outbox) Close() {
	o.mu.Lock()
	o.isClosed = true
	o.filled.Signal()
	o.mu.Unlock()
	o.writer.Wait()
	o.account.Pool.CloseHolder(&o.holder)
}

// Send writes at once. It is for a door that has drained the outbox, and alone posts to it.
func (o *Outbox) Send(reply []byte) {
	if len(reply) == 0 {
		return
	}
	if _, err := o.holder.Write(o.socket, reply); err != nil {
		o.fail(err)
	}
}

func (o *Outbox) run() {
	var sent int64
	for b := o.take(0); b != nil; b = o.take(sent) {
		o.sendBatch(b)
		sent = b.charged
		if cap(b.Buf) <= budget.Small || o.account.Pool.Ample() {
			b.Recycle()
		}
	}
}

// take waits for the next batch, after one that was charged so much has been written.
func (o *Outbox) take(sent int64) *Batch {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.held -= sent
	o.sending = false
	o.account.Shrink(o.held)
	o.emptied.Broadcast()
	for o.posted == nil && !o.isClosed {
		o.filled.Wait()
	}
	b := o.posted
	o.posted, o.sending = nil, b != nil
	o.emptied.Broadcast()
	return b
}

// sendBatch fills in a batch's places. It writes before each wait, so the replies
// that one commit decides leave in one system call.
func (o *Outbox) sendBatch(b *Batch) {
	if len(b.places) == 0 {
		o.Send(b.Buf)
		return
	}
	ready := NewBatch()
	defer ready.Recycle()
	ready.RESP3 = b.RESP3
	from := 0
	for _, p := range b.places {
		ready.Buf, from = append(ready.Buf, b.Buf[from:p.at]...), p.at
		if !p.Ready() || len(ready.Buf) > pooledBytes/2 {
			o.Send(ready.Buf)
			ready.Buf = ready.Buf[:0]
		}
		p.Keep(&ready.Writer)
	}
	ready.Buf = append(ready.Buf, b.Buf[from:]...)
	o.Send(ready.Buf)
}
