package brokertest

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/fanlog/fanlog/api"
)

func TestMessageGoesFromPendingToActiveToCompleted(t *testing.T) {
	each(t, func(b *rig) {
		q := b.queue("q", api.QueueConfig{})
		results := b.send("q", "a", "b")
		q.has("pending=2")
		d := q.take("a")[0]
		b.want("id", d.ID, results[0].ID)
		b.want("attempt", d.Attempt, 1)
		b.want("lease", time.Until(d.LeaseExpiresAt), 30*time.Second)
		q.has("pending=1 active=1")
		q.complete(d)
		q.complete(d) // a repeat is harmless
		q.has("pending=1 completed=1")
		counts := q.info().Counts
		b.want("totals", []int64{counts.TotalReceived, counts.TotalCompleted}, []int64{2, 1})
	})
}

func TestLeaseRunsOutAndThenItsGrace(t *testing.T) {
	each(t, func(b *rig) {
		q := b.queue("q", api.QueueConfig{Lease: 10 * time.Second, Grace: 20 * time.Second, MaxAttempts: 2, Backoff: api.Backoff{Initial: 5 * time.Second}})
		b.send("q", "a")
		q.take("a")
		pass(9 * time.Second)
		q.has("active=1")
		pass(2 * time.Second)
		q.has("delayed=1")
		q.takeAll("")
		pass(20 * time.Second)
		q.has("scheduled=1")
		pass(5 * time.Second)
		b.want("attempt", q.take("a")[0].Attempt, 2)
		pass(31 * time.Second)
		q.has("failed=1")
	})
}

func TestDelayedMessageCanStillBeSettled(t *testing.T) {
	each(t, func(b *rig) {
		q := b.queue("q", api.QueueConfig{})
		b.send("q", "a", "b", "c", "d")
		d := q.take("a b c d")
		pass(31 * time.Second)
		q.has("delayed=4")
		q.complete(d[0])
		check(q.Release(ctx, d[1].Receipt))
		check(q.Fail(ctx, api.Failure{}, d[2].Receipt))
		check(q.Extend(ctx, 0, d[3].Receipt))
		q.has("scheduled=1 pending=1 active=1 completed=1")
	})
}

func TestWithoutGraceTheLeasesEndIsTheAttempts(t *testing.T) {
	each(t, func(b *rig) {
		q := b.queue("q", api.QueueConfig{Grace: api.None, Backoff: api.Backoff{Initial: api.None}})
		b.send("q", "a")
		q.take("a")
		pass(31 * time.Second)
		b.want("attempt", q.take("a")[0].Attempt, 2)
	})
}

func TestReleaseKeepsThePlaceAndCostsNoAttempt(t *testing.T) {
	each(t, func(b *rig) {
		q := b.queue("q", api.QueueConfig{MaxAttempts: 1})
		b.send("q", "a", "b", "c", "d")
		d := q.take("a b c")
		check(q.Release(ctx, d[2].Receipt, d[0].Receipt))
		b.want("attempt", q.takeAll("a c d")[0].Attempt, 1)
	})
}

func TestLeavingKeepsThePlaceAndCostsAnAttempt(t *testing.T) {
	each(t, func(b *rig) {
		q := b.queue("q", api.QueueConfig{})
		b.send("q", "a", "b", "c")
		q.pull(api.PullOptions{Consumer: "x"}, "a")
		q.pull(api.PullOptions{Consumer: "y"}, "b")
		check(q.Leave(ctx, "x"))
		b.want("attempt", q.takeAll("a c")[0].Attempt, 2)
	})
}

func TestBackoffDoublesUpToItsMax(t *testing.T) {
	each(t, func(b *rig) {
		q := b.queue("q", api.QueueConfig{MaxAttempts: api.None, Backoff: api.Backoff{Initial: 2 * time.Second, Max: 10 * time.Second}})
		b.send("q", "a")
		d := q.take("a")
		for i, seconds := range []time.Duration{2, 4, 8, 10, 10, 10} {
			check(q.Fail(ctx, api.Failure{Error: "no"}, d[0].Receipt))
			began := time.Now()
			d = q.pull(api.PullOptions{Wait: time.Minute}, "a")
			b.want("back-off", time.Since(began).Round(time.Second), seconds*time.Second)
			b.want("attempt", d[0].Attempt, i+2)
		}
		check(q.Fail(ctx, api.Failure{RetryAfter: time.Minute}, d[0].Receipt))
		b.want("retry after", time.Until(q.browse(api.StateScheduled)[0].Until), time.Minute)
	})
}

