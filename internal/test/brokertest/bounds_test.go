package brokertest

import (
	"testing"
	"time"

	"github.com/fanlog/fanlog/api"
)

func TestFullQueueRefusesTheWholePublish(t *testing.T) {
	each(t, func(b *rig) {
		topic := b.topic("t", api.TopicConfig{Partitions: 1})
		small := b.queue("small", api.QueueConfig{Filters: []string{"t"}, MaxMessages: 2})
		roomy := b.queue("roomy", api.QueueConfig{Filters: []string{"t", "u"}})
		sub := b.subscribe(api.SubscribeConfig{Filters: []string{"t", "u"}})
		b.send("t", "a")
		_, err := b.PublishBatch(ctx, []api.Message{{Topic: "u"}, {Topic: "t"}, {Topic: "t"}})
		b.refused(err, api.ErrQueueFull, `"small"`, "max_messages")
		roomy.has("pending=1")
		b.want("received", received(sub), "a")

		b.send("t", "b")
		d := small.take("a b")
		small.failForGood("no", d[0])
		b.refused(errorOf(b.Publish(ctx, api.Message{Topic: "t"})), api.ErrQueueFull)
		small.complete(d[1])
		b.send("t", "c")
		b.want("the log", read(topic, api.ReadOptions{}), "a b c")
	})
}

func TestMaxBytesCountsKeysValuesAndHeaders(t *testing.T) {
	each(t, func(b *rig) {
		q := b.queue("q", api.QueueConfig{MaxBytes: 20})
		m := api.Message{Topic: "q", Key: []byte("kk"), Value: []byte("vvvv"), Headers: api.Headers{{Key: "hh", Value: "xx"}}}
		b.publish(m)
		b.publish(m)
		b.want("pinned bytes", q.info().PinnedBytes, int64(20))
		b.refused(errorOf(b.Publish(ctx, m)), api.ErrQueueFull, "max_bytes")
		q.complete(q.take("vvvv")...)
		b.publish(m)
	})
}

func TestOverflowDropsTheOldestOrTheNewest(t *testing.T) {
	each(t, func(b *rig) {
		oldest := b.queue("oldest", api.QueueConfig{Filters: []string{"t"}, MaxMessages: 3, Overflow: api.OverflowDropOldest})
		newest := b.queue("newest", api.QueueConfig{Filters: []string{"t"}, MaxMessages: 3, Overflow: api.OverflowDropNewest})
		b.send("t", "a", "b")
		oldest.take("a")
		b.send("t", "c", "d", "e")
		oldest.has("pending=2 active=1 dropped=2")
		oldest.takeAll("d e")
		newest.has("pending=3 dropped=2")
		newest.takeAll("a b c")
	})
}

func TestTTLRunsFromWhenAMessageIsDue(t *testing.T) {
	each(t, func(b *rig) {
		q := b.queue("q", api.QueueConfig{TTL: time.Minute})
		b.send("q", "plain")
		b.publish(api.Message{Topic: "q", Value: []byte("brief"), TTL: 10 * time.Second})
		b.publish(api.Message{Topic: "q", Value: []byte("later"), DeliverAfter: 30 * time.Second})
		pass(15 * time.Second)
		b.want("age", q.info().OldestPendingAge, 15*time.Second)
		pass(50 * time.Second)
		q.has("pending=1 expired=2")
		q.takeAll("later")
	})
}

func TestExpiredMessageIsNeverDelivered(t *testing.T) {
	each(t, func(b *rig) {
		q := b.queue("q", api.QueueConfig{})
		b.send("q", "a")
		b.publish(api.Message{Topic: "q", Value: []byte("brief"), TTL: time.Second})
		b.send("q", "b")
		pass(2 * time.Second)
		q.takeAll("a b")
		q.has("active=2 expired=1")
	})
}

func TestOnlyTheLatestCompletedAreKept(t *testing.T) {
	each(t, func(b *rig) {
		two := b.queue("two", api.QueueConfig{Filters: []string{"t"}, KeepCompleted: 2})
		none := b.queue("none", api.QueueConfig{Filters: []string{"t"}, KeepCompleted: api.None})
		b.send("t", "a", "b", "c")
		two.complete(two.take("a b c")...)
		b.want("completed", listed(two.browse(api.StateCompleted)), "b c")
		d := none.take("a b c")
		none.complete(d...)
		none.complete(d...)
		none.has("")
		b.want("total", none.info().Counts.TotalCompleted, int64(3))
	})
}
