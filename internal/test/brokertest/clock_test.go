package brokertest

import (
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/broker"
)

func TestClockJumpLosesNothingAndSticksNoTimer(t *testing.T) {
	for _, jump := range []time.Duration{time.Hour, -time.Hour} {
		t.Run(jump.String(), func(t *testing.T) {
			var offset atomic.Int64
			clock := func() time.Time { return time.Now().Add(time.Duration(offset.Load())) }
			run(t, targets, broker.Options{Clock: clock}, func(b *rig) {
				defer offset.Store(0)
				q := b.queue("q", api.QueueConfig{})
				b.send("q", "leased")
				q.take("leased")
				b.publish(api.Message{Topic: "q", Value: []byte("scheduled"), DeliverAfter: 10 * time.Second})
				offset.Store(int64(jump))
				pass(2 * time.Minute)
				q.has("pending=2")

				// A consumer's clock, which has not jumped, is now an hour off.
				var seen diary
				stop := q.consume(seen.taking(2 * time.Minute))
				pass(5 * time.Minute)
				check(stop())
				b.want("handled", len(strings.Fields(seen.String())), 2)
				q.has("completed=2")
			})
		})
	}
}
