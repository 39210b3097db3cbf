package work_test

import (
	"context"
	"fmt"
	"math"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/fanlog/fanlog/work"
)

func TestTasksAreSettledByTheirOutcome(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var ids journal[string]
		box := newMailbox(0, 1, 2, undecodable)
		w := work.NewErrWorker(func(j work.Job[int]) error {
			ids.add(j.ID())
			if j.Data() == 2 {
				explode()
			}
			_, err := halve(j)
			return err
		}, numbered("unused"), work.WithRetry(3, time.Second, time.Second))
		w.WithSource(box)
		w.WaitUntilIdle()
		sequence(t, "outcomes", box.settled, "0:<nil>", "1:boom", `2:panic in job "letter2": boom`, "-1:undecodable")
		sequence(t, "calls", ids.all(), "letter0", "letter1", "letter2")
		equal(t, "metrics", countsOf(w), counts{submitted: 4, successful: 1, failed: 3})
		must(t, w.StopAndWait())
	})
}

func TestTaskThatEndsWithTheWorkersContextIsGivenBack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithCancel(t.Context())
		box := newMailbox(7)
		w := work.NewErrWorker(func(j work.Job[int]) error {
			cancel()
			return j.Context().Err()
		}, work.WithContext(ctx))
		w.WithSource(box)
		w.WaitUntilStopped()
		sequence(t, "settled", box.settled)
		sequence(t, "waiting", box.waiting, 7)
	})
}

func TestWorkerTakesNoMoreThanItHasRoomFor(t *testing.T) {
	for _, tc := range []struct {
		option work.SourceConfigFunc
		held   int
	}{{nil, 36}, {work.WithPrefetch(0), 4}, {work.WithPrefetch(1), 5}, {work.WithPrefetch(math.MaxInt), 100}} {
		synctest.Test(t, func(t *testing.T) {
			box, p := newMailbox(upTo(100)...), newGatedProbe(4)
			feed := p.WithSource(box, tc.option)
			synctest.Wait()
			sequence(t, "lent, Len, NumPending", []int{box.lent, feed.Len(), p.NumPending()}, tc.held, tc.held-4, tc.held-4)
			p.openGate()
			equal(t, "Successful", p.Metrics().Successful(), 100)
			must(t, p.StopAndWait())
		})
	}
}

func TestTakesAreNotOneRoundTripAJob(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		box := newMailbox(upTo(1000)...)
		w := work.NewWorker(func(work.Job[int]) { time.Sleep(time.Millisecond) })
		w.WithSource(box)
		w.WaitUntilIdle()
		must(t, w.StopAndWait())
		if smallest := slices.Min(box.limits); smallest < 16 {
			t.Errorf("a Take asked for only %d tasks", smallest)
		}
	})
}

func TestStopGivesBackUnstartedTasksAndRestartTakesThemAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		box, p := newMailbox(upTo(4)...), newGatedProbe()
		p.WithSource(box)
		synctest.Wait()
		returned := inBackground(func() { isError(t, p.StopAndWait(), nil) })
		equal(t, "returned while a job ran", returned(), false)
		equal(t, "released while a job ran", len(box.unflushed), 3)
		p.openGate()
		equal(t, "returned before the flush", returned(), false)
		p.WaitUntilStopped()
		sequence(t, "settled", box.settled, "0:<nil>")
		sequence(t, "waiting", box.waiting, 1, 2, 3)

		must(t, p.Restart())
		p.WaitUntilIdle()
		sequence(t, "jobs", p.started.all(), upTo(4)...)
		equal(t, "metrics", countsOf(p), counts{submitted: 7, successful: 4, dropped: 3})
		must(t, p.StopAndWait())
	})
}

func TestTasksThatArriveAfterStopAreGivenBack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		box, p := newMailbox(1, 2), newProbe()
		box.latency = time.Second
		p.WithSource(box)
		synctest.Wait()
		must(t, p.StopAndWait())
		sequence(t, "waiting", box.waiting, 1, 2)
		sequence(t, "jobs", p.started.all())
	})
}

