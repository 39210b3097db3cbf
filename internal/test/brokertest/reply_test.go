package brokertest

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/fanlog/fanlog/api"
)

func (b *rig) ask(m api.Message) func() (api.Record, error) {
	return later(func() (api.Record, error) { return b.Request(ctx, m) })
}

func TestReplyFieldsTravelWithAMessage(t *testing.T) {
	eachDurable(t, func(b *rig) {
		b.topic("t", api.TopicConfig{Partitions: 1})
		q, sub := b.queue("t", api.QueueConfig{}), b.subscribe(api.SubscribeConfig{Filters: []string{"t"}})
		must(b.PublishBatch(ctx, []api.Message{{Topic: "t", Value: []byte("a"), ReplyTo: "answers/1", CorrelationID: "\x00\xff"}, {Topic: "t", Value: []byte("b")}}))
		live := []api.Record{must(sub.Next(ctx)), must(sub.Next(ctx))}
		b.restart(0)
		pulled, browsed := q.takeAll("a b"), q.browse(api.StateActive)
		read := must(must(b.Topic(ctx, "t")).Read(ctx, api.ReadOptions{})).Messages
		for _, pair := range [][]api.Record{live, read, {pulled[0].Record, pulled[1].Record}, {browsed[0].Record, browsed[1].Record}} {
			b.want("fields", []string{pair[0].ReplyTo, pair[0].CorrelationID, pair[1].ReplyTo, pair[1].CorrelationID}, []string{"answers/1", "\x00\xff", "", ""})
		}
	})
}

func TestEachRequestGetsItsOwnReplyAndNobodyElseDoes(t *testing.T) {
	each(t, func(b *rig) {
		q := b.queue("q", api.QueueConfig{})
		first, second := b.ask(api.Message{Topic: "q", Value: []byte("1"), CorrelationID: "mine"}), b.ask(api.Message{Queue: "q", Value: []byte("2")})
		d := q.takeAll("1 2")
		everything := []string{"#", "$reply/#", d[0].ReplyTo}
		spy, listener := b.queue("spy", api.QueueConfig{Filters: everything}), b.subscribe(api.SubscribeConfig{Filters: everything})

		results := must(q.CompleteAndPublish(ctx, receipts(d), []api.Message{d[1].Reply([]byte("two")), d[0].Reply([]byte("one")), {Topic: "audit", Value: []byte("done")}}))
		b.want("the reply's result", results[0], api.PublishResult{Subscribers: 1, Partition: -1, Offset: -1})
		one, two := must(first()), must(second())
		b.want("replies", values([]api.Record{one, two}), "one two")
		b.want("correlation ids", []string{one.CorrelationID, two.CorrelationID}, []string{"mine", d[1].CorrelationID})
		spy.takeAll("done")
		b.want("heard", string(must(listener.Next(ctx)).Value), "done")

		// A reply lies in the log beside the message that was kept, but cannot be looked up there.
		beside := results[2].ID
		beside[len(beside)-1]--
		b.refused(errorOf(b.Why(ctx, api.WhyQuery{ID: beside})), api.ErrNotFound)
		b.refused(errorOf(b.Publish(ctx, api.Message{Topic: d[0].ReplyTo, Value: []byte("x"), Retain: true})), api.ErrInvalid, "retain")
	})
}

func TestARequestWithoutAReplyEndsAndALateOneGoesNowhere(t *testing.T) {
	each(t, func(b *rig) {
		began := time.Now()
		b.refused(errorOf(b.Request(ctx, api.Message{Topic: "q"})), api.ErrNoReply, "nobody can reply")
		b.refused(errorOf(b.Request(ctx, api.Message{Topic: "q", ReplyTo: "mine"})), api.ErrInvalid, "reply_to")
		q := b.queue("q", api.QueueConfig{Filters: []string{"q", "$reply/#"}})
		b.refused(errorOf(b.Request(ctx, api.Message{Topic: "q", Value: []byte("a")})), api.ErrNoReply, "in time")
		b.want("waited", time.Since(began), api.DefaultRequestTimeout)

		long, cancel := context.WithTimeout(ctx, time.Minute)
		defer cancel()
		_, err := b.Request(long, api.Message{Topic: "q", Value: []byte("b")})
		b.want("matches both", errors.Is(err, api.ErrNoReply) && errors.Is(err, context.DeadlineExceeded), true)
		b.want("waited", time.Since(began), api.DefaultRequestTimeout+time.Minute)
		b.refused(errorOf(b.Request(long, api.Message{Topic: "nowhere"})), api.ErrNoReply, "in time") // before it is even published

		late := q.takeAll("a b")[1].Reply([]byte("late"))
		b.want("the late reply's result", b.publish(late), api.PublishResult{Partition: -1, Offset: -1})
	})
}

func TestARequestThatARestartCutsOffIsNotSentAgain(t *testing.T) {
	eachDurable(t, func(b *rig) {
		q := b.queue("q", api.QueueConfig{})
		reply := b.ask(api.Message{Topic: "q", Value: []byte("a")})
		b.restart(0)
		b.refused(errorOf(reply()), api.ErrOutcomeUnknown)
		d := q.takeAll("a")
		must(q.CompleteAndPublish(ctx, receipts(d), []api.Message{d[0].Reply(nil)}))
	})
}
