package brokertest

import (
	"context"
	"errors"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/fanlog/fanlog/api"
)

func TestQuotasSurviveARestartAndGoWithTheirNamespace(t *testing.T) {
	eachDurable(t, func(b *rig) {
		quotas := api.Quotas{StoredBytes: 1 << 20, Queues: 1, Connections: 50, PublishRate: "600/m"}
		check(b.Namespace("acme").SetQuotas(ctx, quotas))
		must(b.Namespace("acme").CreateQueue(ctx, "one", api.QueueConfig{}))
		for range 2 {
			b.restart(0)
			status := must(b.Namespace("acme").Status(ctx)).Quotas
			b.want("quotas", status.Quotas, quotas)
			b.want("queues", status.Used.Queues, 1)
			b.refused(errorOf(b.Namespace("acme").CreateQueue(ctx, "two", api.QueueConfig{})), api.ErrQuotaExceeded, "acme", "1 queue")
			must(b.Namespace("acme").EnsureQueue(ctx, "one", api.QueueConfig{}))
		}
		b.want("another namespace has none", must(b.Status(ctx)).Quotas == nil, true)
		check(b.DeleteNamespace(ctx, "acme"))
		b.want("quotas", must(b.Namespace("acme").Quotas(ctx)).Quotas, api.Quotas{})
	})
}

func TestQuotasThatMeanNothingAreRefused(t *testing.T) {
	each(t, func(b *rig) {
		for word, quotas := range map[string]api.Quotas{
			"stored_bytes": {StoredBytes: -1}, "queues": {Queues: -1}, "connections": {Connections: -1}, "publish_rate": {PublishRate: "1MiB/s"},
		} {
			b.refused(b.SetQuotas(ctx, quotas), api.ErrInvalid, word)
			b.refused(b.Accounts().SetRole(ctx, "r", api.RoleConfig{Quotas: quotas}), api.ErrInvalid, word)
		}
	})
}

func TestAFullNamespaceRefusesPublishesAndCanStillBeConsumed(t *testing.T) {
	each(t, func(b *rig) {
		next := b.queue("next", api.QueueConfig{})
		dead := b.queue("dead", api.QueueConfig{})
		jobs := b.queue("jobs", api.QueueConfig{DeadLetter: api.DeadLetter{Queue: "dead"}})
		check(b.SetQuotas(ctx, api.Quotas{StoredBytes: 10_500}))
		job := api.Message{Topic: "jobs", Value: []byte(strings.Repeat("x", 1000))}
		for range 10 {
			b.publish(job)
		}
		b.refused(errorOf(b.Publish(ctx, job)), api.ErrQuotaExceeded, "stored_bytes")
		b.publish(api.Message{Topic: "only/live", Value: job.Value})

		check(b.SetQuotas(ctx, api.Quotas{StoredBytes: 5000}))
		got := must(jobs.Pull(ctx, api.PullOptions{Limit: 20}))
		b.want("pulled", len(got), 10)
		must(jobs.CompleteAndPublish(ctx, receipts(got[:1]), []api.Message{{Topic: "next", Value: []byte("n")}}))
		jobs.failForGood("no", got[1])
		pass(time.Second)
		next.takeAll("n")
		b.want("dead letters", dead.info().Counts.Pending, int64(1))
		b.refused(errorOf(b.Publish(ctx, job)), api.ErrQuotaExceeded)

		jobs.complete(got[2:]...)
		b.publish(job)
		b.want("refusals", must(b.Quotas(ctx)).Used.Refused, int64(2))
	})
}

func TestPublishersAtOnceDoNotPassStoredBytesOfALog(t *testing.T) {
	each(t, func(b *rig) {
		b.topic("log", api.TopicConfig{Partitions: 2})
		check(b.SetQuotas(ctx, api.Quotas{StoredBytes: 20_000}))
		var publishers sync.WaitGroup
		for range 40 {
			publishers.Go(func() {
				if _, err := b.Publish(ctx, api.Message{Topic: "log", Value: make([]byte, 1000)}); err != nil && !errors.Is(err, api.ErrQuotaExceeded) {
					b.t.Error(err)
				}
			})
		}
		publishers.Wait()
		if used := must(b.Quotas(ctx)).Used; used.StoredBytes < 10_000 || used.StoredBytes > 22_000 || used.Refused < 20 {
			b.t.Fatalf("got %+v", used)
		}
	})
}

