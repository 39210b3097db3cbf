package broker_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/broker"
)

// BenchmarkCompaction publishes ten million updates of 100,000 keys, and waits until they have
// settled. A bystander publishes to another topic meanwhile. Run it with -benchtime 1x.
func BenchmarkCompaction(b *testing.B) {
	const updates, keys, valueBytes, batchSize = 10_000_000, 100_000, 100, 1000
	ctx := b.Context()
	core := must(broker.Open(broker.Options{Dir: b.TempDir()}))
	defer core.Close()
	space := core.Namespace("")
	table := must(space.CreateTopic(ctx, "table", api.TopicConfig{Cleanup: api.CleanupCompact}))
	other := must(space.CreateTopic(ctx, "other", api.TopicConfig{}))

	stand := func(name string, during func()) {
		var waits []time.Duration
		var bystander sync.WaitGroup
		standing, stop := context.WithCancel(ctx)
		bystander.Go(func() {
			for ; standing.Err() == nil; time.Sleep(2 * time.Millisecond) {
				start := time.Now()
				must(other.Publish(ctx, nil, []byte("x")))
				waits = append(waits, time.Since(start))
			}
		})
		during()
		stop()
		bystander.Wait()
		slices.Sort(waits)
		b.ReportMetric(waits[len(waits)*99/100].Seconds()*1000, name+"-p99-ms")
	}
	stand("alone", func() { time.Sleep(2 * time.Second) })

	random, value, batch := rand.New(rand.NewPCG(1, 1)), make([]byte, valueBytes), make([]api.Message, batchSize)
	stand("publishing", func() {
		for range updates / batchSize {
			for i := range batch {
				batch[i] = api.Message{Topic: "table", Key: fmt.Appendf(batch[i].Key[:0], "key-%06d", random.IntN(keys)), Value: value}
			}
			must(space.PublishBatch(ctx, batch))
		}
	})

	const lastValues = keys * (len("key-000000") + valueBytes)
	var messages, bytes int64
	stand("settling", func() {
		for start := time.Now(); messages != keys || bytes > int64(lastValues*3/2); time.Sleep(time.Second) {
			if time.Since(start) > 2*time.Minute {
				b.Fatalf("%d messages are left, in %d bytes", messages, bytes)
			}
			messages, bytes = 0, 0
			for _, p := range must(table.Info(ctx)).Partitions {
				messages, bytes = messages+p.Messages, bytes+p.Bytes
			}
		}
	})
	var memory runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&memory)
	b.ReportMetric(float64(lastValues)/1e6, "last-values-MB")
	b.ReportMetric(float64(bytes)/1e6, "log-MB")
	b.ReportMetric(float64(memory.HeapAlloc)/1e6, "heap-MB")
}
