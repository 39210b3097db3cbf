package queue

import "slices"

// A search is a sweep whose choice needs the messages themselves, which apply cannot read. Its caller
// lists a stretch, reads those messages with no lock held, and sweeps the stretch for the ones that it chose.

// List advances a sweep by up to limit messages without acting, and returns those that it selects.
func (q *Queue) List(s *Sweep, limit int32) (entries []Entry) {
	if s.cursor == (Cursor{}) {
		s.endSeq = q.nextSeq
	}
	for limit > 0 {
		e, ok := q.Next(&s.cursor, s.States, limit)
		if !ok {
			break
		}
		limit -= e.Count
		if e.seq >= s.endSeq && e.state == statePending {
			s.cursor.at = place{rank: e.rank + 1}
		} else if e.seq < s.endSeq && q.narrow(s, &e) {
			entries = append(entries, e)
		}
	}
	return entries
}

// Back returns the sweep as it was at an earlier point, for some of the messages listed since. It sorts refs.
func (s *Sweep) Back(earlier *Sweep, refs []Ref) Sweep {
	slices.SortFunc(refs, CompareRefs)
	back := *s
	back.cursor, back.Refs = earlier.cursor, slices.Compact(refs)
	return back
}

// Reached reports whether the sweep has come as far as another.
func (s *Sweep) Reached(other *Sweep) bool {
	if s.cursor.state != other.cursor.state {
		return s.cursor.state > other.cursor.state
	}
	return !s.cursor.at.before(other.cursor.at)
}