func TestAPublisherIsSlowedToItsRateWhileOthersGoOn(t *testing.T) {
	each(t, func(b *rig) {
		q := b.queue("q", api.QueueConfig{})
		check(b.SetQuotas(ctx, api.Quotas{PublishRate: "10/s"}))
		began := time.Now()
		for _, value := range numbers(60) {
			b.send("q", value)
		}
		b.want("seconds for 50 beyond the burst", time.Since(began).Round(time.Second), 5*time.Second)

		b.send("q", numbers(1000)...) // which takes longer to pay for than a client waits for an answer
		began = time.Now()
		slowed := later(func() (api.PublishResult, error) { return b.Publish(ctx, api.Message{Topic: "q"}) })
		q.complete(must(q.Pull(ctx, api.PullOptions{Limit: 10}))...)
		must(b.Namespace("other").Publish(ctx, api.Message{Topic: "q"}))
		b.want("the others have waited", time.Since(began).Round(time.Second), time.Duration(0))

		short, cancel := context.WithTimeout(ctx, time.Second)
		defer cancel()
		b.want("a caller may give up", errors.Is(errorOf(b.Publish(short, api.Message{Topic: "q"})), context.DeadlineExceeded), true)
		must(slowed())
		b.want("it has waited", time.Since(began).Round(5*time.Second), 100*time.Second)
		b.want("received", q.info().Counts.TotalReceived, int64(1061))
	})
}

func TestRetainedMessagesCountTowardsStoredBytes(t *testing.T) {
	eachDurable(t, func(b *rig) {
		retain := func(topic string, bytes int) error {
			return errorOf(b.Publish(ctx, api.Message{Topic: topic, Value: make([]byte, bytes), Retain: true}))
		}
		thousands := func() int64 { return must(b.Quotas(ctx)).Used.StoredBytes / 1000 }
		check(retain("a", 9000))
		check(retain("a", 4000))
		check(b.SetQuotas(ctx, api.Quotas{StoredBytes: 10_000}))
		must(b.Publish(ctx, api.Message{Topic: "b", Value: make([]byte, 3000), Retain: true, TTL: time.Hour}))
		b.restart(0)
		b.want("stored", thousands(), int64(7))
		b.refused(retain("c", 4000), api.ErrQuotaExceeded, "retained")

		check(retain("a", 0))
		check(retain("c", 5000))
		b.want("after a deletion", thousands(), int64(8))
		pass(2 * time.Hour)
		b.want("after an expiry", thousands(), int64(5))
	})
}

func TestASchedulePastStoredBytesShowsWhyAndGoesOnLater(t *testing.T) {
	each(t, func(b *rig) {
		q, began := b.queue("tick", api.QueueConfig{}), time.Now()
		check(b.SetQuotas(ctx, api.Quotas{StoredBytes: 1}))
		b.schedule("tick", "@every 1m", api.MissedAll)
		pass(90 * time.Second)
		b.mentions(must(b.Schedules().Get(ctx, "tick")).Error, "stored_bytes")
		check(b.SetQuotas(ctx, api.Quotas{}))
		pass(20 * time.Second)
		q.takeDue(began, "1m0s")
	})
}

func TestSchedulesKeepToThePublishRate(t *testing.T) {
	each(t, func(b *rig) {
		q := b.queue("all", api.QueueConfig{Filters: []string{"#"}})
		check(b.SetQuotas(ctx, api.Quotas{PublishRate: "5/s"}))
		for _, name := range numbers(20) {
			b.schedule(name, "@every 1s", api.MissedSkip)
		}
		pass(10 * time.Minute)
		if got := q.info().Counts.TotalReceived; got < 2000 || got > 3600 {
			b.t.Fatalf("got %d messages, want about 3000 of the 12000", got)
		}
	})
}

func TestAScheduleDoesNotWaitForPublishersButARunByHandDoes(t *testing.T) {
	each(t, func(b *rig) {
		q, began := b.queue("tick", api.QueueConfig{}), time.Now()
		check(b.SetQuotas(ctx, api.Quotas{PublishRate: "10/s"}))
		b.schedule("tick", "@every 1m", api.MissedSkip)
		b.send("other", numbers(1000)...)
		pass(61 * time.Second)
		q.takeDue(began, "1m0s")
		b.needs(oneLimit)
		_, err := b.Schedules().Run(ctx, "tick")
		if b.target.network {
			b.refused(err, api.ErrRateLimited)
		} else {
			b.want("it has waited", time.Since(began).Round(5*time.Second), 100*time.Second)
		}
	})
}
