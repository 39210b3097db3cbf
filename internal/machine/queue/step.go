package queue

// stepRuns bounds the runs that one step of any long job handles, so that
// other work waits a millisecond or so at most.
const stepRuns = 4096

// step counts what is left of one.
type step struct {
	store *Store
	end   int // of the store's scanned, less the runs so far
}

func (s *Store) newStep() step {
	s.charged = 0
	return step{s, s.scanned + stepRuns}
}

// shorten leaves a new step so many runs at most.
func (s *step) shorten(runs int) { s.end -= max(stepRuns-runs, 0) }

func (s *step) spent() bool { return s.store.scanned >= s.end }

// next counts one more run, and reports whether the step had room for it.
func (s *step) next() bool {
	hadRoom := !s.spent()
	s.end--
	return hadRoom
}

// chargeFor counts a run's selection, unless it has just done so.
// It does not ask what is in memory, so that the same calls always measure the same.
func (s *Store) chargeFor(r *Run) {
	if r.selection != 0 && r.selection != s.charged {
		s.scanned, s.charged = s.scanned+s.selectionOf(r).weight(), r.selection
	}
}

// Meter returns a function that tells how many steps' worth of work queues have done since.
func (s *Store) Meter() (steps func() int) {
	start := s.work + s.scanned
	s.charged = 0
	return func() int { return (s.work + s.scanned - start) / stepRuns }
}

// Steps counts the runs and leases handled so far. Unlike a [Store.Meter], it may differ between nodes.
func (s *Store) Steps() int64 { return int64(s.work + s.scanned + s.visited) }

// passOver counts so many items that were only compared or moved, which is far cheaper.
func (s *Store) passOver(items int) { s.visited += items / 16 }
