package queue

import (
	"testing"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/storage/record"
)

// BenchmarkOrderByKey takes one message through a queue of 10,000 keys that has
// ten messages of each waiting.
func BenchmarkOrderByKey(b *testing.B) {
	const keys, backlog, batch = 10_000, 100_000, 500
	f := newFixture(b, api.QueueConfig{Order: api.OrderKey})
	f.store.pins = uncounted{}
	var next record.Offset
	add := func(count int) {
		for range count {
			key := next % keys
			f.q.Add(f.now, Run{Source: onlySource, Offset: next, Count: 1, Bytes: 128, Key: HashKey([]byte{byte(key), byte(key >> 8)})}, 0)
			next++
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
