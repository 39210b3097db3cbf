package queue

// round is the next few turns of a pull from a fair queue. Found together, they take one pass over the
// tenants' lines, and their runs can be warmed (BenchmarkFairByKey). It holds only while
// nothing leaves the ready shelf but what it names, and never changes which message is next.
type round struct {
	places   [WarmBatch]place // on the ready shelf
	from, to int
}

// lookAhead lists the first messages of the tenants that follow one in turn, at its priority.
func (r *round) lookAhead(q *Queue, after *Run) {
	const maxPages = 8
	r.from, r.to = 0, 0
	turns, rank := q.turns(), priorityRank(after.Priority)
	at := place{rank: turnRank(after.Priority, after.Tenant) + 1}
	for pages := 0; pages < maxPages && turns.size() > 0 && r.to < WarmBatch && at.rank>>tenantBits == rank; pages++ {
		p, i := turns.find(at)
		for _, item := range p.items[i:] {
			if item.rank < at.rank {
				continue
			}
			at = place{rank: item.rank + 1}
			if item.rank>>tenantBits != rank || r.to == WarmBatch {
				break
			}
			r.places[r.to] = place{rank, item.seq}
			r.to++
			if item.rank == p.items[len(p.items)-1].rank {
				break
			}
		}
		if p.high == lastPlace {
			break
		}
		if at.before(p.high.next()) {
			at = p.high.next()
		}
	}
	q.shelf(ready).warm(r.places[:r.to])
}

func (r *round) isOver() bool { return r.from == r.to }

func (r *round) end() { r.from = r.to }

// next is [Queue.nextInTurn].
func (r *round) next(q *Queue) *Run {
	for !r.isOver() {
		run := q.shelf(ready).seek(r.places[r.from])
		r.from++
		if q.roomFor(run.Tenant) > 0 {
			return run
		}
		q.store.visited++
	}
	return q.nextInTurn()
}
