package work

import (
	"runtime/debug"
	"time"
)

// A runner is a goroutine that runs jobs for as long as there are any. There is
// no dispatcher: a source with news summons one runner, and a runner that sees
// more jobs than it can run summons the next.

// summon has a runner look for jobs soon. It takes no lock and never blocks.
func (w *worker) summon() {
	if !w.summoned.CompareAndSwap(false, true) {
		return // one is on its way, and has yet to look
	}
	select {
	case w.nudge <- struct{}{}:
	default:
		go w.runner()
	}
}

func (w *worker) runWhileNeeded() {
	w.runUntilDry()
	for w.idleExpiry > 0 && w.linger() {
		w.runUntilDry()
	}
}

func (w *worker) runUntilDry() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.summoned.Store(false)
	for b, i := w.nextJob(); b != nil; b, i = w.nextJob() {
		w.runStint(b, i)
	}
}

// linger waits to be summoned again, and reports whether it was.
func (w *worker) linger() bool {
	w.mu.Lock()
	started, run := w.phase.started(), w.runCtx
	w.mu.Unlock()
	if !started {
		return false
	}
	w.lingering.Add(1)
	defer w.lingering.Add(-1)
	select {
	case <-w.nudge:
		return true
	case <-time.After(w.idleExpiry):
	case <-run.Done():
	}
	return false
}

// conclude accounts for a job whose handler returned err or panicked, and
// returns its outcome. Only a deferred call can still see the panic's stack.
func (w *worker) conclude(jobID string, err error, panicked any) error {
	if panicked != nil {
		err = &PanicError{JobID: jobID, Value: panicked, Stack: debug.Stack()}
	}
	if err == nil {
		w.metrics.successful.Add(1)
		return nil
	}
	w.metrics.failed.Add(1)
	w.report(err)
	return err
}

// report tells the user of an error. It must be called without the lock.
func (w *worker) report(err error) {
	w.offer(err)
	if w.onError == nil {
		return
	}
	defer func() {
		if panicked := recover(); panicked != nil {
			w.offer(&PanicError{Value: panicked, Stack: debug.Stack()})
		}
	}()
	w.onError(w.self, err)
}

func (w *worker) offer(err error) {
	select {
	case w.errs <- err:
	default:
	}
}

// The methods below need w.mu.

// dispatch summons a runner if a job could start.
func (w *worker) dispatch() {
	if w.hasFreeSlot() && !w.summoned.Load() && w.pending() > 0 {
		w.summon()
	}
}

func (w *worker) hasFreeSlot() bool { return w.phase == active && w.busy < w.concurrency }

// nextJob claims a job from the open batch, or else from a new one. It returns
// nil if the caller has nothing to do.
func (w *worker) nextJob() (*batch, int) {
	if !w.hasFreeSlot() || w.cancelled() {
		return nil, 0
	}
	for {
		if w.open != nil {
			if i, ok := w.open.claimFirst(); ok {
				return w.open, i
			}
			w.closeBatch()
		}
		w.open = w.takeBatch()
		if w.open == nil {
			return nil, 0
		}
	}
}

func (w *worker) takeBatch() *batch {
	if len(w.sources) == 1 {
		return w.sources[0].take(w.sources[0].batchSize)
	}
	i := w.strategy.choose(w.sources, w.turn)
	if i < 0 {
		return nil
	}
	w.turn = i + 1
	return w.sources[i].take(1)
}

// runStint runs jobs of b, starting with job i. It lets go of the lock meanwhile.
func (w *worker) runStint(b *batch, i int) {
	w.busy++
	w.stints++
	b.runners++
	b.from.running++
	w.dispatch()
	s := stint{w, b, w.recalls.Load()}
	w.mu.Unlock()

	returned := false
	defer func() {
		w.mu.Lock()
		w.leave(b)
		if !returned { // runtime.Goexit is ending this runner
			w.dispatch()
		}
	}()
	b.jobs.run(s, i)
	returned = true
}

func (w *worker) leave(b *batch) {
	w.busy--
	b.runners--
	b.from.running--
	w.recycle(b)
	w.changed()
}

// closeBatch follows the claim of the open batch's last job.
func (w *worker) closeBatch() {
	b := w.open
	w.open = nil
	b.credit()
	w.recycle(b)
}

func (w *worker) recycle(b *batch) {
	if b.runners == 0 && b != w.open {
		b.from.spare = append(b.from.spare, b)
	}
}
