package work

import (
	"context"
	"fmt"
)

// Controller is the part of a [Worker] that steers it.
//
//	                        Pause              last job ends
//	Initiated ──▶ Idle or ────────▶ Pausing ─────────────────▶ Paused
//	       Start  Running ◀────────────┴──────── Resume ─────────┘
//	               ▲   │ Stop (also from Pausing and Paused)
//	Start, Restart │   ▼
//	         Stopped ◀── Stopping
//
// A call that does not fit the status returns an error that names the status.
type Controller interface {
	// Start starts a worker that is stopped or was made WithAutoRun(false).
	Start() error
	// Pause lets no further job start, and returns at once. It is safe twice.
	Pause() error
	// Resume undoes Pause. It is safe twice.
	Resume() error
	// Stop lets no further job start, and returns at once. The worker is stopped
	// when the running jobs have finished, and every Source has been given back
	// its unstarted tasks and flushed. Other backlogs are kept. It is safe twice.
	Stop() error
	// Restart stops the worker, waits for that, and starts it.
	Restart() error
	// RestartContext is Restart. If ctx ends first the worker is left to stop.
	RestartContext(ctx context.Context) error
	// TunePool changes the concurrency; below 1 it is the number of CPUs. Jobs
	// beyond a lower limit finish. No change at all is ErrSameConcurrency.
	TunePool(concurrency int) error
}

type phase uint8

const (
	initiated phase = iota
	active
	pausing
	paused
	stopping
	stopped
)

var phases = [...]struct {
	status  string
	refusal error // the answer to a call that does not fit the phase
}{
	initiated: {"Initiated", ErrNotRunningWorker},
	active:    {"Idle", ErrRunningWorker},
	pausing:   {"Pausing", ErrWorkerPausing},
	paused:    {"Paused", ErrWorkerPaused},
	stopping:  {"Stopping", ErrWorkerStopping},
	stopped:   {"Stopped", ErrWorkerStopped},
}

// started reports whether p lies between Start and Stop.
func (p phase) started() bool { return p == active || p == pausing || p == paused }

func (w *worker) Start() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.phase != initiated && w.phase != stopped {
		return phases[w.phase].refusal
	}
	if err := w.ctx.Err(); err != nil {
		w.enter(stopped)
		return fmt.Errorf("work: worker %q cannot start, as its context has ended: %w", w.name, err)
	}
	w.runCtx, w.endRun = context.WithCancel(w.ctx)
	w.unwatch = context.AfterFunc(w.ctx, func() { _ = w.Stop() })
	for _, f := range w.feeds {
		f.start()
	}
	w.enter(active)
	return nil
}

func (w *worker) Pause() error { return w.steer(pausing) }

func (w *worker) Resume() error { return w.steer(active) }

// steer changes the phase of a worker that has been started.
func (w *worker) steer(to phase) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if !w.phase.started() {
		return phases[w.phase].refusal
	}
	w.enter(to)
	return nil
}

func (w *worker) Stop() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.phase == initiated {
		return ErrNotRunningWorker
	}
	if w.phase.started() {
		w.unwatch()
		w.endRun()
		w.enter(stopping)
	}
	return nil
}

func (w *worker) Restart() error { return w.RestartContext(context.Background()) }

func (w *worker) RestartContext(ctx context.Context) error {
	if err := w.StopAndWaitContext(ctx); err != nil {
		return err
	}
	return w.Start()
}

func (w *worker) TunePool(concurrency int) error {
	concurrency = orCPUCount(concurrency)
	w.mu.Lock()
	defer w.mu.Unlock()
	if concurrency == w.concurrency {
		return ErrSameConcurrency
	}
	w.concurrency = concurrency
	w.enter(w.phase)
	return nil
}

// enter sets the phase and has runners, feeds and waiters take note. It needs w.mu.
func (w *worker) enter(p phase) {
	w.phase = p
	w.recalls.Add(1)
	w.dispatch()
	w.changed()
}
