package queue

import "unsafe"

// Keys and tenants send each message to random places in memory, and what that costs is cache misses.
// One after another they add up, but those of a short loop overlap. So before a few dozen messages are
// handled, their places are read side by side. None of this changes a queue.

// WarmBatch is how many places are worth reading together.
const WarmBatch = 32

// warm reads what a search for each place will: its page, the ends of that, and where it should be between them.
func (l paged[T]) warm(places []place) {
	if len(places) < WarmBatch/4 || l.q.paged(l.id) == 0 {
		return
	}
	var lists [WarmBatch][]T
	var ends [WarmBatch][2]place
	for i, at := range places {
		lists[i] = l.page(at).items
	}
	for i, items := range lists[:len(places)] {
		if len(items) > 0 {
			ends[i] = [2]place{l.last(&items[0]), l.last(&items[len(items)-1])}
		}
	}
	const cacheLine = 64
	stride := max(1, cacheLine/int(unsafe.Sizeof(*new(T))))
	for i, items := range lists[:len(places)] {
		near := guess(places[i], ends[i][0], ends[i][1], len(items))
		for j := max(near-2*stride, 0); j < min(near+2*stride+1, len(items)); j += stride {
			l.q.store.warmth += l.last(&items[j]).rank
		}
	}
}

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

// warmTurns reads the first messages of the tenants that follow one in turn, and returns for how many pulls that is enough.
func (q *Queue) warmTurns(after *Run) int {
	const maxPages = 8
	places := make([]place, 0, WarmBatch)
	at := place{rank: turnRank(after.Priority, after.Tenant) + 1}
	for pages := 0; pages < maxPages && q.turns().size() > 0 && len(places) < WarmBatch; pages++ {
		p, i := q.turns().find(at)
		for _, item := range p.items[i:] {
			if item.rank >= at.rank && len(places) < WarmBatch {
				places, at = append(places, place{item.rank >> tenantBits, item.seq}), place{rank: item.rank + 1}
			}
		}
		if p.high == lastPlace {
			break
		}
		if at.before(p.high.next()) {
			at = p.high.next()
		}
	}
	q.shelf(ready).warm(places)
	return max(len(places), WarmBatch/2)
}
