package queue

import (
	"math/rand/v2"
	"strconv"
	"testing"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/storage/record"
)

// These take one message through a queue of 10,000 keys, in six partitions, that has
// ten messages of each waiting.

func BenchmarkOrderByKey(b *testing.B) { benchmarkSingleRuns(b, api.QueueConfig{Order: api.OrderKey}) }

func BenchmarkFairByKey(b *testing.B) { benchmarkSingleRuns(b, api.QueueConfig{FairBy: "key"}) }

func benchmarkSingleRuns(b *testing.B, config api.QueueConfig) {
	const keys, backlog, batch = 10_000, 100_000, 500
	f := newFixture(b, config)
	f.store.pins = uncounted{}
	runs := make([]Run, keys)
	for i := range runs {
		runs[i] = Run{Source: record.Source{Log: 1, Partition: uint32(i % 6)}, Count: 1, Bytes: 128}
		if name := strconv.Itoa(i); config.FairBy != "" {
			runs[i].Tenant = HashTenant(name)
		} else {
			runs[i].Key = HashKey([]byte(name))
		}
	}
	var ends [6]record.Offset
	random := rand.New(rand.NewPCG(1, 1))
	add := func(count int) {
		var chunk [WarmBatch]Run
		for ; count > 0; count -= WarmBatch {
			next := chunk[:min(count, WarmBatch)]
			for i := range next {
				next[i] = runs[random.IntN(keys)]
				next[i].Offset = ends[next[i].Source.Partition]
				ends[next[i].Source.Partition]++
			}
			f.q.WarmLines(next)
			for _, run := range next {
				f.q.Add(f.now, run, 0)
			}
		}
	}
	add(backlog)
	b.ResetTimer()
	for range b.N / batch {
		add(batch)
		grants, _ := f.q.Pull(f.now, 1, "worker", batch)
		f.q.Settle(f.now, &Settlement{Verb: Complete, Receipts: []Receipts{{1, 1, grants[0].DeliverySeq, grants[0].DeliverySeq + batch}}})
	}
}
