package resp

import (
	"context"
	"errors"
	"os"
	"slices"
	"time"
)

// maxReadAhead bounds what is read from a client while one of its commands
// waits. Behind more than this, its going is noticed only after the wait.
const maxReadAhead = 1 << 20

// watching runs a command that may take long, and reports whether the client
// went meanwhile. The context ends if it does, and at shutdown. A client that
// shuts only its sending side counts as gone, and still gets its replies.
func (c *conn) watching(run func(context.Context)) (gone bool) {
	c.flush()
	ctx, cancel := context.WithCancel(c.serving)
	defer cancel()
	left := make(chan bool, 1)
	go func() {
		gone := c.readUntilInterrupted()
		if gone {
			cancel()
		}
		left <- gone
	}()
	run(ctx)
	c.interruptRead()
	gone = <-left
	_ = c.socket.SetReadDeadline(time.Time{}) // fails only once closed
	return gone
}

// waiting is watching for a command that is told how long it may wait.
func (c *conn) waiting(wait time.Duration, run func(context.Context)) (gone bool) {
	if wait <= 0 {
		run(c.ctx())
		return false
	}
	return c.watching(run)
}

// readUntilInterrupted keeps what arrives, since reading is the only way to
// learn of the end of a stream. It reports whether that came.
func (c *conn) readUntilInterrupted() (ended bool) {
	for len(c.readAhead) < maxReadAhead && c.ahead.Cover(2*int64(len(c.readAhead))) {
		ahead := slices.Grow(c.readAhead, 512)
		n, err := c.socket.Read(ahead[len(ahead):cap(ahead)])
		c.readAhead = ahead[:len(ahead)+n]
		if err != nil {
			return !errors.Is(err, os.ErrDeadlineExceeded)
		}
	}
	return false
}
