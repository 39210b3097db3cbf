package mqtt

import (
	"context"
	"errors"
	"time"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/base/backoff"
	"github.com/fanlog/fanlog/internal/broker"
	"github.com/fanlog/fanlog/internal/door/mqtt/packet"
	"github.com/fanlog/fanlog/internal/storage/envelope"
)

// maxSharePull bounds what a member takes in one turn.
const maxSharePull = 256

// fullPause is how long a member leaves its turns to the others, when not even one message has found room.
const fullPause = 250 * time.Millisecond

// feedFromShare takes a member's turns at a shared subscription, until ctx ends.
func (c *conn) feedFromShare(ctx context.Context, s *subscription) error {
	ctx, request := c.withRequest(ctx)
	defer request.Close()
	for most := maxSharePull; ; {
		request.Reset()
		limit, err := c.awaitTurn(ctx, s)
		var pulled []api.Delivery
		if err == nil {
			err = s.share.Pull(ctx, min(limit, most), func(d *api.Delivery) { pulled = append(pulled, *d) })
		}
		if err == nil {
			err = c.sendShared(ctx, s, pulled)
		}
		switch {
		case ctx.Err() != nil:
			return nil
		case err == nil:
			most = min(2*most, maxSharePull)
		case !errors.Is(err, api.ErrQueueFull) && !errors.Is(err, api.ErrDiskFull):
			return err
		case len(pulled) > 1: // they are back in the share, and fewer may fit in the session
			most = len(pulled) / 2
		default:
			backoff.Sleep(ctx, fullPause)
		}
	}
}

// awaitTurn waits until the member can take messages, and returns how many.
func (c *conn) awaitTurn(ctx context.Context, s *subscription) (most int, err error) {
	most = maxSharePull
	if c.mqttSession != nil && s.QoS == 2 {
		most, err = c.mqttSession.AwaitRoom(ctx, most)
		if err != nil {
			return 0, err
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.awaitRoom(ctx, 0)
	return min(c.window.size-len(c.window.inflight), most), ctx.Err()
}

// sendShared sends what a member has pulled. At QoS 2 a message must stay with
// the session that it was first sent to, so a stored one takes it into its own queue.
func (c *conn) sendShared(ctx context.Context, s *subscription, pulled []api.Delivery) error {
	var done, unsent, moved []api.Receipt
	var copies []api.Message
	var users []string
	var d packet.Delivery
	c.mu.Lock()
	for i := range pulled {
		r, receipt := &pulled[i].Record, pulled[i].Receipt
		c.describe(r, &d)
		address(&d, min(s.QoS, envelope.QoS(r.Envelope)), s.RetainAsPublished && envelope.Retain(r.Envelope), s.ID)
		if ctx.Err() != nil {
			unsent = append(unsent, receipt)
		} else if d.QoS == 2 && c.mqttSession != nil {
			moved, copies, users = append(moved, receipt), append(copies, copyFor(r, &d, s.ID)), append(users, r.User)
		} else if outcome := c.send(ctx, &d, inflight{share: s.share, receipt: receipt}); outcome == stopped {
			unsent = append(unsent, receipt)
		} else if outcome == sent && d.QoS == 0 {
			done = append(done, receipt)
		}
	}
	c.flush()
	c.mu.Unlock()
	var err error
	if len(moved) > 0 {
		err = s.share.Move(c.server.Alive, moved, copies, users, c.mqttSession)
		if err != nil {
			unsent = append(unsent, moved...)
		}
	}
	s.share.Settle(broker.Complete, done)
	s.share.Settle(broker.Release, unsent)
	return err
}

func copyFor(r *api.Record, d *packet.Delivery, id uint32) api.Message {
	m := api.Message{
		Topic: r.Topic, Key: r.Key, Value: r.Value, Headers: r.Headers, From: r.From, Timestamp: r.Timestamp,
		ReplyTo: r.ReplyTo, CorrelationID: r.CorrelationID, Envelope: envelope.Address(r.Envelope, d.QoS, d.Retain, id),
	}
	if lifetime, ok := packet.Lifetime(d.Properties); ok {
		m.TTL = max(lifetime-d.Waited, time.Millisecond)
	}
	return m
}
