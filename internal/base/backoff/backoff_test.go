package backoff

import (
	"context"
	"math"
	"testing"
	"testing/synctest"
	"time"
)

func TestPausesDoubleUpToTheLimit(t *testing.T) {
	const limit = 5 * time.Minute
	for attempts, want := range map[int]time.Duration{1: time.Second, 2: 2 * time.Second, 9: 256 * time.Second, 10: limit, math.MaxInt32: limit} {
		if got := After(attempts, time.Second, limit); got != want {
			t.Errorf("after %d attempts: got %v, want %v", attempts, got, want)
		}
	}
}

func TestWaitGrowsUntilResetAndEndsWithItsContext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		pauses := ForCalls()
		for i, most := range []time.Duration{20 * time.Millisecond, 40 * time.Millisecond, 20 * time.Millisecond} {
			if i == 2 {
				pauses.Reset()
			}
			start := time.Now()
			going := pauses.Wait(t.Context())
			if took := time.Since(start); !going || took > most || took < most*3/4 {
				t.Errorf("pause %d took %v, want nearly %v", i, took, most)
			}
		}
		ended, cancel := context.WithCancel(t.Context())
		cancel()
		if start := time.Now(); pauses.Wait(ended) || time.Since(start) > 0 {
			t.Error("the wait outlasted its context")
		}
	})
}
