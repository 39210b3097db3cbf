package queue

import "slices"

// Keys and tenants take messages from anywhere in a page. Closing each gap would move kilobytes that are not in
// the CPU's cache, and a place would no longer tell where its run is. So the run stays as a hole (BenchmarkFairByKey).
// Holes are only in memory, and nothing but speed depends on them: a page splits and is saved as if it had none.

// vacate takes a run out of its page.
func (s shelf) vacate(p *page[Run], i int) {
	if run := &p.items[i]; i > 0 && i < len(p.items)-1 {
		s.q.store.memory -= s.footprint(run)
		run.hole, run.History = true, ""
		p.holes++
		return
	}
	s.erase(p, i)
	for p.holes > 0 && p.items[0].hole {
		p.items, p.holes = p.items[1:], p.holes-1
	}
	for p.holes > 0 && p.items[len(p.items)-1].hole {
		p.items, p.holes = p.items[:len(p.items)-1], p.holes-1
	}
}

// slotFor returns the index at which a run with that place is to be put in a page.
func (s shelf) slotFor(p *page[Run], at place) int {
	i := searchRuns(p.items, at)
	if p.holes == 0 || (i == len(p.items) && i < maxPageItems) {
		return i
	}
	s.closeHoles(p)
	return searchRuns(p.items, at)
}

func (l paged[T]) closeHoles(p *page[T]) {
	if p.holes == 0 {
		return
	}
	kept := 0
	for i := range p.items {
		if !l.isHole(&p.items[i]) {
			p.items[kept] = p.items[i]
			kept++
		}
	}
	p.items, p.holes = slices.Delete(p.items, kept, len(p.items)), 0
}
