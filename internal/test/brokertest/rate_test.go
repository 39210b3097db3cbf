package brokertest

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/fanlog/fanlog/api"
)

func TestARateHoldsOverTwentyConsumers(t *testing.T) {
	each(t, func(b *rig) {
		q := b.queue("jobs", api.QueueConfig{Rate: "20/s", Burst: 5})
		b.send("jobs", numbers(400)...)
		running, stop := context.WithCancel(ctx)
		var handled atomic.Int64
		var consumers sync.WaitGroup
		defer consumers.Wait()
		defer stop()
		for range 20 {
			consumers.Go(func() {
				if err := q.Consume(running, func(context.Context, api.Delivery) error { handled.Add(1); return nil }); err != nil {
					b.t.Error(err)
				}
			})
		}
		for second := range int64(10) {
			pass(time.Second)
			if got, want := handled.Load(), 5+20*(second+1); got > want || got < want-1 {
				b.t.Fatalf("%d were handled in %d seconds, and not %d", got, second+1, want)
			}
		}
	})
}

func TestAWaitingPullIsAnsweredWhenTheRateAllowsEvenAfterARestart(t *testing.T) {
	eachDurable(t, func(b *rig) {
		q := b.queue("jobs", api.QueueConfig{Rate: "2/m"})
		last := b.send("jobs", "a", "b", "c", "d")[3]
		start := time.Now()
		q.complete(q.takeAll("a")...)
		q.takeAll("")
		b.mentions(must(b.Why(ctx, api.WhyQuery{ID: last.ID})).Queues[0].Summary, "rate is 2/m")
		b.restart(time.Second)
		b.want("pulled", fmt.Sprint(delivered(must(q.await("")())), " ", time.Since(start).Round(time.Second)), "b 30s")
		waiting := q.await("")
		check(q.alter(func(c *api.QueueConfig) { c.Rate = "" }))
		b.want("without a rate", fmt.Sprint(delivered(must(waiting())), " ", time.Since(start).Round(time.Second)), "c 30s")
	})
}
