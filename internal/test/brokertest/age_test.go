package brokertest

import (
	"testing"
	"time"

	"github.com/fanlog/fanlog/api"
)

func (q *mailbox) hasAge(want time.Duration) {
	q.b.t.Helper()
	q.b.want("age", q.info().OldestPendingAge.Round(time.Second), want)
}

func TestAgeCountsFromWhenAMessageWasDue(t *testing.T) {
	eachDurable(t, func(b *rig) {
		b.topic("q", api.TopicConfig{})
		q := b.queue("q", api.QueueConfig{})
		began := time.Now()
		b.publish(api.Message{Topic: "q", Value: []byte("a"), DeliverAfter: 6 * time.Second})
		pass(7 * time.Second)
		q.hasAge(time.Second)
		check(q.Release(ctx, q.take("a")[0].Receipt))
		b.restart(time.Second)
		q.hasAge(2 * time.Second)

		check(q.Fail(ctx, api.Failure{RetryAfter: time.Hour}, q.take("a")[0].Receipt))
		pass(time.Hour + 3*time.Second)
		q.hasAge(3 * time.Second)

		q.failForGood("no", q.take("a")...)
		pass(time.Hour)
		must(q.Retry(ctx, api.RetryOptions{All: true}))
		pass(4 * time.Second)
		q.hasAge(4 * time.Second)

		q.complete(q.take("a")...)
		must(q.Replay(ctx, api.ReplayOptions{Since: began}))
		pass(5 * time.Second)
		q.hasAge(5 * time.Second)
		since := b.queue("since", api.QueueConfig{Filters: []string{"q"}, Since: began})
		pass(time.Second)
		since.hasAge(time.Second)
	})
}

func TestMessageThatFallsDueDoesNotHideOneThatHasWaitedLonger(t *testing.T) {
	each(t, func(b *rig) {
		q := b.queue("q", api.QueueConfig{})
		b.publish(api.Message{Topic: "q", Value: []byte("first"), DeliverAfter: time.Hour})
		pass(time.Minute)
		b.send("q", "second")
		pass(time.Hour)
		q.hasAge(time.Hour)
	})
}
