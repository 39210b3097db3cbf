package sim

import (
	"context"
	"flag"
	"fmt"
	"os"
	"runtime"
	"runtime/debug"
	"runtime/pprof"
	"slices"
	"strings"
	"testing"
	"testing/cryptotest"
	"testing/synctest"
)

var (
	seeds = flag.Uint64("seeds", 300, "how many seeds to run")
	first = flag.Uint64("first", 1, "the first of those seeds, to share them among processes")
	seed  = flag.Uint64("seed", 0, "run this seed alone, and print each step")
)

func TestMain(m *testing.M) {
	os.Setenv("GODEBUG", os.Getenv("GODEBUG")+",tracebacklabels=1")
	// A run leaves nothing behind, so collect only when the heap is this large.
	debug.SetGCPercent(-1)
	debug.SetMemoryLimit(256 << 20)
	// One goroutine runs at a time, so more threads only cost hand-overs.
	runtime.GOMAXPROCS(1)
	m.Run()
}

// play runs a scenario to its end or its first failure.
func play(t *testing.T, sc scenario) *simulation {
	var s *simulation
	defer func() { s = nil }() // t keeps the closures below until it ends
	cryptotest.SetGlobalRandom(t, sc.seed)
	// The label puts the seed in the stack trace of a goroutine that panics.
	pprof.Do(t.Context(), pprof.Labels("seed", fmt.Sprint(sc.seed)), func(context.Context) {
		synctest.Test(t, func(*testing.T) {
			s = newSimulation(sc)
			s.run()
		})
	})
	return s
}

func TestSeeds(t *testing.T) {
	if *seed != 0 {
		s := play(t, scenario{seed: *seed, traced: true})
		fmt.Println(strings.Join(s.trace, "\n"))
		if s.failure != "" {
			t.Fatal(s.failure)
		}
		return
	}
	var total tally
	for n, failures := *first, 0; n < *first+*seeds && failures < 5; n++ {
		s := play(t, scenario{seed: n})
		total.add(s.tally)
		if s.failure != "" {
			t.Errorf("-seed %d: %s", n, s.failure)
			failures++
		}
	}
	t.Log(total)
	if i := slices.Index(total[:], 0); i >= 0 && *seeds >= 100 && !t.Failed() {
		t.Errorf("%d seeds brought no %s", *seeds, eventNames[i])
	}
}

func TestSeedReplaysExactly(t *testing.T) {
	for n := *first; n < *first+max(*seeds/15, 1); n++ {
		sc := scenario{seed: n, traced: true}
		once, again := play(t, sc).trace, play(t, sc).trace
		for i := range min(len(once), len(again)) {
			if once[i] != again[i] {
				t.Fatalf("the runs of seed %d part at line %d:\n%s\n%s", n, i, once[i], again[i])
			}
		}
		if len(once) != len(again) {
			t.Fatalf("the runs of seed %d have %d and %d lines", n, len(once), len(again))
		}
	}
}
