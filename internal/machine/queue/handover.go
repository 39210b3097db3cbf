package queue

import (
	"cmp"
	"slices"
)

// handOver is the memory of [Queue.passOnKeys].
type handOver struct{ leaving, next []place }

// passOnKeys is [Queue.leaveLine] for all that a settlement is about to complete. Together, their
// places can be warmed, and they go through the shelves in order (BenchmarkOrderByKey).
func (q *Queue) passOnKeys(s *Settlement) {
	h := &q.store.leaving
	h.leaving, h.next = h.leaving[:0], h.next[:0]
	q.eachLease(s, func(i int, _ Receipts) int {
		if run := &q.leases.list[i].Run; run.inLine {
			h.leaving, run.inLine = append(h.leaving, linePlace(run)), false
		}
		return i
	})
	for chunk := range slices.Chunk(h.leaving, WarmBatch) {
		q.lines().warm(chunk)
		for _, at := range chunk {
			if next, ok := q.lines().remove(at); ok {
				h.next = append(h.next, pendingPlace(next))
			}
		}
	}
	slices.SortFunc(h.next, func(a, b place) int { return cmp.Or(cmp.Compare(a.rank, b.rank), cmp.Compare(a.seq, b.seq)) })
	for chunk := range slices.Chunk(h.next, WarmBatch) {
		q.shelf(blocked).warm(chunk)
		q.shelf(ready).warm(chunk)
		for _, at := range chunk {
			q.unblock(at)
		}
	}
	if cap(h.leaving) > stepRuns {
		h.leaving, h.next = nil, nil
	}
}
