package clustersim

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"runtime"
	"runtime/debug"
	"runtime/pprof"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

var (
	seeds     = flag.Uint64("seeds", 0, "how many seeds to run (by default a few)")
	firstSeed = flag.Uint64("seed", 1, "the first of those seeds")
	keep      = flag.Bool("keep", false, "keep the history of a run that passes")
)

// frozenTime is the real time after which a run whose virtual time stands still is given up.
const frozenTime = 20 * time.Second

func TestMain(m *testing.M) {
	os.Setenv("GODEBUG", os.Getenv("GODEBUG")+",tracebacklabels=1")
	// Raft gives each connection half a megabyte, and little of anything stays.
	debug.SetGCPercent(1000)
	m.Run()
}

func TestSeeds(t *testing.T) {
	playSeeds(t, 36, drawSettings, func(w *world) {
		w.stumble()
		w.form()
		w.startClients()
		w.startErrands()
		w.storm(strikes, 6)
	})
}

func TestShardSeeds(t *testing.T) {
	playSeeds(t, 8, drawShardSettings, func(w *world) {
		w.formShards()
		w.storm(slices.Concat(strikes, shardStrikes), 3)
	})
}

func TestWideSeeds(t *testing.T) {
	playSeeds(t, 4, drawWideSettings, func(w *world) {
		w.formWide()
		w.storm(slices.Concat(strikes, wideStrikes), 3)
	})
}

func playSeeds(t *testing.T, usual uint64, draw func(*rand.Rand) settings, script func(*world)) {
	if testing.Short() {
		usual /= 4
	}
	for i := range cmp.Or(*seeds, usual) {
		seed := *firstSeed + i
		t.Run(fmt.Sprint(seed), func(t *testing.T) { play(t, seed, draw(rand.New(rand.NewPCG(seed, seed))), script) })
	}
}

// play runs a script beside other tests, and then the final checks.
func play(t *testing.T, seed uint64, s settings, script func(*world)) {
	t.Parallel()
	file, err := os.CreateTemp("", fmt.Sprintf("fanlog-seed-%d-*.log", seed))
	if err != nil {
		t.Fatal(err)
	}
	h := &history{file: file}
	// The label leads from the stack of a goroutine that panics to its history.
	pprof.Do(t.Context(), pprof.Labels("history", file.Name()), func(context.Context) { err = simulate(t, h, seed, s, script) })
	if err := errors.Join(err, h.err, file.Close()); err != nil {
		t.Fatalf("%s\nseed %d: %v\nThe whole history is in %s", h.excerpt(), seed, err, file.Name())
	}
	if *keep {
		t.Log("the history is in", file.Name())
	} else if err := os.Remove(file.Name()); err != nil {
		t.Error(err)
	}
}

func simulate(t *testing.T, h *history, seed uint64, s settings, script func(*world)) (failure error) {
	var seconds atomic.Int64
	defer watchClock(&seconds, h.file.Name())()
	ended := false
	defer func() {
		// Raft never answers some futures once it is shut down, and what waits for those is left behind.
		if cause := recover(); cause != nil && (!ended || !strings.Contains(fmt.Sprint(cause), "blocked goroutines remain")) {
			panic(cause)
		}
	}()
	synctest.Test(t, func(t *testing.T) {
		go func() {
			for sleep(t.Context(), time.Second) {
				seconds.Add(1)
			}
		}()
		w := newWorld(h, seed, s)
		script(w)
		w.finish()
		failure, ended = w.shutDown(), true
	})
	return failure
}

// watchClock ends the program, with all stacks, if a run's virtual seconds stop growing.
func watchClock(seconds *atomic.Int64, history string) (stop func()) {
	ctx, stop := context.WithCancel(context.Background())
	go func() {
		for last := int64(-1); sleep(ctx, frozenTime); last = seconds.Load() {
			if seconds.Load() == last {
				panic(fmt.Sprintf("virtual time stands still in %s: a goroutine spins, or waits for a sync.Mutex\n%s", history, stacks()))
			}
		}
	}()
	return stop
}

func stacks() []byte {
	all := make([]byte, 8<<20)
	return all[:runtime.Stack(all, true)]
}