func TestFailedMessageKeepsItsValueErrorAndHistory(t *testing.T) {
	eachDurable(t, func(b *rig) {
		q := b.queue("q", api.QueueConfig{MaxAttempts: 2, Backoff: api.Backoff{Initial: api.None}})
		b.send("q", "a")
		for _, reason := range []string{"first", "second"} {
			d := q.pull(api.PullOptions{Consumer: "worker"}, "a")
			check(q.Fail(ctx, api.Failure{Error: reason}, d[0].Receipt))
		}
		b.restart(0)
		q.has("failed=1")
		m := q.browse(api.StateFailed)[0]
		b.want("the failed message", fmt.Sprintf("%s %d %s", m.Value, m.Attempt, m.Error), "a 2 second")
		b.mentions(fmt.Sprint(m.History), "worker", "first", "second")
	})
}

func TestLongErrorIsCut(t *testing.T) {
	each(t, func(b *rig) {
		q := b.queue("q", api.QueueConfig{})
		b.send("q", "a")
		q.failForGood(strings.Repeat("x", 5000), q.take("a")...)
		b.want("bytes kept", len(q.browse(api.StateFailed)[0].Error), 4096)
	})
}

func TestLateSettleIsRefusedAndTheNewLeaseStands(t *testing.T) {
	each(t, func(b *rig) {
		q := b.queue("q", api.QueueConfig{})
		b.send("q", "a", "b")
		stale := q.take("a")[0].Receipt
		pass(time.Minute + 2*time.Second)
		fresh := q.take("a b")
		b.refused(q.Release(ctx, stale), api.ErrLeaseLost)
		b.refused(q.Extend(ctx, 0, stale), api.ErrLeaseLost)
		b.refused(q.Fail(ctx, api.Failure{}, stale), api.ErrLeaseLost)
		refusal := b.refusal(q.Complete(ctx, stale, fresh[1].Receipt), api.ErrLeaseLost)
		b.want("refused receipts", refusal.Receipts, []api.Receipt{stale})
		q.has("active=1 completed=1")
		q.complete(fresh[0])
	})
}

func TestReceiptSettlesOnlyInItsOwnQueue(t *testing.T) {
	each(t, func(b *rig) {
		one := b.queue("one", api.QueueConfig{Filters: []string{"t"}})
		other := b.queue("other", api.QueueConfig{Filters: []string{"t"}})
		b.send("t", "a")
		d := one.take("a")
		other.take("a")
		b.refused(other.Complete(ctx, d[0].Receipt), api.ErrLeaseLost)
		b.refused(other.Complete(ctx, api.Receipt{}), api.ErrLeaseLost)
		other.has("active=1")
	})
}

func TestRepeatedFailAndReleaseChangeNothing(t *testing.T) {
	each(t, func(b *rig) {
		q := b.queue("q", api.QueueConfig{MaxAttempts: 2})
		b.send("q", "a", "b")
		d := q.take("a b")
		for range 2 {
			check(q.Fail(ctx, api.Failure{}, d[0].Receipt))
			check(q.Release(ctx, d[1].Receipt))
		}
		q.has("scheduled=1 pending=1")
	})
}

func TestExtendCountsFromNow(t *testing.T) {
	each(t, func(b *rig) {
		q := b.queue("q", api.QueueConfig{})
		b.send("q", "a", "b")
		d := q.take("a b")
		pass(20 * time.Second)
		check(q.Extend(ctx, 0, d[0].Receipt))
		check(q.Extend(ctx, 2*time.Minute, d[1].Receipt))
		pass(29 * time.Second)
		q.has("active=2")
		pass(2 * time.Second)
		q.has("active=1 delayed=1")
	})
}

func TestRetryPutsFailedMessagesBackInOneQueueOnly(t *testing.T) {
	each(t, func(b *rig) {
		q := b.queue("q", api.QueueConfig{})
		other := b.queue("other", api.QueueConfig{Filters: []string{"q"}})
		b.send("q", "a", "b", "c", "d")
		other.complete(other.take("a b c d")...)
		d := q.take("a b c")
		q.failForGood("timeout", d[1])
		q.failForGood("bad card", d[0], d[2])
		retry := func(options api.RetryOptions) int { return int(must(q.Retry(ctx, options))) }

		b.refused(errorOf(q.Retry(ctx, api.RetryOptions{})), api.ErrInvalid, "all")
		b.want("dry run", retry(api.RetryOptions{All: true, DryRun: true}), 3)
		b.want("by error", retry(api.RetryOptions{ErrorContains: "time"}), 1)
		b.want("by id", retry(api.RetryOptions{IDs: []api.ID{d[2].ID, d[1].ID}}), 1)
		b.want("all", retry(api.RetryOptions{All: true}), 1)
		b.want("attempt", q.takeAll("a b c d")[0].Attempt, 1)
		other.has("completed=4")
	})
}

