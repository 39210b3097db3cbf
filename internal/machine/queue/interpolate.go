package queue

import "sort"

// Keys and tenants send each message to a random place of a page that is not in the CPU's cache,
// where a binary search would miss five times or more. Hashes and arrivals are spread evenly, so
// a search starts where its place should be (BenchmarkOrderByKey and BenchmarkFairByKey).

// guess returns where at would be among n places that are spread evenly from low to high.
func guess(at, low, high place, n int) int {
	var share float64
	switch {
	case !low.before(at):
		return 0
	case !at.before(high):
		return n - 1
	case low.rank == high.rank:
		share = float64(at.seq-low.seq) / float64(high.seq-low.seq)
	default:
		share = float64(at.rank-low.rank) / float64(high.rank-low.rank)
	}
	return min(int(share*float64(n)), n-1)
}

// searchFrom is [sort.Search] in steps that double, away from a guess below n.
func searchFrom(guess, n int, reaches func(int) bool) int {
	low, high := 0, n
	if reaches(guess) {
		high = guess
		for step := 1; low == 0 && high >= step; step *= 2 {
			if reaches(high - step) {
				high -= step
			} else {
				low = high - step + 1
			}
		}
	} else {
		low = guess + 1
		for step := 1; high == n && low+step <= n; step *= 2 {
			if reaches(low + step - 1) {
				high = low + step - 1
			} else {
				low += step
			}
		}
	}
	return low + sort.Search(high-low, func(i int) bool { return reaches(low + i) })
}
