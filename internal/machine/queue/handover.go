package queue

import (
	"cmp"
	"slices"
)

// handOver is the memory of [Queue.passOnKeys].
type handOver struct {
	leaving, next []place
	pages         [32]*page[place]
	warmth        uint64 // keeps the compiler from dropping the reads of warm
}

// passOnKeys is [Queue.leaveLine] for all that a settlement is about to complete. One at a time,
// each would wait for the cache in three random places. Together they wait for their lines side by
// side, and go through the shelves in order (BenchmarkOrderByKey).
func (q *Queue) passOnKeys(s *Settlement) {
	h := &q.store.leaving
	h.leaving, h.next = h.leaving[:0], h.next[:0]
	q.eachLease(s, func(i int, _ Receipts) int {
		if run := &q.leases.list[i].Run; run.inLine {
			h.leaving, run.inLine = append(h.leaving, linePlace(run)), false
		}
		return i
	})
	for chunk := range slices.Chunk(h.leaving, len(h.pages)) {
		h.warm(q.lines(), chunk)
		for _, at := range chunk {
			if next, ok := q.lines().remove(at); ok {
				h.next = append(h.next, pendingPlace(next))
			}
		}
	}
	slices.SortFunc(h.next, func(a, b place) int { return cmp.Or(cmp.Compare(a.rank, b.rank), cmp.Compare(a.seq, b.seq)) })
	for _, at := range h.next {
		q.unblock(at)
	}
	if cap(h.leaving) > stepRuns {
		h.leaving, h.next = nil, nil
	}
}

// warm reads where each place should be in its page.
func (h *handOver) warm(l lines, places []place) {
	for i, at := range places {
		h.pages[i] = l.page(at)
	}
	for i, at := range places {
		h.warmth += h.pages[i].items[guessInLines(h.pages[i], at)].rank
	}
	clear(h.pages[:])
}