func TestPurgeRemovesAndCounts(t *testing.T) {
	each(t, func(b *rig) {
		q := b.queue("q", api.QueueConfig{})
		results := b.send("q", "a", "b", "c", "d", "e")
		scheduled := b.publish(api.Message{Topic: "q", DeliverAfter: time.Hour})
		d := q.take("a b c")
		q.complete(d[0])
		q.failForGood("no", d[1])
		purge := func(options api.PurgeOptions) int { return int(must(q.Purge(ctx, options))) }

		b.refused(errorOf(q.Purge(ctx, api.PurgeOptions{State: api.StatePending})), api.ErrInvalid, "all")
		b.want("dry run", purge(api.PurgeOptions{All: true, DryRun: true}), 5)
		b.want("by id", purge(api.PurgeOptions{IDs: []api.ID{results[3].ID, scheduled.ID}}), 2)
		b.want("by state", purge(api.PurgeOptions{All: true, State: api.StateFailed}), 1)
		q.has("pending=1 active=1 completed=1 purged=3")
		b.want("all", purge(api.PurgeOptions{All: true}), 2)
		q.has("completed=1 purged=5")
		b.want("pinned bytes", q.info().PinnedBytes, int64(0))
	})
}

func TestBrowsePagesWithoutChangingAnything(t *testing.T) {
	each(t, func(b *rig) {
		b.needs(oneOrder)
		q := b.queue("q", api.QueueConfig{})
		b.sendKeyed("q", "a1", "b1", "a2", "b2", "a3")
		q.pull(api.PullOptions{Consumer: "x"}, "a1")
		var all []api.QueuedMessage
		for options := (api.BrowseOptions{State: api.StatePending, Limit: 3}); ; {
			page := must(q.Browse(ctx, options))
			b.want("the page is within its limit", len(page.Messages) <= 3, true)
			all = append(all, page.Messages...)
			options.Cursor = page.NextCursor
			if options.Cursor == "" {
				break
			}
		}
		b.want("pending", listed(all), "b1 a2 b2 a3")
		b.want("by key", listed(must(q.Browse(ctx, api.BrowseOptions{State: api.StatePending, Key: []byte("a")})).Messages), "a2 a3")
		b.want("consumer", q.browse(api.StateActive)[0].Consumer, "x")
		q.has("pending=4 active=1")
	})
}

func TestCompleteAndPublishIsOneStep(t *testing.T) {
	each(t, func(b *rig) {
		in := b.queue("in", api.QueueConfig{})
		out := b.queue("out", api.QueueConfig{MaxMessages: 1})
		b.send("in", "a", "b", "c")
		d := in.take("a b c")
		result := []api.Message{{Topic: "out", Value: []byte("result")}}
		check(in.Release(ctx, d[2].Receipt))
		in.take("c")

		b.refused(errorOf(in.CompleteAndPublish(ctx, receipts(d), result)), api.ErrLeaseLost)
		out.has("")
		b.want("results", len(must(in.CompleteAndPublish(ctx, receipts(d[:1]), result))), 1)
		b.want("results of a repeat", len(must(in.CompleteAndPublish(ctx, receipts(d[:1]), result))), 0)
		b.refused(errorOf(in.CompleteAndPublish(ctx, receipts(d[1:2]), result)), api.ErrQueueFull)
		in.has("active=2 completed=1")
		out.takeAll("result")
	})
}

func TestCountsEqualARecountAfterAnyMix(t *testing.T) {
	eachDurable(t, func(b *rig) {
		b.topic("q", api.TopicConfig{Retention: time.Minute})
		q := b.queue("q", api.QueueConfig{Order: api.OrderKey, MaxAttempts: 2, MaxMessages: 25, Overflow: api.OverflowDropOldest, TTL: 2 * time.Minute, KeepCompleted: 5})
		random := rand.New(rand.NewPCG(1, 2))
		for step := range 150 {
			switch random.IntN(8) {
			case 0, 1:
				b.sendKeyed("q", strings.Fields("a b c d e f a b")[random.IntN(8):]...)
			case 2:
				b.publish(api.Message{Topic: "q", DeliverAfter: 20 * time.Second, Priority: random.IntN(3)})
			case 3, 4:
				if d := must(q.Pull(ctx, api.PullOptions{Limit: 4})); len(d) > 1 {
					q.complete(d[0])
					check(q.Fail(ctx, api.Failure{Final: step%2 == 0}, d[1].Receipt))
				}
			case 5:
				must(q.Retry(ctx, api.RetryOptions{All: true}))
			case 6:
				must(q.Purge(ctx, api.PurgeOptions{All: true, State: []api.State{api.StateFailed, api.StateScheduled, api.StateActive}[step%3]}))
			case 7:
				pass(25 * time.Second)
			}
			if step%70 == 69 {
				b.restart(time.Second)
			}
			c := q.recount()
			accounted := c.Scheduled + c.Pending + c.Active + c.Delayed + c.Failed + c.TotalCompleted + c.Expired + c.Dropped + c.Purged
			b.want(fmt.Sprintf("messages accounted for at step %d by %+v", step, c), accounted, c.TotalReceived)
		}
	})
}
