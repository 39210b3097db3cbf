package brokertest

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/broker"
)

func TestLeaseCountsAsUseOfAQueueThatExpires(t *testing.T) {
	each(t, func(b *rig) {
		q := b.queue("q", api.QueueConfig{ExpiresAfter: 2 * time.Second})
		b.send("q", "a", "b")
		job := q.take("a")
		pass(7 * time.Second)
		q.complete(job...)
		q.take("b")
		pass(61 * time.Second) // the wait begins when the lease and its grace have run out
		q.has("pending=1 completed=1")
		pass(2 * time.Second)
		b.refused(errorOf(q.Info(ctx)), api.ErrNotFound)
	})
}

func TestDowntimeExpiresNoQueue(t *testing.T) {
	eachDurable(t, func(b *rig) {
		q := b.queue("q", api.QueueConfig{ExpiresAfter: time.Minute})
		b.send("q", "a", "b")
		q.complete(q.take("a")...)
		b.restart(time.Hour)
		pass(59 * time.Second)
		q.has("pending=1 completed=1")
		pass(2 * time.Second)
		b.refused(errorOf(q.Info(ctx)), api.ErrNotFound)
	})
}

func TestDowntimeDoesNotCountAgainstALease(t *testing.T) {
	eachDurable(t, func(b *rig) {
		q := b.queue("q", api.QueueConfig{MaxAttempts: 1})
		b.send("q", "a", "b", "c")
		d := q.take("a b c")
		pass(20 * time.Second)
		check(q.Extend(ctx, time.Hour, d[2].Receipt))
		b.restart(2 * time.Hour)
		pass(9 * time.Second)
		q.has("active=3")
		q.complete(d[0])
		pass(2 * time.Second) // but the time before it does
		q.has("active=1 delayed=1 completed=1")
		pass(59 * time.Minute)
		q.has("active=1 failed=1 completed=1")
	})
}

func TestHandlerThatEndsWithItsConsumerSpendsNoAttempt(t *testing.T) {
	each(t, func(b *rig) {
		q := b.queue("q", api.QueueConfig{MaxAttempts: 1})
		b.send("q", "fault", "cut")
		check(start(func(running context.Context) error {
			return q.Consume(running, func(_ context.Context, d api.Delivery) error {
				if string(d.Value) == "fault" {
					return context.Canceled
				}
				<-running.Done()
				return fmt.Errorf("calling the bank: %w", running.Err())
			})
		})())
		q.has("pending=1 failed=1")
		b.want("attempt", q.take("cut")[0].Attempt, 1)
	})
}

func TestConsumeKeepsItsJobsThroughALongOutage(t *testing.T) {
	run(t, []target{networkOnDisk}, broker.Options{}, func(b *rig) {
		q := b.queue("q", api.QueueConfig{MaxAttempts: 1})
		b.send("q", "10s", "10m") // one ends during the outage, and one after it
		stop := q.consume(func(ctx context.Context, d api.Delivery) error {
			length, err := time.ParseDuration(string(d.Value))
			time.Sleep(length)
			return errors.Join(err, ctx.Err())
		}, api.Concurrency(2))
		pass(5 * time.Second)
		b.restartServer(5 * time.Minute)
		pass(6 * time.Minute)
		check(stop())
		q.has("completed=2")
	})
}
