package clustersim

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/test/pushtest"
)

func TestAPushGoesOnWhenTheLeaderDiesAtEachStep(t *testing.T) {
	// A push of one message is a pull, a request and a complete, each a few writes.
	for steps := 1; steps <= 12; steps++ {
		t.Run(fmt.Sprint(steps), func(t *testing.T) {
			playScript(t, 64<<20, func(w *world, a, _, _ *host) { w.pushThroughCrash(a, steps) })
		})
	}
}

func (w *world) pushThroughCrash(leader *host, steps int) {
	sent := []string{"a1", "a2", "a3", "b1", "b2"}
	c := w.newClient("script")
	onHooks := func(what string, do func(context.Context, api.Queue) error) error {
		return c.call(what, func(ctx context.Context, b api.Broker) error {
			q, err := b.Queue(ctx, "hooks")
			if err != nil {
				return err
			}
			return do(ctx, q)
		})
	}
	w.endpoint.Answer(func(http.ResponseWriter, pushtest.Request) { time.Sleep(20 * time.Millisecond) })
	err := c.call("fill the queue", func(ctx context.Context, b api.Broker) error {
		q, err := b.CreateQueue(ctx, "hooks", api.QueueConfig{Order: api.OrderKey, Rate: "5/s", Burst: 1})
		for i := 0; i < len(sent) && err == nil; i++ {
			_, err = b.Publish(ctx, api.Message{Queue: "hooks", Key: []byte(sent[i][:1]), Value: []byte(sent[i]), DeliverAfter: 500 * time.Millisecond})
		}
		if err != nil {
			return err
		}
		return q.Alter(ctx, func(c *api.QueueConfig) error { c.FairBy, c.Push.URL = "key", pushtest.URL; return nil })
	})
	if err != nil {
		w.failf("the queue cannot be filled: %v", err)
	}
	w.crashAtStep(leader, steps, untilTheEnd)
	w.pass(2*time.Second, nil)
	w.await(20*time.Second, "the end of the push", func() error {
		var counts api.Counts
		err := onHooks("count", func(ctx context.Context, q api.Queue) error {
			info, err := q.Info(ctx)
			counts = info.Counts
			return err
		})
		if err == nil && counts.TotalCompleted != int64(len(sent)) {
			err = fmt.Errorf("the counts are %+v", counts)
		}
		return err
	})
	var got []string
	for _, r := range w.endpoint.Requests() {
		got = append(got, r.Value)
	}
	slices.SortStableFunc(got, func(x, y string) int { return int(x[0]) - int(y[0]) })
	if len(got) > len(sent)+2 || !slices.Equal(slices.Compact(slices.Clone(got)), sent) {
		w.failf("the endpoint got %v", got)
	}
}
