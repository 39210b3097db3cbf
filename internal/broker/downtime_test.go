package broker_test

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/broker"
	"github.com/fanlog/fanlog/internal/storage/format"
)

// A node of the first release must come to the same state, and it lets leases run on.
func TestLeasesWaitOutDowntimeFromTheRiseToFormat2(t *testing.T) {
	for v, want := range map[format.Version]int64{format.V1: 0, format.V2: 1} {
		synctest.Test(t, func(t *testing.T) {
			ctx, dir := t.Context(), t.TempDir()
			b := must(broker.Open(broker.Options{Dir: dir, Format: format.V1}))
			q := must(b.Namespace("").CreateQueue(ctx, "q", api.QueueConfig{}))
			must(b.Namespace("").Publish(ctx, api.Message{Queue: "q"}))
			must(q.Pull(ctx, api.PullOptions{}))
			ok(b.Close())
			time.Sleep(time.Hour)

			b = must(broker.Open(broker.Options{Dir: dir, Format: v}))
			defer b.Close()
			pass(time.Second)
			if active := must(must(b.Namespace("").Queue(ctx, "q")).Info(ctx)).Counts.Active; active != want {
				t.Errorf("in %v, %d messages are active", v, active)
			}
		})
	}
}
