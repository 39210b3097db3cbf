package main

import (
	"cmp"
	"slices"
)

// A score is what an entry's runs came to: results from least to most, or an error.
type score struct {
	entry
	results []result
	err     error
}

func (s *score) add(r result) {
	s.results = append(s.results, r)
	slices.SortFunc(s.results, func(a, b result) int { return cmp.Compare(a.figure, b.figure) })
}

func (s score) measured() bool { return s.err == nil && len(s.results) > 0 }

// median is a run that took place, so that its figures belong together.
func (s score) median() result { return s.results[len(s.results)/2] }

// A verdict sets a score beside the first of its row, and beside its floor and goal.
type verdict struct {
	ratio       float64 // 0 if there is nothing to compare
	floor, goal string  // "" if there is none
}

func (r row) judge(scores []score, i int) (v verdict) {
	first, s := scores[0], scores[i]
	if !s.measured() {
		return v
	}
	got := s.median()
	if limit := cmp.Or(got.limit, s.limit); limit > 0 {
		v.goal = bound("at most "+r.unit.format(limit), got.figure > limit)
	}
	if s.memoryLimit > 0 {
		v.goal += "; " + bound("at most "+byteSize(s.memoryLimit), got.memory > s.memoryLimit)
	}
	// A choice of contestants may have left a peer in the first place.
	if i == 0 || !first.measured() || !first.contestant.IsFanlog() || first.median().figure <= 0 || got.figure <= 0 {
		return v
	}
	v.ratio = r.unit.lead(first.median().figure, got.figure)
	if s.floor > 0 {
		v.floor = bound(times(s.floor), v.ratio < s.floor)
	}
	if s.goal > 0 {
		v.goal = bound(times(s.goal), v.ratio < s.goal)
	}
	return v
}

func bound(text string, missed bool) string {
	if missed {
		return text + ", **missed**"
	}
	return text
}

func times(ratio float64) string { return scaled(ratio, step{1, "×"}) }
