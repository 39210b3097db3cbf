// Package capped holds a test to a cap on memory and time.
package capped

import (
	"fmt"
	"runtime"
	"runtime/metrics"
	"sync"
	"testing"
	"time"
)

// maxTime is there to end a runaway, and not to judge speed.
const maxTime = 3 * time.Minute

// To ends the test's process if the heap in use grows by more than so many bytes before the test is over, or if that
// takes minutes. No parallel test may run beside it, and it must be called outside a bubble.
func To(t *testing.T, bytes int64) {
	runtime.GC()
	before, timeUp, over := LiveBytes(), time.After(maxTime), make(chan struct{})
	var watching sync.WaitGroup
	watching.Go(func() {
		for looks := time.Tick(10 * time.Millisecond); ; {
			select {
			case <-over:
				return
			case <-timeUp:
				panic(fmt.Sprintf("%s has run past its cap of %v", t.Name(), maxTime))
			case <-looks:
			}
			if grown := LiveBytes() - before; grown > bytes {
				panic(fmt.Sprintf("%s has taken %d MiB, past its cap of %d", t.Name(), grown>>20, bytes>>20))
			}
		}
	})
	t.Cleanup(func() {
		close(over)
		watching.Wait()
	})
}

// LiveBytes is what the last collection found in use.
func LiveBytes() int64 {
	sample := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(sample)
	return int64(sample[0].Value.Uint64())
}
