package brokertest

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/fanlog/fanlog/api"
)

func deadTo(queue string, on ...api.DeadReason) api.DeadLetter {
	return api.DeadLetter{Queue: queue, On: on}
}

func TestFailedMessageBecomesADeadLetter(t *testing.T) {
	each(t, func(b *rig) {
		dead := b.queue("dead", api.QueueConfig{})
		q := b.queue("q", api.QueueConfig{MaxAttempts: 2, Backoff: api.Backoff{Initial: api.None}, DeadLetter: deadTo("dead")})
		b.want("the setting", q.info().Config.DeadLetter, deadTo("dead", api.DeadFailed))
		b.publish(api.Message{
			Topic: "q", Key: []byte("k"), Value: []byte("a"), From: "shop", ReplyTo: "back", Priority: 3, TTL: time.Minute,
			Headers: api.Headers{{Key: "traceparent", Value: "00-1"}},
		})
		for _, text := range []string{"first", "second"} {
			check(q.Fail(ctx, api.Failure{Error: text}, receipts(q.take("a"))...))
		}
		pass(time.Hour)
		q.has("")
		b.want("dead letters", q.info().Counts.DeadLettered, int64(1))
		b.want("priority", dead.browse("")[0].Priority, 3)
		d := dead.takeAll("a")[0]
		b.mentions(must(b.Why(ctx, api.WhyQuery{ID: d.ID})).Queues[0].Summary, `dead letter of queue "q" (failed)`)
		b.want("what it keeps", []string{d.Topic, string(d.Key), d.From, d.ReplyTo}, []string{"q", "k", "shop", "back"})
		b.want("headers", d.Headers, api.Headers{
			{Key: "traceparent", Value: "00-1"}, {Key: "fanlog-dead-queue", Value: "q"}, {Key: "fanlog-dead-reason", Value: "failed"},
			{Key: "fanlog-dead-error", Value: "second"}, {Key: "fanlog-dead-attempts", Value: "2"},
		})
	})
}

func TestDeadLetterToATopicReachesAllWhoWantIt(t *testing.T) {
	each(t, func(b *rig) {
		q := b.queue("q", api.QueueConfig{Order: api.OrderKey, DeadLetter: api.DeadLetter{Topic: "dead/q"}})
		b.sendKeyed("q", "a1", "a2", "a3")
		q.failForGood("boom", q.takeAll("a1")...)
		pass(0)
		q.has("pending=2 blocked=2 failed=1")
		b.mentions(q.browse(api.StateFailed)[0].Error, "dead letter", "no queue or created topic", "boom")

		one, other := b.queue("one", api.QueueConfig{Filters: []string{"dead/#"}}), b.queue("other", api.QueueConfig{Filters: []string{"dead/q"}})
		must(q.Retry(ctx, api.RetryOptions{All: true}))
		q.failForGood("boom", q.takeAll("a1")...)
		pass(0)
		q.takeAll("a2")
		one.takeAll("a1")
		d := other.takeAll("a1")[0]
		b.want("topics", []string{d.Topic, d.Headers.Get(api.HeaderDeadTopic)}, []string{"dead/q", "q"})
	})
}

func TestDeadLetterStaysFailedWithoutRoomOrTarget(t *testing.T) {
	each(t, func(b *rig) {
		dead := b.queue("dead", api.QueueConfig{MaxMessages: 2, Overflow: api.OverflowDropNewest})
		q := b.queue("q", api.QueueConfig{DeadLetter: deadTo("dead")})
		b.send("q", "a", "b", "c", "d")
		q.failForGood("boom", q.take("a b c")...)
		pass(0)
		dead.takeAll("a b")
		check(b.DeleteQueue(ctx, "dead", api.DeleteQueueOptions{}))
		check(q.alter(func(c *api.QueueConfig) { c.Lease = time.Minute }))
		q.failForGood("bang", q.take("d")...)
		pass(time.Hour)
		q.has("failed=2")
		failed := q.browse(api.StateFailed)
		b.mentions(failed[0].Error, "full", "boom")
		b.mentions(failed[1].Error, `"dead" does not exist`, "bang")
	})
}

func TestExpiredMessageIsADeadLetterOnTime(t *testing.T) {
	each(t, func(b *rig) {
		work := b.queue("work", api.QueueConfig{})
		wait := b.queue("wait", api.QueueConfig{TTL: time.Second, DeadLetter: deadTo("work", api.DeadExpired)})
		began := time.Now()
		b.send("wait", "a")
		pass(10 * time.Millisecond)
		b.send("wait", "b")
		pass(500 * time.Millisecond)
		b.send("wait", numbers(5000)...) // which would space the sweeps by 50 ms
		for i, due := range []time.Duration{time.Second, 1010 * time.Millisecond} {
			d := must(work.await("")())[0]
			b.want("delivered", []any{string(d.Value), time.Since(began), d.Headers.Get(api.HeaderDeadReason)}, []any{"ab"[i : i+1], due, "expired"})
		}
		pass(time.Second)
		wait.has("expired=5002")
		work.takeAll(strings.Join(numbers(5000), " "))
	})
}

