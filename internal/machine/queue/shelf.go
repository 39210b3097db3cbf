package queue

import (
	"unsafe"
)

// shelfID is stored in the keys of pages.
type shelfID uint8

// The shelves, and the rank by which each sorts before seq.
const (
	scheduled   shelfID = iota // due time
	blocked                    // priority, highest first
	ready                      // priority, highest first
	failed                     // whether it is a dead letter, and why
	completed                  // order of completion
	keyLines                   // key hash; paged like the others, but it holds no runs: see lines
	tenantLines                // priority and tenant; lines too, of the ready messages
	shelfCount
)

func (id shelfID) holdsLines() bool { return id == keyLines || id == tenantLines }

// shelf is a list of runs sorted by place.
type shelf struct{ paged[Run] }

var runFormat = layout[Run]{
	last:      (*Run).last,
	footprint: func(r *Run) int { return int(unsafe.Sizeof(*r)) + len(r.History) },
	code:      codeRuns,
	isHole:    func(r *Run) bool { return r.hole },
	pages:     func(l *loaded, id shelfID) *[]loadedPage[Run] { return &l.shelves[id] },
}

func (q *Queue) shelf(id shelfID) shelf { return shelf{paged[Run]{q, id, &runFormat}} }

// seek returns the first run that reaches at, or lies after it, or else nil.
// The pointer is good until the shelf next changes.
func (s shelf) seek(at place) *Run {
	run := s.seekInPages(at)
	if run != nil || s.id != ready || s.q.arrivals.messages == 0 {
		return run
	}
	runs := s.q.store.arrived(&s.q.arrivals)
	if i := searchRuns(runs, at); i < len(runs) {
		return &runs[i]
	}
	return nil
}

func (s shelf) seekInPages(at place) *Run {
	if s.q.paged(s.id) == 0 {
		return nil
	}
	for {
		p := s.page(at)
		if i := searchRuns(p.items, at); i < len(p.items) {
			for p.items[i].hole {
				i++
			}
			p.found = uint8(i)
			return &p.items[i]
		}
		if p.high == lastPlace {
			return nil
		}
		at = p.high.next()
	}
}

func (s shelf) front() *Run { return s.seek(place{}) }

// insert shelves a run under rank.
func (s shelf) insert(rank uint64, run Run) {
	if s.id == ready {
		s.q.shelveArrivals()
	}
	run.rank = rank
	s.index(&run)
	p := s.page(run.first())
	for p.high.before(run.last()) {
		s.insert(rank, s.q.store.cut(&run, int32(p.high.seq-run.seq)+1))
		p = s.page(run.first())
	}
	s.q.sizes[s.id] += int64(run.Count)
	if s.id == failed {
		s.q.countDeadLetters(&run, +1)
	}
	p.changed = true
	if i := s.slotFor(p, run.first()); i == 0 || !p.items[i-1].absorb(&run) {
		s.put(p, i, run)
	}
}

// index notes a run that is being shelved, wherever else its place is kept.
func (s shelf) index(run *Run) {
	if run.Expendable {
		s.q.expendables.noteShelved(s.id, run.first())
	}
	if run.Tenant != 0 && s.id == ready {
		s.q.joinTurns(run)
	}
}

// remove takes the n messages from at on, which must all be in one run.
func (s shelf) remove(at place, n int32) Run {
	run := s.cutOut(at, n)
	if s.id == failed {
		s.q.countDeadLetters(&run, -1)
	}
	return run
}

func (s shelf) cutOut(at place, n int32) Run {
	if s.id == ready && at.rank == priorityRank(0) && at.seq >= s.q.arrivals.first {
		s.q.shelveArrivals()
	}
	p := s.page(at)
	i := int(p.found)
	if i >= len(p.items) || p.items[i].first() != at {
		i = searchRuns(p.items, at)
	}
	run := &p.items[i]
	s.q.sizes[s.id] -= int64(n)
	s.q.store.work++
	p.changed = true
	if run.Tenant != 0 && s.id == ready {
		s.q.turns().delete(turnPlace(run))
	}

	if skip := int32(at.seq - run.seq); skip > 0 {
		rest := *run
		*run = s.q.store.cut(&rest, skip)
		taken := s.q.store.cut(&rest, n)
		if rest.Count > 0 {
			s.put(p, s.slotFor(p, rest.first()), rest)
		}
		return taken
	}
	if n < run.Count {
		return s.q.store.cut(run, n)
	}
	taken := *run
	s.vacate(p, i)
	return taken
}

// searchRuns returns the index of the first run that reaches at, or lies after it.
func searchRuns(runs []Run, at place) int {
	n := len(runs)
	switch {
	case n == 0 || !runs[0].last().before(at):
		return 0
	case runs[n-1].last().before(at):
		return n
	}
	i := guess(at, runs[0].first(), runs[n-1].first(), n)
	if runs[i].first() == at {
		return i
	}
	for i > 0 && !runs[i-1].last().before(at) {
		i--
	}
	for runs[i].last().before(at) {
		i++
	}
	return i
}
