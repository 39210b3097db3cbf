package resp

import (
	"context"
	"time"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/delivery/live"
	"github.com/fanlog/fanlog/internal/protocol/jsonform"
)

// receiveBytes is the size at which a batch of live messages takes no more.
const receiveBytes = 256 << 10

var errSubscribed = api.ErrExists.Withf("this connection has a subscription: send FL.UNSUBSCRIBE first, or use another connection")

func (c *conn) hasSubscription() bool { return c.subscription != nil || c.subscribedAt != nil }

func (c *conn) subscribe(a *arguments) error {
	namespace, config := a.string(), value[jsonform.SubscribeConfig, api.SubscribeConfig](a)
	err := a.finish()
	if err != nil {
		return err
	}
	if c.hasSubscription() {
		return errSubscribed
	}
	c.subscription, err = c.session.Subscribe(c.serving, namespace, config)
	return c.ok(err)
}

func (c *conn) unsubscribe() {
	if c.subscription != nil {
		c.subscription.Close()
		c.subscription = nil
	}
}

func (c *conn) receive(a *arguments) error {
	wait := a.duration()
	if err := a.finish(); err != nil {
		return err
	}
	buffer := c.subscription
	if buffer == nil {
		return api.ErrNotFound.Withf("this connection has no subscription: send FL.SUBSCRIBE on it first")
	}
	var room [64]*api.Record
	n, err := buffer.Take(room[:]), error(nil)
	if n == 0 {
		c.waiting(wait, func(ctx context.Context) { n, err = awaitRecords(ctx, buffer, room[:], wait) })
	}
	if err != nil {
		return err
	}
	w := c.reply()
	w.Array(2)
	records := w.BeginRecords()
	for ; n > 0; n = buffer.Take(room[:]) {
		for _, r := range room[:n] {
			if c.request.Need(c.ctx(), costOfSending(r)) != nil {
				buffer.AddDropped(1)
				continue
			}
			records.Add(r)
		}
		if records.Size() >= receiveBytes {
			break
		}
	}
	records.End()
	w.Int(buffer.Dropped())
	return nil
}

// costOfSending is about what a live message takes while it is encoded, itself included.
func costOfSending(r *api.Record) int { return 2 * (len(r.Key) + len(r.Value)) }

func awaitRecords(ctx context.Context, buffer *live.Buffer, into []*api.Record, wait time.Duration) (int, error) {
	timeout := time.NewTimer(wait)
	defer timeout.Stop()
	for buffer.Err() == nil {
		select {
		case <-buffer.Ready():
			if n := buffer.Take(into); n > 0 {
				return n, nil
			}
		case <-timeout.C:
			return 0, nil
		case <-ctx.Done():
			return 0, ctx.Err()
		}
	}
	return 0, buffer.Err()
}
