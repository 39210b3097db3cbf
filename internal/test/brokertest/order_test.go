package brokertest

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/fanlog/fanlog/api"
)

func TestOneMessageOfAKeyIsOutAtATime(t *testing.T) {
	each(t, func(b *rig) {
		q := b.queue("q", api.QueueConfig{Order: api.OrderKey})
		b.sendKeyed("q", "a1", "a2", "b1", "a3", "b2")
		b.send("q", "keyless", "keyless")
		d := q.takeAll("a1 b1 keyless keyless")
		q.has("pending=3 blocked=3 active=4")
		q.complete(d[1:]...)
		q.complete(q.takeAll("b2")...)
		q.complete(d[0])
		q.takeAll("a2")
	})
}

func TestKeyIsHeldThroughOverdueBackoffAndRestart(t *testing.T) {
	eachDurable(t, func(b *rig) {
		q := b.queue("q", api.QueueConfig{Order: api.OrderKey, Backoff: api.Backoff{Initial: 20 * time.Second}})
		b.sendKeyed("q", "a1", "a2")
		q.takeAll("a1")
		pass(31 * time.Second)
		q.takeAll("")
		pass(30 * time.Second)
		b.restart(0)
		q.takeAll("")
		q.has("scheduled=1 pending=1 blocked=1")
		pass(20 * time.Second)
		q.complete(q.takeAll("a1")...)
		q.takeAll("a2")
	})
}

func TestFailedMessageBlocksItsKeyOrLetsItGo(t *testing.T) {
	each(t, func(b *rig) {
		block := b.queue("block", api.QueueConfig{Filters: []string{"t"}, Order: api.OrderKey})
		skip := b.queue("skip", api.QueueConfig{Filters: []string{"t"}, Order: api.OrderKey, OnFailure: api.OnFailureSkip})
		b.sendKeyed("t", "a1", "a2")
		skip.failForGood("no", skip.takeAll("a1")...)
		skip.takeAll("a2")

		block.failForGood("no", block.takeAll("a1")...)
		block.takeAll("")
		must(block.Retry(ctx, api.RetryOptions{All: true}))
		block.failForGood("no", block.takeAll("a1")...)
		must(block.Purge(ctx, api.PurgeOptions{All: true, State: api.StateFailed}))
		block.takeAll("a2")
	})
}

func TestHotKeyDoesNotStallTheOthers(t *testing.T) {
	each(t, func(b *rig) {
		q := b.queue("q", api.QueueConfig{Order: api.OrderKey})
		hot := slices.Repeat([]string{"hot"}, 10_000)
		for range 10 {
			b.sendKeyed("q", hot...)
		}
		b.sendKeyed("q", "cold")
		q.take("hot")
		q.pull(api.PullOptions{Wait: time.Second}, "cold")
	})
}

func TestPriorityOvertakesButNeverWithinAKey(t *testing.T) {
	each(t, func(b *rig) {
		b.needs(oneOrder)
		plain := b.queue("plain", api.QueueConfig{Filters: []string{"t"}})
		keyed := b.queue("keyed", api.QueueConfig{Filters: []string{"t"}, Order: api.OrderKey})
		for _, value := range []string{"a0", "b5", "a9", "c5", "d0"} {
			b.publish(api.Message{Topic: "t", Key: []byte(value[:1]), Value: []byte(value), Priority: int(value[1] - '0')})
		}
		b.want("pending", listed(plain.browse(api.StatePending)), "a9 b5 c5 a0 d0")
		plain.takeAll("a9 b5 c5 a0 d0")
		keyed.complete(keyed.takeAll("b5 c5 a0 d0")...)
		keyed.takeAll("a9")
	})
}

func TestQueueKeepsPublishOrderAcrossLogsAndPartitions(t *testing.T) {
	each(t, func(b *rig) {
		b.topic("t0", api.TopicConfig{Partitions: 4})
		b.topic("t1", api.TopicConfig{Partitions: 2, Compression: api.CompressionLZ4})
		q := b.queue("q", api.QueueConfig{Filters: []string{"*"}})
		var batch []api.Message
		for i, value := range numbers(60) {
			batch = append(batch, api.Message{Topic: fmt.Sprint("t", i%3), Key: []byte(value), Value: []byte(value)})
		}
		must(b.PublishBatch(ctx, batch[:25]))
		must(b.PublishBatch(ctx, batch[25:]))
		q.takeAll(strings.Join(numbers(60), " "))
	})
}

func TestScheduledMessageWaitsInQueuesOnly(t *testing.T) {
	each(t, func(b *rig) {
		q := b.queue("q", api.QueueConfig{})
		sub := b.subscribe(api.SubscribeConfig{Filters: []string{"q"}})
		b.publish(api.Message{Topic: "q", Value: []byte("late"), DeliverAfter: time.Minute})
		b.publish(api.Message{Topic: "q", Value: []byte("soon"), DeliverAt: time.Now().Add(10 * time.Second)})
		b.publish(api.Message{Topic: "q", Value: []byte("past"), DeliverAt: time.Now().Add(-time.Hour)})
		b.want("received", received(sub), "late soon past")
		b.want("scheduled", listed(q.browse(api.StateScheduled)), "soon late")
		q.complete(q.takeAll("past")...)
		began := time.Now()
		q.pull(api.PullOptions{Wait: time.Minute}, "soon")
		b.want("waited", time.Since(began).Round(time.Second), 10*time.Second)
	})
}
