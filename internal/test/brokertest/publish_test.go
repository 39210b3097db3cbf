package brokertest

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/fanlog/fanlog/api"
)

func TestEveryMatchingQueueGetsOneCopy(t *testing.T) {
	each(t, func(b *rig) {
		all := b.queue("all", api.QueueConfig{Filters: []string{"orders/#", "orders/*/created", "orders/eu/created"}})
		notUS := b.queue("not-us", api.QueueConfig{Filters: []string{"orders/>", "!orders/us/>"}})
		prefix := b.queue("prefix", api.QueueConfig{Filters: []string{"orders/u*"}, Syntax: api.SyntaxPrefix})
		b.want("queues", b.send("orders/eu/created", "eu")[0].Queues, 2)
		b.send("orders/us/created", "us")
		b.send("orders", "top")
		all.complete(all.takeAll("eu us top")...)
		notUS.takeAll("eu")
		prefix.takeAll("us")
	})
}

func TestHeadersAndSenderNarrowWhatArrives(t *testing.T) {
	each(t, func(b *rig) {
		match := api.HeaderMatch{"region": {"eu", "uk"}}
		q := b.queue("q", api.QueueConfig{MatchHeaders: match, ExcludeFrom: "me"})
		sub := b.subscribe(api.SubscribeConfig{Filters: []string{"q"}, MatchHeaders: match, ExcludeFrom: "me"})
		for _, m := range [][2]string{{"eu", "you"}, {"us", "you"}, {"uk", ""}, {"eu", "me"}} {
			b.publish(api.Message{Topic: "q", Value: []byte(m[0]), Headers: api.Headers{{Key: "region", Value: m[0]}}, From: m[1]})
		}
		b.send("q", "bare")
		q.takeAll("eu uk")
		b.want("received", received(sub), "eu uk")
	})
}

func TestMessageThatNothingWantsIsNotStored(t *testing.T) {
	each(t, func(b *rig) {
		b.want("result", b.send("nowhere", "a")[0], api.PublishResult{Partition: -1, Offset: -1})
		b.refused(errorOf(b.Publish(ctx, api.Message{Topic: "nowhere", RequireStored: true})), api.ErrNotStored, "require_stored")
		b.want("results of an empty batch", len(b.send("nowhere")), 0)
	})
}

func TestMessageSentByNameReachesThatQueueAlone(t *testing.T) {
	each(t, func(b *rig) {
		inbox := b.queue("inbox", api.QueueConfig{Filters: []string{}})
		all := b.queue("all", api.QueueConfig{Filters: []string{"#"}})
		b.publish(api.Message{Queue: "inbox", Value: []byte("a")})
		b.publish(api.Message{Queue: "inbox", Topic: "note", Value: []byte("b")})
		d := inbox.takeAll("a b")
		b.want("topics", d[0].Topic+" "+d[1].Topic, "direct:inbox note")
		all.has("")
		b.refused(errorOf(b.Publish(ctx, api.Message{Queue: "missing"})), api.ErrNotFound, `"missing"`)
	})
}

func TestMessageArrivesAsItWasSent(t *testing.T) {
	eachDurable(t, func(b *rig) {
		topic := b.topic("t", api.TopicConfig{Partitions: 1})
		q := b.queue("q", api.QueueConfig{Filters: []string{"t/#"}})
		sub := b.subscribe(api.SubscribeConfig{Filters: []string{"t/#"}})
		sent := []api.Message{
			{Topic: "t/é 漢/\"x\"", Key: []byte{0, 255}, Value: []byte("\x00\r\n\xff"), From: "me", Timestamp: time.Date(1999, 1, 2, 3, 4, 5, 6e6, time.UTC),
				Headers: api.Headers{{Key: "b", Value: "1"}, {Key: "a", Value: "\xff"}, {Key: "b", Value: ""}}},
			{Topic: "t", Key: []byte{}, Value: bytes.Repeat([]byte("big"), 100_000)},
			{Topic: "t"},
		}
		var want []string
		for i, result := range must(b.PublishBatch(ctx, sent)) {
			m := sent[i]
			want = append(want, describe(api.Record{ID: result.ID, Topic: m.Topic, Key: m.Key, Value: m.Value, Headers: m.Headers,
				From: m.From, Timestamp: cmp.Or(m.Timestamp, time.Now()), Offset: int64(i)}))
			clear(m.Value) // the broker keeps no slice that it is given
			b.want("live", describe(must(sub.Next(ctx))), want[i])
		}
		b.restart(0)
		topic = must(b.Topic(ctx, topic.Name()))
		for i := range sent {
			b.want("pulled", describe(must(q.Pull(ctx, api.PullOptions{}))[0].Record), want[i])
			b.want("read", describe(must(topic.Read(ctx, api.ReadOptions{Offset: int64(i)})).Messages[0]), want[i])
		}
	})
}

func describe(r api.Record) string {
	return fmt.Sprintf("%s %q key=%q,%t value=%x %q %q %s %d@%d", r.ID, r.Topic, r.Key, r.Key == nil,
		sha256.Sum256(r.Value), r.Headers, r.From, r.Timestamp.UTC(), r.Partition, r.Offset)
}

