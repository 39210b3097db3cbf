package queue

import (
	"slices"

	"github.com/fanlog/fanlog/internal/storage/codec"
)

// A search is a sweep whose choice needs the messages themselves, which apply cannot read. Its caller
// lists a stretch, reads those messages with no lock held, and sweeps the stretch for the ones that it chose.

// List advances a sweep by up to limit messages without acting. It returns those that it selects, and how many it has passed.
func (q *Queue) List(s *Sweep, limit int32) (entries []Entry, passed int32) {
	if s.endSeq == 0 {
		s.endSeq = q.nextSeq
	}
	for passed < limit {
		e, ok := q.Next(&s.cursor, s.States, limit-passed)
		if !ok {
			break
		}
		first, count := e.at.seq, e.Count
		if e.seq >= s.endSeq && e.state == statePending {
			s.cursor.at = place{rank: e.rank + 1}
		} else if e.seq < s.endSeq && q.narrow(s, &e) {
			entries, count = append(entries, e), int32(e.at.seq-first)+e.Count
		}
		passed += count
	}
	return entries, passed
}

// Rewind lets a sweep be listed once more. What has arrived since it first was is still left alone.
func (s *Sweep) Rewind() { s.cursor = Cursor{} }

// CodePlace lists the fields that say how far a sweep has been listed.
func (s *Sweep) CodePlace(c *codec.Coder) {
	s.cursor.Code(c)
	codec.Uint(c, &s.endSeq)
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
