package main

import (
	"cmp"
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"

	"github.com/fanlog/fanlog/bench/contestant"
)

const (
	jobConcurrency = 64
	// jobWindow is how far the publishers may get ahead of the handlers.
	jobWindow = 2000
)

func jobRows() []row {
	entries := ofMixed(each(jobRate, contestant.Fanlog, contestant.Asynq, contestant.AsynqServers))
	title := fmt.Sprintf("mixed jobs, published one at a time on 64 connections and handled %d at once", jobConcurrency)
	return []row{{"jobs", title, perSecond, aim(entries, target{floor: 3, goal: 10}, contestant.Asynq)}}
}

// jobRate publishes while a worker handles, and stops the clock when the last job
// is completed.
func jobRate(ctx context.Context, t *trial) (result, error) {
	c, err := t.prepare(ctx, mixedSingly(64))
	if err != nil {
		return result{}, err
	}
	conn, err := t.dial(ctx)
	if err != nil {
		return result{}, err
	}
	took, err := t.timed(func() error { return runJobs(ctx, c, c.during(t.duration), conn.(contestant.Worker)) })
	if err != nil {
		return result{}, err
	}
	return took.rate(c.published()), t.expectStored(ctx, c.Layout, 0)
}

func runJobs(ctx context.Context, c *crew, more func(int) bool, worker contestant.Worker) error {
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	working, stop := context.WithCancel(ctx)
	defer stop()

	var handled atomic.Int64
	window, verify := semaphore.NewWeighted(jobWindow), c.traffic.once(c.publishers)
	// enter waits until so many more jobs fit in the window.
	enter := func(jobs int64) bool {
		if window.TryAcquire(jobs) {
			return true
		}
		stall := time.AfterFunc(contestant.Patience, func() { fail(fmt.Errorf("%d jobs came, and the rest never did", handled.Load())) })
		defer stall.Stop()
		return window.Acquire(ctx, jobs) == nil
	}
	var work errgroup.Group
	work.Go(func() error {
		err := worker.Work(working, c.Layout, jobConcurrency, func(m contestant.Received) {
			if err := verify(m); err != nil {
				fail(err)
				return
			}
			handled.Add(1)
			window.Release(1)
		})
		if err != nil {
			fail(err)
		}
		return err
	})
	if err := c.publish(ctx, func(publisher int) bool { return more(publisher) && enter(1) }); err != nil {
		fail(err)
	}
	enter(jobWindow)
	stop()
	return cmp.Or(work.Wait(), context.Cause(ctx))
}