func TestDroppedMessagesAreDeadLetters(t *testing.T) {
	each(t, func(b *rig) {
		for overflow, want := range map[api.Overflow][2]string{api.OverflowDropOldest: {"d e", "a b c"}, api.OverflowDropNewest: {"a b", "c d e"}} {
			name := string(overflow)
			dead := b.queue("dead-"+name, api.QueueConfig{})
			q := b.queue(name, api.QueueConfig{MaxMessages: 2, Overflow: overflow, DeadLetter: deadTo(dead.Name(), api.DeadDropped)})
			b.send(name, "a", "b", "c")
			b.send(name, "d", "e")
			pass(0)
			q.has("pending=2 dropped=3")
			q.takeAll(want[0])
			b.want("reason", dead.takeAll(want[1])[0].Headers.Get(api.HeaderDeadReason), "dropped")
		}
	})
}

func TestQueueThatCannotSendWhatItDropsStaysBounded(t *testing.T) {
	eachDurable(t, func(b *rig) {
		b.queue("dead", api.QueueConfig{})
		q := b.queue("q", api.QueueConfig{MaxMessages: 3, Overflow: api.OverflowDropOldest, DeadLetter: deadTo("dead", api.DeadDropped)})
		check(b.DeleteQueue(ctx, "dead", api.DeleteQueueOptions{}))
		accepted := 0
		for _, value := range numbers(20) {
			if _, err := b.Publish(ctx, api.Message{Topic: "q", Value: []byte(value)}); !errors.Is(err, api.ErrQueueFull) {
				check(err)
				accepted++
			}
			pass(0)
		}
		b.want("accepted", accepted, 6)
		b.restart(0)
		q.has("pending=3 failed=3")
		b.refused(errorOf(b.Publish(ctx, api.Message{Topic: "q"})), api.ErrQueueFull)
		must(q.Purge(ctx, api.PurgeOptions{All: true, State: api.StateFailed}))
		b.send("q", "again")
	})
}

func TestCycleOfDeadLettersEnds(t *testing.T) {
	each(t, func(b *rig) {
		x := b.queue("x", api.QueueConfig{TTL: time.Second})
		y := b.queue("y", api.QueueConfig{TTL: time.Second, DeadLetter: deadTo("x", api.DeadExpired)})
		check(x.alter(func(c *api.QueueConfig) { c.DeadLetter = deadTo("y", api.DeadExpired) }))
		b.send("x", "a")
		pass(time.Hour)
		x.has("failed=1 expired=1")
		y.has("expired=1")
		stuck := x.browse(api.StateFailed)[0]
		b.mentions(stuck.Error, "cycle")
		b.want("headers", len(stuck.Headers), 4)

		// A message that somebody publishes again starts anew, whatever its headers say.
		b.publish(api.Message{Topic: "y", Headers: stuck.Headers})
		pass(1500 * time.Millisecond)
		y.has("expired=2")
	})
}

func TestWrongDeadLetterIsRefused(t *testing.T) {
	each(t, func(b *rig) {
		b.queue("dead", api.QueueConfig{})
		b.queue("end", api.QueueConfig{Kind: api.KindEndpoint})
		for words, wrong := range map[string]api.DeadLetter{
			"does not exist": {Queue: "missing"}, "itself": {Queue: "q"}, "endpoint": {Queue: "end"}, "level 2": {Topic: "dead/#"},
			"both": {Queue: "dead", Topic: "dead"}, "item 2": deadTo("dead", api.DeadFailed, "lost"), "not where": deadTo("", api.DeadFailed),
		} {
			b.refused(errorOf(b.CreateQueue(ctx, "q", api.QueueConfig{DeadLetter: wrong})), api.ErrInvalid, "dead_letter", words)
		}
		q := b.queue("q", api.QueueConfig{DeadLetter: deadTo("dead")})
		must(b.EnsureQueue(ctx, "q", api.QueueConfig{DeadLetter: deadTo("dead")}))
		b.refused(errorOf(b.EnsureQueue(ctx, "q", api.QueueConfig{DeadLetter: api.DeadLetter{Topic: "t"}})), api.ErrConfigMismatch, "dead_letter")
		check(q.alter(func(c *api.QueueConfig) { c.DeadLetter = api.DeadLetter{} }))
		b.want("the setting", q.info().Config.DeadLetter, api.DeadLetter{})
	})
}
