package resp

import (
	"context"
	"sync"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/broker"
	"github.com/fanlog/fanlog/internal/door/outbox"
	"github.com/fanlog/fanlog/internal/protocol/wire"
)

// forwarding is how a connection has other shards run its commands.
type forwarding struct {
	upstreams    map[broker.ShardID]*upstream
	readers      sync.WaitGroup
	subscribedAt *upstream // of FL.SUBSCRIBE, if that went elsewhere
	// unreachable fails the commands that were read together after one attempt.
	unreachable map[broker.ShardID]error

	// unsent has commands for only one upstream. If it had more, the write to one could wait for the
	// outbox, and that for the reply to a command which is not yet written to another.
	unsent   *outbox.Batch
	unsentTo *upstream
}

// forward has another shard run a command.
func (c *conn) forward(cmd *command, words [][]byte, to broker.ShardID) error {
	c.proposeBatch()
	if !cmd.pipelined {
		c.awaitEarlier()
	}
	switch {
	case cmd.leaves == aListener:
		return c.handOver(to, words)
	case cmd.leaves == aSubscription && c.hasSubscription():
		return errSubscribed
	}
	size := 0
	for _, word := range words {
		size += len(word)
	}
	numbered := cmd.leaves == aSequence && len(words)-1 > cmd.required
	u, err := c.beginCommand(to, size, numbered || cmd.leaves == aTie)
	if err != nil {
		if numbered && c.unreachable[to] != nil {
			c.end(err) // or else the next publish could overtake this one
		}
		return err
	}
	c.unsent.Command(words)
	c.replies.Reserve(forwarded{u, !cmd.repeatable}, size)
	if cmd.pipelined {
		return nil
	}
	succeeded := c.awaitReply(u, cmd.waits)
	switch {
	case succeeded && cmd.leaves == aSubscription:
		c.subscribedAt = u
		if !u.setSubscribed(true) {
			c.end(errUpstreamEnded(to))
		}
	case succeeded && cmd.leaves == noSubscription:
		c.subscribedAt = nil
		u.setSubscribed(false)
	}
	return nil
}

// beginCommand makes ready for one of about size bytes. The caller must add it to unsent, and reserve its reply.
func (c *conn) beginCommand(to broker.ShardID, size int, lasting bool) (*upstream, error) {
	if err := c.request.Need(c.ctx(), size); err != nil {
		return nil, err
	}
	if c.unsentTo != nil && c.unsentTo.shard != to {
		c.flush()
	}
	u, err := c.upstreamFor(to, lasting)
	if err != nil {
		return nil, err
	}
	if c.unsent == nil {
		c.unsent, c.unsentTo = outbox.NewBatch(), u
	}
	c.reply()
	return u, nil
}

// upstreamFor returns one that expects a command.
func (c *conn) upstreamFor(to broker.ShardID, lasting bool) (*upstream, error) {
	if u := c.upstreams[to]; u != nil {
		switch counted, replaceable := u.expect(lasting); {
		case counted:
			return u, nil
		case !replaceable:
			return nil, errUpstreamEnded(to)
		}
		delete(c.upstreams, to)
	}
	if err := c.mayLeave(to); err != nil {
		return nil, err
	}
	if err := c.unreachable[to]; err != nil {
		return nil, err
	}
	if c.upstreams == nil {
		c.upstreams, c.unreachable = map[broker.ShardID]*upstream{}, map[broker.ShardID]error{}
	}
	u, err := c.dial(to, lasting)
	if err != nil {
		c.unreachable[to] = err
		return nil, err
	}
	c.upstreams[to] = u
	return u, nil
}