func TestInactiveWorkerBeginsNoTake(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		box, fresh, paused := newMailbox(1), newProbe(unstarted), newProbe()
		must(t, paused.Pause())
		fresh.WithSource(box)
		paused.WithSource(box)
		synctest.Wait()
		equal(t, "lent", box.lent, 0)
		must(t, paused.Resume())
		must(t, paused.WaitAndStop())
		paused.WaitUntilStopped()
		sequence(t, "jobs", paused.started.all(), 1)
	})
}

func TestWaitUntilIdleCoversTheSourcesBacklog(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		box, p := newMailbox(), newProbe()
		box.latency = time.Second
		p.WithSource(box)
		p.WaitUntilIdle()
		box.put(upTo(100)...)
		p.WaitUntilIdle()
		equal(t, "settled", len(box.settled), 100)

		box.locked(func() { box.lent++ }) // to another consumer
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		isError(t, p.WaitUntilIdleContext(ctx), context.DeadlineExceeded)
		time.AfterFunc(time.Minute, func() { box.locked(func() { box.lent-- }) })
		p.WaitUntilIdle()
		must(t, p.StopAndWait())
	})
}

func TestWaitUntilIdleFollowsJobsFromSourceToSource(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		boxes := []*mailbox{newMailbox(0), newMailbox()}
		w := work.NewWorker(func(j work.Job[int]) {
			if next := j.Data() + 1; next < 20 {
				boxes[next%2].put(next)
			}
		})
		for _, box := range boxes {
			box.latency = 3 * time.Millisecond
			w.WithSource(box)
		}
		w.WaitUntilIdle()
		equal(t, "settled", len(boxes[0].settled)+len(boxes[1].settled), 20)
		must(t, w.StopAndWait())
	})
}

func TestFailedTakeIsReportedAndRetriedWithBackOff(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var times journal[time.Duration]
		box, start := newMailbox(1), time.Now()
		box.takeErrs = []error{errBoom, errBoom, errBoom, nil, errBoom, errBoom}
		p := newProbe(work.WithErrHandler(func(_ work.Worker, err error) {
			isError(t, err, errBoom)
			times.add(time.Since(start) / time.Millisecond)
		}))
		p.WithSource(box)
		time.Sleep(time.Second)
		sequence(t, "milliseconds", times.all(), 0, 10, 30, 70, 80)
		sequence(t, "jobs", p.started.all(), 1)
		must(t, p.StopAndWait())
	})
}

func TestUnreachableSourceIsNotIdle(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		box, p := newMailbox(), newProbe("mail")
		box.otherErr = errBoom
		p.WithSource(box)
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		isError(t, p.WaitUntilIdleContext(ctx), context.DeadlineExceeded)
		equal(t, "error", (<-p.Errs()).Error(), `work: settling with a source of worker "mail": boom`)
		equal(t, "error", (<-p.Errs()).Error(), `work: counting the backlog of a source of worker "mail": boom`)
		must(t, p.StopAndWait())
	})
}

func TestClosedSourceIsLetGoAfterItsTasks(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		box, p := newMailbox(1, 2), newGatedProbe()
		box.takeErrs = []error{nil, fmt.Errorf("the broker is gone: %w", work.ErrClosed)}
		p.WithSource(box)
		isError(t, <-p.Errs(), work.ErrClosed)
		box.put(3)
		p.openGate()
		p.WaitUntilIdle()
		sequence(t, "settled", box.settled, "1:<nil>", "2:<nil>")
	})
}

func TestClosingAFeedLeavesTheWorkerRunning(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		box, p := newMailbox(1, 2, 3), newGatedProbe()
		feed := p.WithSource(box)
		synctest.Wait()
		must(t, feed.Close())
		p.BindQueue().Add(9)
		p.openGate()
		feed.Worker().WaitUntilIdle()
		sequence(t, "waiting", box.waiting, 2, 3)

		must(t, feed.Close())
		must(t, p.Restart())
		p.WaitUntilIdle()
		sequence(t, "jobs", p.started.all(), 1, 9)
	})
}

func TestNilSourceIsReported(t *testing.T) {
	p := newProbe()
	feed := p.WithSource(nil)
	equal(t, "error", (<-p.Errs()).Error(), `work: worker "worker" was given a nil source, and will take nothing from it`)
	p.WaitUntilIdle()
	must(t, feed.Close())
}
