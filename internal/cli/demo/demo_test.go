package demo_test

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/fanlog/fanlog"
	"github.com/fanlog/fanlog/internal/cli/demo"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestTheShopWorksAndHasAFailureToMend(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := must(fanlog.OpenMemory())
		defer b.Close()
		ctx, stop := context.WithCancel(t.Context())
		defer time.Sleep(time.Second) // for the shop to close before the broker
		defer stop()
		go must(demo.Open(ctx, b)).Run(ctx, func(err error) { t.Error(err) })
		order123 := func() fanlog.State {
			for _, v := range must(b.Why(ctx, fanlog.WhyQuery{Topic: "orders/eu/created", Key: []byte("123")})).Queues {
				if v.Queue == "billing" {
					return v.Held.State
				}
			}
			return ""
		}

		time.Sleep(20 * time.Second)
		if state := order123(); state != fanlog.StateFailed {
			t.Fatalf("order 123 is %q", state)
		}
		if s := must(b.Status(ctx)); s.Counts.TotalCompleted < 500 || len(s.LargestTopics) != 3 || s.Concerns != 2 {
			t.Errorf("the status is %+v", s)
		}
		if price := must(b.Request(ctx, fanlog.Message{Topic: "prices/quote", Value: []byte("cups")})); string(price.Value) != `{"cents":1000}` {
			t.Errorf("the price is %s", price.Value)
		}
		if c := must(must(b.Queue(ctx, "stocktaking")).Info(ctx)).Counts; c.TotalCompleted < 3 || c.DeadLettered != 2 {
			t.Errorf("the schedules have led to %+v", c)
		}
		must(must(b.Queue(ctx, "billing")).Retry(ctx, fanlog.RetryOptions{All: true}))
		time.Sleep(2 * time.Second)
		if state := order123(); state != fanlog.StateCompleted {
			t.Errorf("after a retry, order 123 is %q", state)
		}
	})
}
