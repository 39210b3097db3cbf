package brokertest

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/fanlog/fanlog/api"
)

func (b *rig) subscribe(config api.SubscribeConfig) api.Subscription {
	return must(b.Subscribe(ctx, config))
}

// received returns the values of all that a subscription has been sent.
func received(sub api.Subscription) string {
	short, cancel := context.WithTimeout(ctx, time.Millisecond)
	defer cancel()
	var all []api.Record
	for records := make([]api.Record, 64); ; {
		n, err := sub.Receive(short, records)
		if errors.Is(err, context.DeadlineExceeded) {
			return values(all)
		}
		all = append(all, records[:must(n, err)]...)
	}
}

func TestSubscriptionGetsWhatFollowsItOnce(t *testing.T) {
	each(t, func(b *rig) {
		b.send("news/a", "before")
		sub := b.subscribe(api.SubscribeConfig{Filters: []string{"news/#", "news/+"}})
		b.want("result", b.send("news/a", "a")[0], api.PublishResult{Subscribers: 1, Partition: -1, Offset: -1})
		b.send("other", "b")
		b.want("received", received(sub), "a")

		next := later(func() (api.Record, error) { return sub.Next(ctx) })
		check(sub.Close())
		check(sub.Close())
		b.refused(errorOf(next()), api.ErrClosed)
		pass(0)
		b.want("subscribers", b.send("news/a", "after")[0].Subscribers, 0)
	})
}

func TestSlowSubscriberHurtsOnlyItself(t *testing.T) {
	each(t, func(b *rig) {
		slow := b.subscribe(api.SubscribeConfig{Filters: []string{"t"}, BufferBytes: 8 << 10})
		quick := b.subscribe(api.SubscribeConfig{Filters: []string{"t"}})
		value := strings.Repeat("x", 1000)
		for range 200 {
			b.send("t", value)
			must(quick.Next(ctx))
		}
		pass(time.Second)
		kept := len(strings.Fields(received(slow)))
		b.want("the buffer held some, and no more than its size", kept > 0 && kept <= 8, true)
		b.want("dropped", []int64{slow.Dropped(), quick.Dropped()}, []int64{int64(200 - kept), 0})
	})
}
