package queue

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
