package brokertest

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/fanlog/fanlog/api"
)

func TestWaitingPullWakesOrComesBackEmpty(t *testing.T) {
	each(t, func(b *rig) {
		q := b.queue("q", api.QueueConfig{})
		began := time.Now()
		q.pull(api.PullOptions{Wait: 5 * time.Second, Consumer: "x"}, "")
		b.want("waited", time.Since(began), 5*time.Second)
		pull := q.await("x")
		b.want("consumers", q.info().Consumers, 1)
		b.send("q", "a")
		b.want("pulled", delivered(must(pull())), "a")
		b.want("waited", time.Since(began), 5*time.Second)
	})
}

func TestCancelledPullTakesNothing(t *testing.T) {
	each(t, func(b *rig) {
		q := b.queue("q", api.QueueConfig{})
		short, cancel := context.WithTimeout(ctx, time.Second)
		defer cancel()
		_, err := q.Pull(short, api.PullOptions{Wait: time.Minute})
		b.want("the pull was cut short", errors.Is(err, context.DeadlineExceeded), true)
		pass(0)
		b.send("q", "a")
		pass(0)
		b.want("attempt", q.take("a")[0].Attempt, 1)
	})
}

func TestSharedQueueServesWaitingConsumersInTurn(t *testing.T) {
	each(t, func(b *rig) {
		q := b.queue("q", api.QueueConfig{})
		x, y := q.await("x"), q.await("y")
		b.send("q", "1")
		b.want("x got", delivered(must(x())), "1")
		x = q.await("x")
		b.send("q", "2", "3")
		got := []string{delivered(must(y())), delivered(must(x()))}
		if b.target.shards > 1 { // both are told at once, and either's pull may arrive first
			slices.Sort(got)
		}
		b.want("y and x got", strings.Join(got, " "), "2 3")
	})
}

func TestExclusiveQueuePassesOnWhenItsConsumerLeaves(t *testing.T) {
	each(t, func(b *rig) {
		q := b.queue("q", api.QueueConfig{Access: api.AccessExclusive})
		b.send("q", "a", "b")
		q.pull(api.PullOptions{Consumer: "first"}, "a")
		q.pull(api.PullOptions{Consumer: "second", Wait: time.Second}, "")
		second := q.await("second")
		began := time.Now()
		check(q.Leave(ctx, "first"))
		b.want("second got", delivered(must(second())), "a")
		b.want("waited", time.Since(began), time.Duration(0))
		q.pull(api.PullOptions{Consumer: "first"}, "")
	})
}

func TestExclusiveQueuePassesOnAfterALeaseOfSilence(t *testing.T) {
	each(t, func(b *rig) {
		q := b.queue("q", api.QueueConfig{Access: api.AccessExclusive})
		b.send("q", "a", "b")
		q.complete(q.pull(api.PullOptions{Consumer: "first"}, "a")...)
		began := time.Now()
		q.pull(api.PullOptions{Consumer: "second", Wait: time.Minute}, "b")
		b.want("waited", time.Since(began).Round(time.Second), 30*time.Second)
	})
}

func TestPausedQueueFillsButOffersNothing(t *testing.T) {
	eachDurable(t, func(b *rig) {
		q := b.queue("q", api.QueueConfig{})
		check(q.Pause(ctx))
		b.send("q", "a")
		b.restart(0)
		b.want("paused", q.info().Paused, true)
		q.takeAll("")
		pull := q.await("x")
		check(q.Resume(ctx))
		b.want("pulled", delivered(must(pull())), "a")
	})
}

func TestMaxActiveCountsActiveMessagesOnly(t *testing.T) {
	each(t, func(b *rig) {
		q := b.queue("q", api.QueueConfig{MaxActive: 2})
		b.send("q", "a", "b", "c", "d", "e")
		d := q.takeAll("a b")
		pull := q.await("x")
		q.complete(d[0])
		b.want("pulled", delivered(must(pull())), "c")
		pass(31 * time.Second)
		q.takeAll("d e")
		q.has("active=2 delayed=2 completed=1")
	})
}

func TestUnusedQueueExpires(t *testing.T) {
	each(t, func(b *rig) {
		q := b.queue("q", api.QueueConfig{ExpiresAfter: 2 * time.Minute})
		for range 3 {
			pass(100 * time.Second)
			q.takeAll("")
		}
		b.send("q", "a")
		pass(3 * time.Minute)
		b.refused(errorOf(b.Queue(ctx, "q")), api.ErrNotFound)
	})
}

func TestEndpointDiscardsItsBacklogWithItsFilter(t *testing.T) {
	each(t, func(b *rig) {
		q := b.queue("q", api.QueueConfig{Kind: api.KindEndpoint, Filters: []string{"one"}})
		b.send("one", "a", "b")
		q.pull(api.PullOptions{Filter: "one"}, "a")
		q.pull(api.PullOptions{Filter: "two"}, "")
		q.has("purged=2")
		b.send("one", "c")
		b.send("two", "d")
		q.has("pending=1 purged=2")
		check(q.alter(func(c *api.QueueConfig) { c.Filters = []string{"three"} }))
		q.has("purged=3")
		b.refused(errorOf(b.Publish(ctx, api.Message{Queue: "q"})), api.ErrInvalid, "endpoint")
	})
}
