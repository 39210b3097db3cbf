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

// A verdict sets a score beside the first of its row, and beside its goal.
type verdict struct {
	ratio  float64 // 0 if there is nothing to compare
	goal   string  // "" if there is none
	missed bool
}

func (r row) judge(scores []score, i int) (v verdict) {
	first, s := scores[0], scores[i]
	if !s.measured() {
		return v
	}
	if s.limit > 0 {
		v.goal, v.missed = "at most "+r.unit.format(s.limit), s.median().figure > s.limit
	}
	// A choice of contestants may have left a peer in the first place.
	if i == 0 || !first.measured() || !first.contestant.IsFanlog() || first.median().figure <= 0 || s.median().figure <= 0 {
		return v
	}
	v.ratio = r.unit.lead(first.median().figure, s.median().figure)
	if s.goal > 0 {
		v.goal, v.missed = times(s.goal), v.ratio < s.goal
	}
	return v
}

func times(ratio float64) string { return scaled(ratio, step{1, "×"}) }
