package brokertest

import (
	"fmt"
	"testing"
	"time"

	"github.com/fanlog/fanlog/api"
)

func TestEachQueueHasExactlyItsUnfinishedMessagesAfterARestart(t *testing.T) {
	eachDurable(t, func(b *rig) {
		all := b.queue("all", api.QueueConfig{Filters: []string{"orders/#"}})
		created := b.queue("created", api.QueueConfig{Filters: []string{"orders/*/created"}})
		b.send("orders/eu/created", "a", "b", "c")
		b.send("orders/eu/paid", "d", "e", "f")
		d := all.take("a b c d e")
		all.complete(d[0])
		all.failForGood("no", d[1])
		check(all.Fail(ctx, api.Failure{RetryAfter: 10 * time.Second}, d[2].Receipt))
		check(all.Release(ctx, d[3].Receipt))
		created.complete(created.take("a b")[1])
		before := fmt.Sprint(all.info().Config, all.info().Counts, standings(all), standings(created))

		for range 2 {
			b.restart(0)
			b.want("the queues", fmt.Sprint(all.info().Config, all.info().Counts, standings(all), standings(created)), before)
		}
		all.complete(d[4]) // its receipt is still good
		pass(11 * time.Second)
		b.want("attempt", all.takeAll("c d f")[0].Attempt, 2)
		created.takeAll("c")
	})
}

func standings(q *mailbox) (all []string) {
	for _, m := range q.browse("") {
		if q.b.target.shards > 1 { // whose start takes a moment, in which the slices compare their definitions
			m.Until = m.Until.Truncate(time.Second)
		}
		all = append(all, fmt.Sprintln(m.ID, string(m.Value), m.State, m.Attempt, m.Error, m.Until.UnixMilli()))
	}
	return all
}

func TestAttemptsSurviveARestart(t *testing.T) {
	eachDurable(t, func(b *rig) {
		q := b.queue("q", api.QueueConfig{MaxAttempts: 3, Backoff: api.Backoff{Initial: api.None}})
		b.send("q", "a")
		for range 2 {
			check(q.Release(ctx, q.take("a")[0].Receipt))
			check(q.Fail(ctx, api.Failure{}, q.take("a")[0].Receipt))
		}
		b.restart(0)
		b.want("attempt", q.take("a")[0].Attempt, 3)
		pass(61 * time.Second)
		q.has("failed=1")
	})
}

func TestSchedulesKeepTheirTimeAcrossAStop(t *testing.T) {
	eachDurable(t, func(b *rig) {
		q := b.queue("q", api.QueueConfig{})
		due := time.Now().Add(time.Hour)
		b.publish(api.Message{Topic: "q", Value: []byte("soon"), DeliverAfter: 2 * time.Second})
		b.publish(api.Message{Topic: "q", Value: []byte("late"), DeliverAt: due})
		b.restart(5 * time.Second)
		q.complete(q.takeAll("soon")...)
		b.restart(59 * time.Minute)
		q.takeAll("")
		q.pull(api.PullOptions{Wait: time.Minute}, "late")
		b.want("lateness", time.Since(due).Round(time.Second), time.Duration(0))
	})
}

func TestDeletedThingsStayDeleted(t *testing.T) {
	eachDurable(t, func(b *rig) {
		b.queue("q", api.QueueConfig{})
		b.topic("t", api.TopicConfig{Partitions: 1})
		must(b.Namespace("other").CreateQueue(ctx, "q", api.QueueConfig{}))
		b.send("q", "old")
		old := b.send("t", "old")[0]
		b.restart(0)
		check(b.DeleteQueue(ctx, "q", api.DeleteQueueOptions{}))
		check(b.DeleteTopic(ctx, "t", api.DeleteTopicOptions{}))
		check(b.DeleteNamespace(ctx, "other"))
		q := b.queue("q", api.QueueConfig{})
		b.topic("t", api.TopicConfig{Partitions: 1})
		b.topic("T", api.TopicConfig{Partitions: 1})
		b.want("an id was used again", b.send("t", "new")[0].ID == old.ID, false)
		b.send("T", "upper")
		b.restart(0)
		q.has("")
		b.want("t", read(must(b.Topic(ctx, "t")), api.ReadOptions{}), "new")
		b.want("T", read(must(b.Topic(ctx, "T")), api.ReadOptions{}), "upper")
		b.want("namespaces", must(b.Namespaces(ctx)), []string{"default"})
	})
}

func TestCloseEndsWaitsAndLaterCallsFail(t *testing.T) {
	eachAlone(t, func(b *rig) {
		q := b.queue("q", api.QueueConfig{})
		topic := b.topic("t", api.TopicConfig{})
		sub := b.subscribe(api.SubscribeConfig{Filters: []string{"t"}})
		g := b.Group("g")
		m := must(g.Join(ctx, api.JoinOptions{Topics: []string{"t"}}))
		pull := q.await("x")
		next := later(func() (api.Record, error) { return sub.Next(ctx) })
		reading := later(func() (api.ReadPage, error) { return topic.Read(ctx, api.ReadOptions{Wait: time.Minute}) })
		poll := later(func() (api.PollResult, error) { return g.Poll(ctx, m.MemberID, api.PollOptions{Wait: time.Minute}) })
		began := time.Now()
		b.stop()
		for _, err := range []error{
			errorOf(pull()), errorOf(next()), errorOf(reading()), errorOf(poll()),
			errorOf(b.Publish(ctx, api.Message{Topic: "nowhere"})), errorOf(q.Info(ctx)), errorOf(b.Queues(ctx, api.Page{})),
			errorOf(g.Heartbeat(ctx, m.MemberID)), errorOf(b.Schemas().Subjects(ctx)),
			errorOf(b.Subscribe(ctx, api.SubscribeConfig{Filters: []string{"t"}})),
		} {
			b.refused(err, api.ErrClosed)
		}
		b.want("waited", time.Since(began), time.Duration(0))
	})
}
