package brokertest

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/delivery/consume"
)

// start runs a consumer until the function that it returns is called.
func start(consume func(context.Context) error) (stop func() error) {
	running, cancel := context.WithCancel(ctx)
	result := later(func() (struct{}, error) { return struct{}{}, consume(running) })
	return func() error {
		cancel()
		return errorOf(result())
	}
}

func (q *mailbox) consume(handle api.Handler, options ...api.ConsumeOption) (stop func() error) {
	return start(func(ctx context.Context) error { return q.Consume(ctx, handle, options...) })
}

// diary collects notes from many goroutines.
type diary struct {
	mu    sync.Mutex
	notes []string
}

func (d *diary) note(text string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.notes = append(d.notes, text)
}

func (d *diary) String() string {
	d.mu.Lock()
	defer d.mu.Unlock()
	return strings.Join(d.notes, " ")
}

// taking returns a handler that notes each value and then takes so long.
func (d *diary) taking(duration time.Duration) api.Handler {
	return func(_ context.Context, delivery api.Delivery) error {
		d.note(string(delivery.Value))
		time.Sleep(duration)
		return nil
	}
}

func TestConsumeHandlesInOrderAndCompletes(t *testing.T) {
	each(t, func(b *rig) {
		q := b.queue("q", api.QueueConfig{KeepCompleted: api.None})
		all := numbers(3000)
		b.send("q", all[:2000]...)
		var seen diary
		stop := q.consume(seen.taking(0))
		b.send("q", all[2000:]...)
		pass(time.Second)
		q.has("")
		check(stop())
		b.want("handled", seen.String(), strings.Join(all, " "))
		b.want("consumers", q.info().Consumers, 0)
	})
}

func TestConsumeSettlesByTheHandlersOutcome(t *testing.T) {
	each(t, func(b *rig) {
		q := b.queue("q", api.QueueConfig{MaxAttempts: 2})
		b.send("q", "error", "final", "panic", "exit", "flaky")
		stop := q.consume(func(_ context.Context, d api.Delivery) error {
			switch value := string(d.Value); {
			case value == "final":
				return fmt.Errorf("charging: %w", api.Final(errors.New("bad card")))
			case value == "panic":
				panic("boom")
			case value == "exit":
				runtime.Goexit()
			case value == "error" || d.Attempt == 1:
				return errors.New("not now")
			}
			return nil
		})
		pass(5 * time.Second)
		check(stop())
		q.has("failed=4 completed=1")
		failed := q.browse(api.StateFailed)
		b.want("error", fmt.Sprint(failed[0].Attempt, " ", failed[0].Error), "2 not now")
		b.want("final", fmt.Sprint(failed[1].Attempt, " ", failed[1].Error), "1 charging: bad card")
		b.mentions(failed[2].Error, "boom", "consume_test.go")
	})
}

func TestConsumeRunsAsManyHandlersAsAsked(t *testing.T) {
	each(t, func(b *rig) {
		q := b.queue("q", api.QueueConfig{})
		b.send("q", numbers(10)...)
		stop := q.consume(new(diary).taking(10*time.Second), api.Concurrency(4))
		q.has("pending=6 active=4")
		pass(11 * time.Second)
		q.has("pending=2 active=4 completed=4")
		check(stop())
		q.has("pending=2 completed=8")
	})
}

func TestStoppedConsumerFinishesWhatRunsAndReleasesTheRest(t *testing.T) {
	each(t, func(b *rig) {
		q := b.queue("q", api.QueueConfig{})
		b.send("q", "a", "b", "c", "d")
		stop := q.consume(func(ctx context.Context, _ api.Delivery) error {
			time.Sleep(2 * time.Minute)
			return ctx.Err()
		}, api.Prefetch(2))
		pass(time.Minute)
		q.has("pending=1 active=3")
		check(stop())
		q.has("pending=3 completed=1")
		b.want("attempt", q.takeAll("b c d")[0].Attempt, 1)
	})
}

func TestConsumerThatTurnsSlowGivesBackItsPrefetch(t *testing.T) {
	each(t, func(b *rig) {
		q := b.queue("q", api.QueueConfig{KeepCompleted: api.None})
		b.send("q", numbers(1000)...)
		var seen diary
		stop := q.consume(func(ctx context.Context, d api.Delivery) error {
			if string(d.Value) == "500" {
				return seen.taking(time.Minute)(ctx, d)
			}
			return seen.taking(time.Millisecond)(ctx, d)
		})
		pass(250 * time.Millisecond)
		b.want("a quick handler has messages in hand", q.info().Counts.Active > 10, true)
		pass(3 * time.Second)
		q.has("pending=499 active=1")
		pass(2 * time.Minute)
		check(stop())
		b.want("handled", seen.String(), strings.Join(numbers(1000), " "))
	})
}

func TestLongHandlerKeepsItsLeaseAndItsExclusiveQueue(t *testing.T) {
	each(t, func(b *rig) {
		q := b.queue("q", api.QueueConfig{Access: api.AccessExclusive, Lease: 3 * time.Second, Grace: api.None})
		var first, second diary
		stopFirst := q.consume(first.taking(20 * time.Second))
		stopSecond := q.consume(second.taking(0))
		pass(time.Minute) // idle is not silent
		b.send("q", "a", "b", "c")
		pass(30 * time.Second)
		q.has("pending=1 active=1 completed=1")
		check(stopFirst())
		pass(0)
		check(stopSecond())
		b.want("handled", first.String()+", "+second.String(), "a b, c")
	})
}

