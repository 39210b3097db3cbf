package client_test

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"runtime"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/broker"
)

func batchOf(n int, topic string) []api.Message {
	return slices.Repeat([]api.Message{{Topic: topic, Value: make([]byte, 128)}}, n)
}

// pullAndComplete finishes some of a queue's messages, and counts them.
func pullAndComplete(ctx context.Context, q api.Queue, limit int, buffer *api.PullBuffer) (int, error) {
	deliveries, err := q.Pull(ctx, api.PullOptions{Limit: limit, Wait: time.Minute, Buffer: buffer})
	if err != nil {
		return 0, err
	}
	receipts := make([]api.Receipt, len(deliveries))
	for i := range deliveries {
		receipts[i] = deliveries[i].Receipt
	}
	return len(receipts), q.Complete(ctx, receipts...)
}

// perMessage returns what each of so many messages adds to a call's allocations
// and their bytes, in the client, the door and the broker together.
func perMessage(n int, prepare, call func()) (allocations, bytes float64) {
	allocations, bytes = math.Inf(1), math.Inf(1)
	var before, after runtime.MemStats
	for range 80 { // the least, since pools must fill, the race detector empties them at random, and checkpoints come between
		prepare()
		runtime.ReadMemStats(&before)
		call()
		runtime.ReadMemStats(&after)
		allocations = min(allocations, float64(after.Mallocs-before.Mallocs)/float64(n))
		bytes = min(bytes, float64(after.TotalAlloc-before.TotalAlloc)/float64(n))
	}
	return allocations, bytes
}

func TestAllocationsDoNotFollowMessages(t *testing.T) {
	const n = 1500
	s := serve(t, listen(t), broker.Options{Dir: t.TempDir()})
	b, q := dial(t, s.addr)
	sub, err := b.Subscribe(t.Context(), api.SubscribeConfig{Filters: []string{"live"}})
	must(t, err)
	var (
		stored, live = batchOf(n, "t/a"), batchOf(n, "live")
		buffer       api.PullBuffer
		receipts     = make([]api.Receipt, n)
		records      = make([]api.Record, n)
	)
	publish := func() { must(t, errorOf(b.PublishBatch(t.Context(), stored))) }
	pull := func() {
		deliveries, err := q.Pull(t.Context(), api.PullOptions{Limit: n, Buffer: &buffer})
		must(t, err)
		for i := range receipts {
			receipts[i] = deliveries[i].Receipt
		}
	}
	complete := func() { must(t, q.Complete(t.Context(), receipts...)) }
	broadcast := func() {
		must(t, errorOf(b.PublishBatch(t.Context(), live)))
		for left, got := n, 0; left > 0; left -= got {
			got, err = sub.Receive(t.Context(), records)
			must(t, err)
		}
	}
	for _, c := range []struct {
		name          string
		prepare, call func()
		mostBytes     float64
	}{
		{"publish", func() {}, publish, 450},
		{"pull", publish, pull, 20},
		{"complete", func() { publish(); pull() }, complete, 10},
		{"live delivery", func() {}, broadcast, 900},
	} {
		allocations, bytes := perMessage(n, c.prepare, c.call)
		t.Logf("%s: %.3f allocations and %.0f bytes a message", c.name, allocations, bytes)
		if allocations > 0.1 || bytes > c.mostBytes {
			t.Errorf("%s should take at most 0.1 allocations and %.0f bytes a message", c.name, c.mostBytes)
		}
	}
}

func TestOneMessageTakesFewAllocations(t *testing.T) {
	s := serve(t, listen(t), broker.Options{Memory: true})
	b, _ := dial(t, s.addr)
	message := batchOf(1, "t/a")[0]
	allocations, _ := perMessage(1, func() {}, func() { must(t, errorOf(b.Publish(t.Context(), message))) })
	t.Logf("%v allocations", allocations)
	if allocations > 30 {
		t.Error("a publish should take at most 30")
	}
}

func waitAll(b *testing.B, running []<-chan error) {
	for _, done := range running {
		must(b, <-done)
	}
}

// publishing starts connections that share b.N calls.
func publishing(b *testing.B, s *server, connections int, messages []api.Message) (running []<-chan error) {
	var clients []api.Broker
	for range connections {
		c, _ := dial(b, s.addr)
		clients = append(clients, c)
	}
	b.ReportAllocs()
	b.ResetTimer()
	var calls atomic.Int64
	for _, c := range clients {
		running = append(running, start(func() (err error) {
			for err == nil && calls.Add(1) <= int64(b.N) {
				_, err = c.PublishBatch(context.Background(), messages)
			}
			return err
		}))
	}
	return running
}

