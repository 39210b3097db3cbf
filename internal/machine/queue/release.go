package queue

// Where thousands of queues each take many runs, their pages do not fit in memory together. So each
// queue's are saved while they are in the CPU's cache, and the next queue reads its own into the
// same memory (BenchmarkLargePublish in package broker).

// IsHalfFull tells a caller that loads many pages to release them, which spares the long pause of a [Store.Trim].
func (s *Store) IsHalfFull() bool { return s.memory > s.MemoryLimit/2 }

// Release saves a queue's pages, and takes them out of memory.
func (s *Store) Release(q *Queue) {
	if q.loaded == nil {
		return
	}
	s.ReleaseRuns(q)
	s.memory -= openFootprint
	for _, list := range q.loaded.lines {
		s.memory -= lineFormat.footprintOf(list)
	}
	q.unload()
}

// ReleaseRuns is Release for all but the lines, in which the next messages will need every page again.
func (s *Store) ReleaseRuns(q *Queue) {
	if q.loaded == nil {
		return
	}
	for id := range keyLines {
		q.shelf(id).saveAll()
		list := q.loaded.shelves[id]
		s.memory -= runFormat.footprintOf(list)
		for _, p := range list {
			if cap(p.page.items) > cap(s.spareRuns) {
				s.spareRuns = p.page.items[:0]
			}
		}
		q.loaded.shelves[id] = nil
	}
}

func (l *layout[T]) footprintOf(pages []loadedPage[T]) (bytes int) {
	for _, p := range pages {
		for i := range p.page.items {
			bytes += l.footprint(&p.page.items[i])
		}
	}
	return bytes
}

// takeSpareRuns returns the room that the last release has left, or nil.
func (s *Store) takeSpareRuns() (runs []Run) {
	runs, s.spareRuns = s.spareRuns, nil
	return runs
}