func TestConsumerFollowsALeaseThatIsShortened(t *testing.T) {
	each(t, func(b *rig) {
		q := b.queue("q", api.QueueConfig{Lease: time.Hour, Grace: api.None, MaxAttempts: 1})
		stop := q.consume(new(diary).taking(time.Minute))
		check(q.alter(func(c *api.QueueConfig) { c.Lease = 3 * time.Second }))
		b.send("q", "a")
		pass(2 * time.Minute)
		check(stop())
		q.has("completed=1")
	})
}

func TestLostLeaseEndsItsHandlerAndSkipsWhatWasPrefetched(t *testing.T) {
	each(t, func(b *rig) {
		q := b.queue("q", api.QueueConfig{})
		results := b.send("q", "a", "b", "c")
		var seen, reported diary
		stop := q.consume(func(ctx context.Context, d api.Delivery) error {
			seen.note(string(d.Value))
			if string(d.Value) == "a" {
				<-ctx.Done()
				seen.note(fmt.Sprint(errors.Is(context.Cause(ctx), api.ErrLeaseLost)))
			}
			return ctx.Err()
		}, api.Prefetch(2), api.OnError(func(err error) { reported.note(err.Error()) }))
		must(q.Purge(ctx, api.PurgeOptions{IDs: []api.ID{results[0].ID, results[1].ID}}))
		pass(11 * time.Second)
		check(stop())
		b.want("handled", seen.String(), "a true c")
		b.mentions(reported.String(), "2 of 3")
		q.has("completed=1 purged=2")
	})
}

func TestConsumeKeepsEachKeysOrderThroughRetries(t *testing.T) {
	each(t, func(b *rig) {
		q := b.queue("q", api.QueueConfig{Order: api.OrderKey, MaxActive: 6, KeepCompleted: api.None})
		var seen [8]diary
		for _, n := range numbers(12) {
			b.sendKeyed("q", "0"+n, "1"+n, "2"+n, "3"+n, "4"+n, "5"+n, "6"+n, "7"+n)
		}
		handle := func(_ context.Context, d api.Delivery) error {
			if d.Attempt == 1 && d.Value[0] == d.Value[1] {
				return errors.New("not now")
			}
			seen[d.Value[0]-'0'].note(string(d.Value[1:]))
			return nil
		}
		one, other := q.consume(handle, api.Concurrency(4)), q.consume(handle, api.Concurrency(4))
		pass(10 * time.Second)
		check(errors.Join(one(), other()))
		for key := range seen {
			b.want("handled", seen[key].String(), strings.Join(numbers(12), " "))
		}
	})
}

func TestConsumeEndsWithItsQueueOrItsBroker(t *testing.T) {
	eachAlone(t, func(b *rig) {
		deleted, closed := b.queue("deleted", api.QueueConfig{}), b.queue("closed", api.QueueConfig{})
		handle := new(diary).taking(0)
		b.refused(deleted.Consume(ctx, nil), api.ErrInvalid, "handler")
		b.refused(deleted.Consume(ctx, handle, api.Concurrency(-1)), api.ErrInvalid, "concurrency")
		one, other := deleted.consume(handle), closed.consume(handle)
		check(b.DeleteQueue(ctx, "deleted", api.DeleteQueueOptions{}))
		pass(0)
		b.stop()
		pass(0)
		b.refused(one(), api.ErrNotFound)
		b.refused(other(), api.ErrClosed)
	})
}

// unreliableQueue fails most of its calls, in each of the transient ways.
type unreliableQueue struct {
	api.Queue
	pulls, completes, extends atomic.Int32
}

func (q *unreliableQueue) Pull(ctx context.Context, options api.PullOptions) ([]api.Delivery, error) {
	if q.pulls.Add(1)%2 == 1 {
		return nil, api.ErrUnavailable
	}
	return q.Queue.Pull(ctx, options)
}

func (q *unreliableQueue) Complete(ctx context.Context, receipts ...api.Receipt) error {
	switch q.completes.Add(1) % 3 {
	case 1:
		return api.ErrDiskFull
	case 2:
		return errors.Join(api.ErrOutcomeUnknown, q.Queue.Complete(ctx, receipts...))
	}
	return q.Queue.Complete(ctx, receipts...)
}

func (q *unreliableQueue) Extend(ctx context.Context, lease time.Duration, receipts ...api.Receipt) error {
	if q.extends.Add(1)%2 == 1 {
		return api.ErrUnavailable
	}
	return q.Queue.Extend(ctx, lease, receipts...)
}

func TestConsumeRidesOutTransientErrors(t *testing.T) {
	each(t, func(b *rig) {
		q := b.queue("q", api.QueueConfig{Grace: api.None, MaxAttempts: 1})
		b.send("q", "a", "b", "c")
		var seen, reported diary
		stop := start(func(ctx context.Context) error {
			return consume.Queue(ctx, &unreliableQueue{Queue: q.Queue}, seen.taking(time.Minute), api.OnError(func(err error) { reported.note(err.Error()) }))
		})
		pass(4 * time.Minute)
		check(stop())
		b.want("handled", seen.String(), "a b c")
		b.mentions(reported.String(), "could not pull", "could not complete", "could not renew")
		q.has("completed=3")
	})
}

// deafQueue never settles anything.
type deafQueue struct{ api.Queue }

func (deafQueue) Complete(context.Context, ...api.Receipt) error { return api.ErrUnavailable }

func TestStoppedConsumerSaysWhenItCouldNotSettle(t *testing.T) {
	each(t, func(b *rig) {
		q := b.queue("q", api.QueueConfig{})
		b.send("q", "a")
		stop := start(func(ctx context.Context) error { return consume.Queue(ctx, deafQueue{q.Queue}, new(diary).taking(0)) })
		b.refused(stop(), api.ErrUnavailable, "delivered again")
	})
}