func TestDedupIDHoldsForItsWindowAcrossRestarts(t *testing.T) {
	eachDurable(t, func(b *rig) {
		b.topic("q", api.TopicConfig{})
		q := b.queue("q", api.QueueConfig{})
		m := api.Message{Topic: "q", Value: []byte("a"), DedupID: "once"}
		both := must(b.PublishBatch(ctx, []api.Message{m, m}))
		duplicate := api.PublishResult{ID: both[0].ID, Stored: true, Duplicate: true, Partition: both[0].Partition, Offset: both[0].Offset}
		b.want("the repeat in the batch", both[1], duplicate)
		b.restart(time.Minute)
		b.want("the repeat after a restart", b.publish(m), duplicate)
		b.want("a duplicate in another namespace", must(b.Namespace("other").Publish(ctx, m)).Duplicate, false)
		pass(61 * time.Second)
		b.want("a duplicate after the window", b.publish(m).Duplicate, false)
		q.takeAll("a a")
	})
}

func TestDedupIDBelongsToItsTopicOrItsQueue(t *testing.T) {
	each(t, func(b *rig) {
		b.topic("o", api.TopicConfig{})
		b.queue("a", api.QueueConfig{})
		b.queue("b", api.QueueConfig{})
		batch := []api.Message{{Topic: "o/created"}, {Topic: "o/paid"}, {Topic: "a"}, {Queue: "a"}, {Queue: "b", Topic: "o/paid"}}
		for i := range batch {
			batch[i].DedupID = "order-1"
		}
		results := append([]api.PublishResult{b.publish(batch[0])}, must(b.PublishBatch(ctx, batch[1:]))...)
		for i, again := range must(b.PublishBatch(ctx, batch)) {
			b.want("duplicates", []bool{results[i].Duplicate, again.Duplicate}, []bool{false, true})
			b.want("id", again.ID, results[i].ID)
		}
	})
}

func TestOnlyAStoredMessagesDedupIDIsRemembered(t *testing.T) {
	each(t, func(b *rig) {
		b.topic("log", api.TopicConfig{})
		m := api.Message{Topic: "q", Value: []byte("a"), DedupID: "once"}
		b.want("stored", must(b.PublishBatch(ctx, []api.Message{m, {Topic: "log", DedupID: "other"}}))[0].Stored, false)
		m.RequireStored = true
		b.refused(errorOf(b.Publish(ctx, m)), api.ErrNotStored)

		q := b.queue("q", api.QueueConfig{MatchHeaders: api.HeaderMatch{"h": {"v"}}})
		unwanted := m
		unwanted.RequireStored, m.Headers = false, api.Headers{{Key: "h", Value: "v"}}
		results := must(b.PublishBatch(ctx, []api.Message{unwanted, m, m}))
		b.want("stored", []bool{results[0].Stored, results[1].Stored}, []bool{false, true})
		b.want("duplicates", []bool{results[1].Duplicate, results[2].Duplicate}, []bool{false, true})
		b.want("purged", must(q.Purge(ctx, api.PurgeOptions{All: true})) == 1, true)
		b.want("a duplicate after a purge", b.publish(m).Duplicate, true)
	})
}

func TestDroppedMessageLeavesItsDedupIDUnused(t *testing.T) {
	each(t, func(b *rig) {
		b.needs(oneLimit)
		q := b.queue("q", api.QueueConfig{MaxMessages: 1, Overflow: api.OverflowDropNewest})
		filler, m := api.Message{Topic: "q", Value: []byte("a")}, api.Message{Topic: "q", Value: []byte("b"), DedupID: "once"}
		required := m
		required.RequireStored = true
		b.refused(errorOf(b.PublishBatch(ctx, []api.Message{filler, m, required})), api.ErrNotStored)
		b.want("the repeat", must(b.PublishBatch(ctx, []api.Message{filler, m, m}))[2], api.PublishResult{Partition: -1, Offset: -1})
		q.complete(q.take("a")...)
		b.publish(m)
		q.takeAll("b")
	})
}

func TestRefusedPublishLeavesItsDedupIDUnused(t *testing.T) {
	each(t, func(b *rig) {
		b.needs(oneLimit)
		q := b.queue("q", api.QueueConfig{MaxMessages: 1})
		b.send("q", "a")
		m := api.Message{Topic: "q", Value: []byte("b"), DedupID: "once"}
		b.refused(errorOf(b.Publish(ctx, m)), api.ErrQueueFull)
		q.complete(q.take("a")...)
		b.publish(m)
		q.takeAll("b")
	})
}

func TestEachPublishersOrderHolds(t *testing.T) {
	each(t, func(b *rig) {
		const publishers, count = 8, 25
		q := b.queue("q", api.QueueConfig{})
		sub := b.subscribe(api.SubscribeConfig{Filters: []string{"q"}})
		var all sync.WaitGroup
		for p := range publishers {
			all.Go(func() {
				for i := range count {
					if _, err := b.Publish(ctx, api.Message{Topic: "q", Value: fmt.Appendf(nil, "%d:%d", p, i)}); err != nil {
						b.t.Error(err)
					}
				}
			})
		}
		all.Wait()
		for _, got := range []string{received(sub), delivered(must(q.Pull(ctx, api.PullOptions{Limit: 1000})))} {
			byPublisher := make(map[string][]string)
			for value := range strings.FieldsSeq(got) {
				p, i, _ := strings.Cut(value, ":")
				byPublisher[p] = append(byPublisher[p], i)
			}
			for _, p := range numbers(publishers) {
				b.want("messages of "+p, byPublisher[p], numbers(count))
			}
		}
	})
}