func (c *conn) dial(to broker.ShardID, lasting bool) (*upstream, error) {
	if c.serving.Err() != nil {
		return nil, errCutShort
	}
	c.flush() // since an election may have to be waited out
	socket, err := c.server.router.Dial(c.server.Serving, to, "resp", c.origin(true))
	if err != nil {
		return nil, err
	}
	u := c.startUpstream(to, socket, func() { c.end(errUpstreamEnded(to)) })
	if counted, _ := u.expect(lasting); !counted {
		return nil, errUpstreamEnded(to)
	}
	return u, nil
}

// sendUnsent must follow the posting of those commands' places, so that their replies are taken while it blocks.
func (c *conn) sendUnsent() {
	if c.unsent != nil {
		c.unsentTo.write(c.unsent.Buf)
		c.unsent.Recycle()
		c.unsent, c.unsentTo = nil, nil
	}
}

// awaitReply reports whether the last command succeeded.
func (c *conn) awaitReply(u *upstream, waits bool) (succeeded bool) {
	if !waits {
		c.flush()
		return u.await()
	}
	c.watching(func(ctx context.Context) {
		hangUp := func() { u.closeWrite(c.server.Serving.Err() != nil) }
		stop := context.AfterFunc(ctx, hangUp)
		succeeded = u.await()
		if !stop() {
			hangUp() // which must have begun before the next command comes
		}
	})
	return succeeded
}

// awaitEarlier returns once the earlier commands have had their effects, in whichever shard.
func (c *conn) awaitEarlier() {
	if c.unsent != nil {
		c.flush()
	}
	c.awaitProposals()
	for _, u := range c.upstreams {
		u.await()
	}
}

// dropUpstreams returns once the other doors have let go of the client. No command may be under way.
func (c *conn) dropUpstreams() {
	for _, u := range c.upstreams {
		u.closeWrite(c.server.Serving.Err() != nil)
	}
	c.readers.Wait()
	clear(c.upstreams)
	c.subscribedAt = nil
}

// forwarded is the reply to a command that another shard runs.
type forwarded struct {
	from    *upstream
	changes bool
}

func (f forwarded) Ready() bool { return f.from.ready() }

func (f forwarded) Keep(w *wire.Writer) {
	if frame, err := f.from.take(f.changes); err != nil {
		w.Error(err)
	} else {
		w.Buf = append(w.Buf, frame...)
	}
}

// forwardTransaction sends its messages as one publish, from whose results the reply is made here.
func (c *conn) forwardTransaction(t *transaction, namespace string, to broker.ShardID, write answer) error {
	if len(t.messages) == 0 {
		write(c.reply(), nil)
		return nil
	}
	if err := c.request.Need(c.ctx(), t.weight()); err != nil {
		return err
	}
	var publish wire.Writer
	publish.Array(3)
	publish.String("FL.PUBLISH")
	publish.String(namespace)
	publish.Messages(t.messages)
	if limit := c.server.maxFrame(); len(publish.Buf) > limit {
		return wire.FrameTooLarge(limit)
	}
	u, err := c.beginCommand(to, len(publish.Buf), false)
	if err != nil {
		return err
	}
	c.unsent.Buf = append(c.unsent.Buf, publish.Buf...)
	c.replies.Reserve(forwardedTransaction{u, len(t.messages), write}, t.weight())
	return nil
}

type forwardedTransaction struct {
	from     *upstream
	messages int
	write    answer
}

func (f forwardedTransaction) Ready() bool { return f.from.ready() }

func (f forwardedTransaction) Keep(w *wire.Writer) {
	frame, err := f.from.take(true)
	if err != nil {
		w.Error(err)
		return
	}
	if wire.Kind(frame[0]) == wire.KindError {
		w.Buf = append(w.Buf, frame...)
		return
	}
	reply, _ := wire.ParseFrame(frame) // one that cannot be read has no results
	results, err := wire.ParseResults(nil, reply.Bytes)
	if err != nil || len(results) != f.messages {
		w.Error(api.ErrOutcomeUnknown.Withf("the answer of shard %d cannot be read: check that all nodes run the same release", f.from.shard))
		return
	}
	f.write(w, results)
}
