package brokertest

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/broker"
)

// restartServer restarts the broker under a client that stays.
func (b *rig) restartServer(down time.Duration) {
	b.stopServer()
	time.Sleep(down)
	b.stopServer = b.serve()
}

func TestStreamingConsumerThatDisconnectsLosesAnAttemptButNotItsPlace(t *testing.T) {
	run(t, []target{network}, broker.Options{}, func(b *rig) {
		q := b.queue("q", api.QueueConfig{})
		b.send("q", "a", "b", "c")
		q.pull(api.PullOptions{Consumer: "streaming", Streaming: true}, "a")
		kept := q.pull(api.PullOptions{Consumer: "plain"}, "b")
		b.pipes.cut()
		pass(time.Second)
		b.want("attempt", q.takeAll("a c")[0].Attempt, 2)
		q.complete(kept...)
	})
}

func TestConsumersCarryOnThroughCutsAndARestart(t *testing.T) {
	run(t, []target{networkOnDisk}, broker.Options{}, func(b *rig) {
		const rounds = 12
		b.topic("q", api.TopicConfig{})
		q := b.queue("q", api.QueueConfig{Order: api.OrderKey, MaxAttempts: api.None, KeepCompleted: api.None})
		queued, grouped := sequences{t: b.t}, sequences{t: b.t}
		stopQueue := q.consume(func(ctx context.Context, d api.Delivery) error { return queued.handle(ctx, d.Record) }, api.Concurrency(3))
		stopGroup := start(func(ctx context.Context) error {
			return b.Group("g").Consume(ctx, api.JoinOptions{Topics: []string{"q"}}, grouped.handle)
		})
		for round := range rounds {
			for key := range 10 {
				b.sendKeyed("q", fmt.Sprintf("%d%d", key, round))
			}
			time.Sleep(7 * time.Millisecond)
			if round == rounds/2 {
				b.restartServer(5 * time.Second)
			} else {
				b.pipes.cut()
			}
		}
		pass(2 * time.Minute)
		check(errors.Join(stopQueue(), stopGroup()))
		q.has("")
		b.want("published once each", q.info().Counts.TotalReceived, int64(10*rounds))
		b.want("lag", lags(b.Group("g")), []int64{0, 0, 0})
		b.want("from the queue", queued.next[:], slices.Repeat([]int{rounds}, 10))
		b.want("from the group", grouped.next[:], slices.Repeat([]int{rounds}, 10))
	})
}
