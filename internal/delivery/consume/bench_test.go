package consume_test

import (
	"context"
	"fmt"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/broker"
	"github.com/fanlog/fanlog/internal/delivery/consume"
)

// The behaviour of Queue and Group is tested in package brokertest, against
// real brokers.

// endlessQueue always has messages and settles for free, which leaves only
// Consume's own cost to measure.
type endlessQueue struct {
	api.Queue
	messages []api.Delivery
}

func (endlessQueue) Info(context.Context) (api.QueueInfo, error) {
	return api.QueueInfo{Config: api.QueueConfig{Lease: time.Minute}}, nil
}

func (q endlessQueue) Pull(_ context.Context, options api.PullOptions) ([]api.Delivery, error) {
	return q.messages[:options.Limit], nil
}

func (endlessQueue) Complete(context.Context, ...api.Receipt) error { return nil }
func (endlessQueue) Release(context.Context, ...api.Receipt) error  { return nil }
func (endlessQueue) Leave(context.Context, string) error            { return nil }

// stopAfter returns a context, and a function whose nth call ends it.
func stopAfter(b *testing.B, n int) (context.Context, func()) {
	ctx, stop := context.WithCancel(b.Context())
	b.Cleanup(stop)
	var calls atomic.Int64
	return ctx, func() {
		if calls.Add(1) == int64(n) {
			stop()
		}
	}
}

func benchmarkQueue(b *testing.B, q api.Queue, concurrency int) {
	ctx, count := stopAfter(b, b.N)
	b.ReportAllocs()
	b.ResetTimer()
	err := consume.Queue(ctx, q, func(context.Context, api.Delivery) error { count(); return nil }, api.Concurrency(concurrency))
	b.StopTimer()
	if err != nil {
		b.Fatal(err)
	}
}

func BenchmarkQueueAlone(b *testing.B) {
	for _, concurrency := range []int{1, 8} {
		b.Run(fmt.Sprint("concurrency=", concurrency), func(b *testing.B) {
			benchmarkQueue(b, endlessQueue{messages: make([]api.Delivery, api.MaxPull)}, concurrency)
		})
	}
}

// filledBroker has b.N messages of 100 bytes in topic "t", on disk, and in
// queue "q" if the filters match.
func filledBroker(b *testing.B, filters ...string) api.Broker {
	check := func(_ any, err error) {
		if err != nil {
			b.Fatal(err)
		}
	}
	core, err := broker.Open(broker.Options{Dir: b.TempDir()})
	check(core, err)
	b.Cleanup(func() { core.Close() })
	n := core.Namespace(api.DefaultNamespace)
	check(n.CreateTopic(b.Context(), "t", api.TopicConfig{}))
	check(n.CreateQueue(b.Context(), "q", api.QueueConfig{Filters: filters}))
	batch := slices.Repeat([]api.Message{{Topic: "t", Value: make([]byte, 100)}}, 2000)
	for sent := 0; sent < b.N; sent += len(batch) {
		check(n.PublishBatch(b.Context(), batch))
	}
	return n
}

func BenchmarkQueueOnDisk(b *testing.B) {
	q, err := filledBroker(b, "t").Queue(b.Context(), "q")
	if err != nil {
		b.Fatal(err)
	}
	benchmarkQueue(b, q, 1)
}

func BenchmarkGroupOnDisk(b *testing.B) {
	g := filledBroker(b).Group("g")
	ctx, count := stopAfter(b, b.N)
	b.ReportAllocs()
	b.ResetTimer()
	err := consume.Group(ctx, g, api.JoinOptions{Topics: []string{"t"}}, func(context.Context, api.Record) error { count(); return nil })
	b.StopTimer()
	if err != nil {
		b.Fatal(err)
	}
}
