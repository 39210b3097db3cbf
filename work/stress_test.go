package work_test

import (
	"math/rand/v2"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/fanlog/fanlog/work"
)

// These tests run in a bubble so that a hang is reported at once, as a deadlock.

func TestWaitUntilIdleIsNeverEarlyAndNeverHangs(t *testing.T) {
	const publishers, rounds = 8, 1500
	for _, tc := range []struct {
		concurrency int
		withQueue   bool
	}{{1, false}, {4, false}, {1, true}, {4, true}} {
		synctest.Test(t, func(t *testing.T) {
			var done [publishers]atomic.Int64
			topic := work.NewTopic[int]()
			w := work.NewWorker(func(j work.Job[int]) { done[j.Data()].Add(1) }, tc.concurrency)
			w.WithTopic(topic)
			send := []func(int){func(p int) { topic.Publish(p) }}
			if tc.withQueue {
				queue := w.BindQueue()
				send = append(send, func(p int) { queue.Add(p) })
			}
			var wg sync.WaitGroup
			for p := range publishers {
				wg.Go(func() {
					var sent int64
					for round := range rounds {
						for range 1 + round%5 {
							send[round%len(send)](p)
							sent++
						}
						w.WaitUntilIdle()
						if got := done[p].Load(); got != sent {
							t.Errorf("%+v: idle with %d of %d jobs done", tc, got, sent)
							return
						}
					}
				})
			}
			wg.Wait()
		})
	}
}

// meddle makes random control calls until told to end, and leaves w active.
func meddle(w work.Worker, end *atomic.Bool, also func()) {
	random := rand.New(rand.NewPCG(1, 2))
	calls := []func() error{w.Pause, w.Resume, w.Resume, w.Stop, w.Restart, w.Restart, func() error { return w.TunePool(1 + random.IntN(6)) }}
	for !end.Load() {
		_ = calls[random.IntN(len(calls))]()
		also()
		runtime.Gosched()
	}
	_ = w.Restart()
}

func TestControlCallsUnderLoadLoseAndRepeatNothing(t *testing.T) {
	const publishers, each = 4, 10_000
	synctest.Test(t, func(t *testing.T) {
		runs := make([]atomic.Int32, publishers*each)
		topic := work.NewTopic[int](work.WithTopicCapacity(300))
		w := work.NewWorker(func(j work.Job[int]) { runs[j.Data()].Add(1) })
		w.WithTopic(topic)

		var end atomic.Bool
		var sending, meddling sync.WaitGroup
		meddling.Go(func() { meddle(w, &end, func() { w.Metrics().Successful() }) })
		for p := range publishers {
			sending.Go(func() {
				for i := range each {
					isError(t, topic.PublishWait(t.Context(), p*each+i), nil)
				}
			})
		}
		sending.Wait()
		end.Store(true)
		meddling.Wait()
		w.WaitUntilIdle()

		for i := range runs {
			if n := runs[i].Load(); n != 1 {
				t.Fatalf("job %d ran %d times", i, n)
			}
		}
		equal(t, "metrics", countsOf(w), counts{submitted: publishers * each, successful: publishers * each})
	})
}

func TestEveryJobIsRunOrCountedUnderPurgesAndCancels(t *testing.T) {
	const jobs = 20_000
	for name, bind := range map[string]func(work.IWorkerBinder[int]) (send func(int), purge func()){
		"topic": func(w work.IWorkerBinder[int]) (func(int), func()) {
			topic := work.NewTopic[int]()
			return func(i int) { topic.Publish(i) }, w.WithTopic(topic, work.WithDropOldest(100)).Purge
		},
		"queue": func(w work.IWorkerBinder[int]) (func(int), func()) {
			queue := w.BindQueue()
			var recent [16]work.EnqueuedJob
			return func(i int) {
				if old := recent[i%16]; old != nil && i%3 == 0 {
					_ = old.Close()
				}
				recent[i%16], _ = queue.Add(i)
			}, queue.Purge
		},
	} {
		synctest.Test(t, func(t *testing.T) {
			var ran atomic.Uint64
			w := work.NewWorker(func(work.Job[int]) { ran.Add(1) })
			send, purge := bind(w)
			var end atomic.Bool
			var meddling sync.WaitGroup
			meddling.Go(func() { meddle(w, &end, purge) })
			for i := range jobs {
				send(i)
				if i%50 == 0 {
					runtime.Gosched()
				}
			}
			end.Store(true)
			meddling.Wait()
			w.WaitUntilIdle()
			equal(t, name, countsOf(w), counts{submitted: jobs, successful: ran.Load(), dropped: jobs - ran.Load()})
		})
	}
}