func report(b *testing.B, perCall int) {
	b.StopTimer()
	b.ReportMetric(float64(b.N*perCall)/b.Elapsed().Seconds(), "messages/s")
}

func BenchmarkPublish(b *testing.B) {
	b.Run("mixed", func(b *testing.B) {
		s := serve(b, listen(b), broker.Options{Dir: b.TempDir()})
		c, _ := dial(b, s.addr)
		must(b, errorOf(c.CreateTopic(b.Context(), "t", api.TopicConfig{Partitions: 6})))
		waitAll(b, publishing(b, s, 4, mixedBatch(500)))
		report(b, 500)
	})
	for _, c := range []struct{ connections, batch int }{{4, 500}, {64, 1}, {1, 1}} {
		b.Run(fmt.Sprintf("connections=%d/batch=%d", c.connections, c.batch), func(b *testing.B) {
			s := serve(b, listen(b), broker.Options{Dir: b.TempDir()})
			waitAll(b, publishing(b, s, c.connections, batchOf(c.batch, "t/a")))
			report(b, c.batch)
		})
	}
}

// mixedBatch has 40 topics under "t", 10,000 keys, and values of 16 to 240 bytes.
func mixedBatch(n int) []api.Message {
	r := rand.New(rand.NewPCG(1, 0))
	messages := make([]api.Message, n)
	for i := range messages {
		messages[i] = api.Message{Topic: fmt.Sprint("t/kind-", r.IntN(40)), Key: fmt.Append(nil, "key-", r.IntN(10_000)), Value: make([]byte, 16+r.IntN(225))}
	}
	return messages
}

// BenchmarkFanOut reports the time that client and broker together spend on a delivery.
func BenchmarkFanOut(b *testing.B) {
	for name, batch := range map[string][]api.Message{"uniform": batchOf(500, "u/a"), "mixed": mixedBatch(500)} {
		b.Run(name, func(b *testing.B) {
			const queues = 100
			s := serve(b, listen(b), broker.Options{Dir: b.TempDir()})
			c, _ := dial(b, s.addr)
			must(b, errorOf(c.CreateTopic(b.Context(), "t", api.TopicConfig{Partitions: 6})))
			var running []<-chan error
			for i := range queues {
				q, err := c.CreateQueue(b.Context(), fmt.Sprint("q", i), api.QueueConfig{Filters: []string{"#"}})
				must(b, err)
				running = append(running, start(func() (err error) {
					var buffer api.PullBuffer
					for left, n := 500*b.N, 0; left > 0 && err == nil; left -= n {
						n, err = pullAndComplete(b.Context(), q, 1000, &buffer)
					}
					return err
				}))
			}
			waitAll(b, append(running, publishing(b, s, 1, batch)...))
			report(b, 500*queues)
		})
	}
}

func BenchmarkPublishPullComplete(b *testing.B) {
	for _, queues := range []int{1, 10} {
		b.Run(fmt.Sprint("queues=", queues), func(b *testing.B) {
			s := serve(b, listen(b), broker.Options{Dir: b.TempDir()})
			c, _ := dial(b, s.addr)
			var running []<-chan error
			for i := range queues {
				q, err := c.CreateQueue(b.Context(), fmt.Sprint("q", i), api.QueueConfig{Filters: []string{"fan/#"}})
				must(b, err)
				running = append(running, start(func() (err error) {
					for left, n := 500*b.N, 0; left > 0 && err == nil; left -= n {
						n, err = pullAndComplete(b.Context(), q, 2000, nil)
					}
					return err
				}))
			}
			waitAll(b, append(running, publishing(b, s, 4, batchOf(500, "fan/a"))...))
			report(b, 500*queues)
		})
	}
}

func BenchmarkLive(b *testing.B) {
	for _, subscribers := range []int{1, 10} {
		b.Run(fmt.Sprint("subscribers=", subscribers), func(b *testing.B) {
			s := serve(b, listen(b), broker.Options{Memory: true})
			c, _ := dial(b, s.addr)
			var running []<-chan error
			for range subscribers {
				// The buffer is so large that every message is delivered.
				sub, err := c.Subscribe(b.Context(), api.SubscribeConfig{Filters: []string{"live"}, BufferBytes: 1 << 30})
				must(b, err)
				running = append(running, start(func() (err error) {
					records := make([]api.Record, 500)
					for left, n := 500*b.N, 0; left > 0 && err == nil; left -= n {
						n, err = sub.Receive(b.Context(), records)
						if sub.Dropped() > 0 {
							return fmt.Errorf("%d were dropped", sub.Dropped())
						}
					}
					return err
				}))
			}
			waitAll(b, append(running, publishing(b, s, 1, batchOf(500, "live"))...))
			report(b, 500*subscribers)
		})
	}
}
