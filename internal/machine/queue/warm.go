package queue

// Keys and tenants send each message to random places in memory, and what that costs is cache misses.
// One after another they add up, but those of a short loop overlap. So before a few dozen messages are
// handled, their places are read side by side. None of this changes a queue.

// WarmBatch is how many places are worth reading together.
const WarmBatch = 32

// minWarmPages is the length from which a list is unlikely to be in the CPU's cache.
const minWarmPages = 4

// itemsNear fills lists with the items of each place's page, or of another if that is not in memory.
// It reports false if they are not worth warming.
func (l paged[T]) itemsNear(places []place, lists *[WarmBatch][]T) bool {
	if len(places) < WarmBatch/4 || l.q.loaded == nil {
		return false
	}
	pages := *l.pages(l.q.loaded, l.id)
	if len(pages) < minWarmPages {
		return false
	}
	var found [WarmBatch]int
	for n := len(pages) - 1; n > 0; n /= 2 { // all searches take each step together
		for i, at := range places {
			found[i] += (n - n/2) & -pages[found[i]+n/2].high.below(at)
		}
	}
	for i := range places {
		lists[i] = pages[found[i]].page.items
	}
	return true
}

// warm reads all of each place's page, since a change there moves much of it.
func (l lines) warm(places []place) {
	const inCacheLine = 4
	var lists [WarmBatch][]place
	if !l.itemsNear(places, &lists) {
		return
	}
	var sum uint64
	for _, items := range lists[:len(places)] {
		for i := 0; i < len(items); i += inCacheLine {
			sum += items[i].rank
		}
	}
	l.q.store.warmth += sum
}

// warm reads what a search for each place will: the ends of its page, and where it should be between them.
func (s shelf) warm(places []place) {
	const nearby = 3
	var lists [WarmBatch][]Run
	if !s.itemsNear(places, &lists) {
		return
	}
	var sum uint64
	for _, runs := range lists[:len(places)] {
		if n := len(runs); n > 0 {
			sum += runs[0].rank + uint64(runs[0].Count) + runs[n-1].rank + uint64(runs[n-1].Count)
		}
	}
	var guesses [WarmBatch]int
	for i, runs := range lists[:len(places)] {
		if n := len(runs); n > 0 {
			guesses[i] = guess(places[i], runs[0].first(), runs[n-1].first(), n)
		}
	}
	for i, runs := range lists[:len(places)] {
		if len(runs) > 0 {
			sum += runs[guesses[i]].warm()
		}
	}
	for i, runs := range lists[:len(places)] {
		near := guesses[i]
		if len(runs) == 0 || runs[near].first() == places[i] {
			continue
		}
		from := max(near-nearby, 0)
		if runs[near].first().before(places[i]) {
			from = near + 1
		}
		for j := from; j < min(from+nearby, len(runs)); j++ {
			sum += runs[j].warm()
		}
	}
	s.q.store.warmth += sum
}

// warm reads a word of each of the run's cache lines.
func (r *Run) warm() uint64 { return r.rank + uint64(r.Key) + uint64(r.since) }

// WarmLines precedes the Add of up to [WarmBatch] runs that have keys or tenants.
func (q *Queue) WarmLines(runs []Run) {
	var keys, tenants [WarmBatch]place
	for i := range runs {
		run := &runs[i]
		keys[i] = place{uint64(run.Key), q.nextSeq << priorityBits}
		tenants[i] = place{turnRank(min(run.Priority, q.topPriority()), q.stamp(run.Tenant)), q.nextSeq}
	}
	q.lines().warm(keys[:len(runs)])
	q.turns().warm(tenants[:len(runs)])
}
