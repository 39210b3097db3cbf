package queue

import "slices"

// handOver is the memory of [Queue.passOnKeys].
type handOver struct {
	leaving, next []place
	unblocked     [WarmBatch]Run
}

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
	slices.SortFunc(h.next, func(a, b place) int { return b.below(a) - a.below(b) })
	for chunk := range slices.Chunk(h.next, WarmBatch) {
		q.shelf(blocked).warm(chunk)
		for i, at := range chunk {
			h.unblocked[i] = q.shelf(blocked).remove(at, 1)
		}
		q.makeReady(h.unblocked[:len(chunk)])
	}
	if cap(h.leaving) > stepRuns {
		h.leaving, h.next = nil, nil
	}
}

// makeReady shelves sorted runs that have keys, as one insert after another would. Those that go
// to the same page are merged into it, so that each of its runs moves once.
func (q *Queue) makeReady(runs []Run) {
	q.shelveArrivals()
	s := q.shelf(ready)
	for len(runs) > 0 {
		p := s.page(runs[0].first())
		s.closeHoles(p)
		n := 0
		for n < min(len(runs), maxPageItems-len(p.items)) && !p.high.before(runs[n].first()) {
			n++
		}
		if n > 1 {
			s.merge(p, runs[:n])
		} else {
			s.insert(runs[0].rank, runs[0])
		}
		runs = runs[max(n, 1):]
	}
}

// merge is for a page with room and no holes.
func (s shelf) merge(p *page[Run], runs []Run) {
	for i := range runs {
		s.index(&runs[i])
		s.q.store.memory += s.footprint(&runs[i])
	}
	s.q.sizes[s.id] += int64(len(runs))
	end := len(p.items)
	p.items, p.changed = slices.Grow(p.items, len(runs))[:end+len(runs)], true
	for i := len(runs) - 1; i >= 0; i-- {
		at := end
		for at > 0 && runs[i].first().before(p.items[at-1].first()) {
			at--
		}
		copy(p.items[at+i+1:], p.items[at:end])
		p.items[at+i], end = runs[i], at
	}
}
