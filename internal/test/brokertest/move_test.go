package brokertest

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/fanlog/fanlog/api"
)

func TestMoveKeepsTheOrderOfEachKey(t *testing.T) {
	each(t, func(b *rig) {
		from, to := b.queue("from", api.QueueConfig{Order: api.OrderKey}), b.queue("to", api.QueueConfig{Order: api.OrderKey})
		b.sendKeyed("from", "a1", "b1", "c1", "a2", "b2")
		taken := from.take("a1 b1 c1")
		b.sendKeyed("from", "d1")
		from.failForGood("boom", taken[0])
		check(from.Fail(ctx, api.Failure{RetryAfter: time.Hour}, taken[1].Receipt))
		b.want("counted", must(from.Move(ctx, api.MoveOptions{To: "to", All: true, DryRun: true})), int64(5))
		to.has("")
		b.want("moved", must(from.Move(ctx, api.MoveOptions{To: "to", All: true})), int64(5))
		from.has("active=1")
		b.want("the count", from.info().Counts.Moved, int64(5))
		first := to.takeAll("a1 b1 d1")
		b.want("attempt and topic", []any{first[0].Attempt, first[0].Topic}, []any{1, "from"})
		to.complete(first...)
		to.takeAll("a2 b2")

		b.want("moved", must(from.Move(ctx, api.MoveOptions{To: "to", State: api.StateActive})), int64(1))
		b.refused(from.Complete(ctx, taken[2].Receipt), api.ErrLeaseLost)
		to.takeAll("c1")
	})
}

func TestMoveChoosesByIDAndSelector(t *testing.T) {
	each(t, func(b *rig) {
		from, to := b.queue("from", api.QueueConfig{}), b.queue("to", api.QueueConfig{})
		sent := b.send("from", `{"n":1}`, `{"n":2}`, `{"n":3}`, `{"n":4}`)
		b.want("by id", must(from.Move(ctx, api.MoveOptions{To: "to", IDs: []api.ID{sent[1].ID}})), int64(1))
		b.want("by the same id", must(from.Move(ctx, api.MoveOptions{To: "to", IDs: []api.ID{sent[1].ID}})), int64(0))
		b.want("by selector", must(from.Move(ctx, api.MoveOptions{To: "to", Where: "$value.n > 3"})), int64(1))
		from.takeAll(`{"n":1} {"n":3}`)
		to.takeAll(`{"n":2} {"n":4}`)

		for words, wrong := range map[string]api.MoveOptions{
			"where to": {All: true}, "which messages": {To: "to"}, "itself": {To: "from", All: true},
			"column": {To: "to", Where: "n >"}, "completed": {To: "to", State: api.StateCompleted},
		} {
			b.refused(errorOf(from.Move(ctx, wrong)), api.ErrInvalid, words)
		}
		b.refused(errorOf(from.Move(ctx, api.MoveOptions{To: "missing", All: true})), api.ErrNotFound, "missing")
	})
}

func TestMovedMessageKeepsItsOwnDelayAndTTL(t *testing.T) {
	each(t, func(b *rig) {
		from, to := b.queue("from", api.QueueConfig{}), b.queue("to", api.QueueConfig{})
		b.publish(api.Message{Topic: "from", DeliverAfter: time.Hour, TTL: time.Minute, Priority: 4})
		pass(time.Minute)
		before := from.browse("")[0].Standing
		must(from.Move(ctx, api.MoveOptions{To: "to", All: true}))
		after := to.browse(api.StateScheduled)[0].Standing
		b.want("standing", []any{after.Until, after.ExpiresAt, after.Priority}, []any{before.Until, before.ExpiresAt, 4})
	})
}

func TestMoveStopsAtAFullQueueAndLosesNothing(t *testing.T) {
	each(t, func(b *rig) {
		from, to := b.queue("from", api.QueueConfig{}), b.queue("to", api.QueueConfig{MaxMessages: 2500, Overflow: api.OverflowDropOldest})
		all := numbers(3000)
		b.send("from", all...)
		count, err := from.Move(ctx, api.MoveOptions{To: "to", All: true})
		b.refused(err, api.ErrQueueFull, `"to"`)
		b.want("moved", count, int64(2500))
		to.takeAll(strings.Join(all[:2500], " "))
		from.takeAll(strings.Join(all[2500:], " "))
	})
}

func TestMoveBesideAConsumerGivesEachMessageToOne(t *testing.T) {
	each(t, func(b *rig) {
		from, to := b.queue("from", api.QueueConfig{}), b.queue("to", api.QueueConfig{})
		all := numbers(2000)
		b.send("from", all...)
		moved := make(chan error)
		go func() { moved <- errorOf(from.Move(ctx, api.MoveOptions{To: "to", All: true})) }()
		var seen []string
		for range 20 {
			seen = append(seen, strings.Fields(delivered(must(from.Pull(ctx, api.PullOptions{Limit: 7}))))...)
		}
		check(<-moved)
		seen = append(seen, strings.Fields(listed(to.browse("")))...)
		b.want("messages", slices.Sorted(slices.Values(seen)), slices.Sorted(slices.Values(all)))
	})
}

func TestDeadLetterThatIsMovedBackCanDieAgain(t *testing.T) {
	each(t, func(b *rig) {
		dead := b.queue("dead", api.QueueConfig{})
		q := b.queue("q", api.QueueConfig{DeadLetter: deadTo("dead")})
		b.send("q", "a")
		for _, text := range []string{"first", "second"} {
			q.failForGood(text, q.take("a")...)
			pass(0)
			b.want("error", dead.browse("")[0].Headers.Get(api.HeaderDeadError), text)
			b.want("moved", must(dead.Move(ctx, api.MoveOptions{To: "q", All: true})), int64(1))
		}
	})
}

func TestCompleteAndPublishCarriesTheTraceOn(t *testing.T) {
	each(t, func(b *rig) {
		q, next := b.queue("q", api.QueueConfig{}), b.queue("next", api.QueueConfig{})
		trace := func(id string) api.Headers {
			return api.Headers{{Key: "traceparent", Value: id}, {Key: "tracestate", Value: "of=" + id}}
		}
		for _, id := range []string{"1", "1", "2", "3"} {
			b.publish(api.Message{Topic: "q", Value: []byte(id), Headers: append(trace(id), api.Header{Key: "other"})})
		}
		results := []api.Message{{Topic: "next", Value: []byte("bare")}, {Topic: "next", Value: []byte("own"), Headers: trace("9")}}
		must(q.CompleteAndPublish(ctx, receipts(q.take("1 1")), results))
		must(q.CompleteAndPublish(ctx, receipts(q.take("2 3")), results[:1]))
		got := next.takeAll("bare own bare")
		b.want("headers", []api.Headers{got[0].Headers, got[1].Headers, got[2].Headers}, []api.Headers{trace("1"), trace("9"), nil})
	})
}

func TestATraceIsCarriedOnAcrossARestart(t *testing.T) {
	eachDurable(t, func(b *rig) {
		q, next := b.queue("q", api.QueueConfig{}), b.queue("next", api.QueueConfig{})
		trace := api.Headers{{Key: "traceparent", Value: "1"}}
		b.publish(api.Message{Topic: "q", Value: []byte("traced"), Headers: trace})
		traced := q.take("traced")
		b.send("q", "plain")
		b.restart(0)
		q.take("plain")
		must(q.CompleteAndPublish(ctx, receipts(traced), []api.Message{{Topic: "next", Value: []byte("result")}}))
		b.want("headers", next.take("result")[0].Headers, trace)
	})
}
