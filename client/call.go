package client

import (
	"sync"
	"time"

	"github.com/fanlog/fanlog/internal/protocol/wire"
)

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
