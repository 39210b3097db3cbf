package queue

import (
	"math/rand/v2"
	"slices"
	"testing"
)

func TestSearchesFindTheFirstThatReachesAPlaceHoweverUnevenlyTheyAreSpread(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for n := range 40 {
		var runs []Run
		var pages []loadedPage[Run]
		at := place{}
		for range n {
			at = place{at.rank + random.Uint64N(2)<<random.UintN(40), at.seq + 1 + Seq(random.Uint64N(1<<random.UintN(20)))}
			runs, pages = append(runs, Run{rank: at.rank, seq: at.seq, Count: 1}), append(pages, loadedPage[Run]{high: at})
		}
		for _, run := range append(slices.Clone(runs), Run{}) {
			for _, at := range []place{{run.rank, run.seq - 1}, run.first(), run.first().next()} {
				want := slices.IndexFunc(runs, func(r Run) bool { return !r.last().before(at) })
				if want < 0 {
					want = n
				}
				if inRuns, inPages := searchRuns(runs, at), reaching(pages, at); inRuns != want || inPages != want {
					t.Fatalf("%v among %d: found at %d and %d, want %d", at, n, inRuns, inPages, want)
				}
			}
		}
	}
}
