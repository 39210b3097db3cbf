package shard

import (
	"context"
	"log/slog"
	"sync"

	"github.com/fanlog/fanlog/internal/base/backoff"
	"github.com/fanlog/fanlog/internal/machine"
)

// wills publishes those that fall due. A schema may take long over one, so each namespace's
// go in order on a goroutine of their own, and the timers do not wait.
type wills struct {
	publish func(_ context.Context, wills []machine.DueWill, retry bool) error
	spawn   func(func())
	// done lets the timers of their sessions run again.
	done   func([]*queueUse)
	logger *slog.Logger

	mu sync.Mutex
	// waiting has a key for each namespace whose goroutine runs.
	waiting map[string][]dueWill
}

type dueWill struct {
	machine.DueWill
	session *queueUse
}

// A batch of wills shares an entry, and has so many at most.
const maxBatchWills, maxBatchWillBytes = 1024, maxEntryBytes

func (w *wills) add(running context.Context, due []dueWill) {
	var idle []string
	w.mu.Lock()
	for _, will := range due {
		before, busy := w.waiting[will.Namespace]
		w.waiting[will.Namespace] = append(before, will)
		if !busy {
			idle = append(idle, will.Namespace)
		}
	}
	w.mu.Unlock()
	for _, namespace := range idle {
		w.spawn(func() { w.drain(running, namespace) })
	}
}

func (w *wills) drain(running context.Context, namespace string) {
	for batch, sessions := w.next(namespace); batch != nil; batch, sessions = w.next(namespace) {
		if err := w.publish(running, batch, true); err != nil && running.Err() == nil {
			w.logger.Warn("cannot publish wills; trying again", "namespace", namespace, "error", err)
			backoff.Sleep(running, roundInterval)
		}
		w.done(sessions)
	}
}

// next returns no batch once the namespace's goroutine is to end.
func (w *wills) next(namespace string) (batch []machine.DueWill, sessions []*queueUse) {
	w.mu.Lock()
	defer w.mu.Unlock()
	waiting := w.waiting[namespace]
	for bytes := 0; len(waiting) > 0 && len(batch) < maxBatchWills && bytes < maxBatchWillBytes; waiting = waiting[1:] {
		batch, sessions = append(batch, waiting[0].DueWill), append(sessions, waiting[0].session)
		bytes += len(waiting[0].Message.Value)
	}
	w.waiting[namespace] = waiting
	if batch == nil {
		delete(w.waiting, namespace)
	}
	return batch, sessions
}

// equipWills has a simulator's janitor publish them itself, so that a seed gives one order.
func (s *Shard) equipWills() {
	w := &s.janitor.wills
	w.spawn, w.logger, w.waiting = s.workers.Go, s.logger, map[string][]dueWill{}
	if s.options.Pace != nil {
		w.spawn = func(work func()) { work() }
	}
	w.done = func(sessions []*queueUse) {
		s.locked(func(v View) {
			for _, u := range sessions {
				u.willIsOut = false
				s.consumers.setTimer(v.Of(u.queue), u)
			}
			s.janitor.reconsider(s.consumers.timers.first(), s.machine.Time())
		})
	}
}
