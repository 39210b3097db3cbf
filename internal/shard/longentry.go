package shard

import (
	"context"
	"runtime"
	"slices"
	"sync"

	"github.com/fanlog/fanlog/internal/machine"
	"github.com/fanlog/fanlog/internal/storage/log"
)

// maxEntrySteps bounds the publishes of an entry that is applied in one hold of the lock.
const maxEntrySteps = 1 << 16

// longEntry is a batch of more than that: publishes to one namespace, which are applied in steps.
// The next entries have only the calls that may pass it, and all others are held until it has ended.
// A shard has one at a time.
type longEntry struct {
	// begun is closed once rest is set, or committing has failed with err.
	begun chan struct{}
	rest  *machine.LongEntry
	err   error
	// finish applies the rest and answers the calls, or waits for whoever has begun to. Then ended is closed.
	finish func()
	ended  chan struct{}
	flush  log.Flush

	// Whoever has the turn to commit owns these. Later calls are held too in the namespaces that are blocked.
	held    []*Call
	blocked map[string]bool
}

// makeLong marks a leader's batch before it is committed, or readies another node's.
func (s *Shard) makeLong(b *batch) {
	l := &longEntry{begun: make(chan struct{}), ended: make(chan struct{}), blocked: map[string]bool{}}
	l.finish = sync.OnceFunc(func() {
		<-l.begun
		if l.rest != nil {
			l.err = s.stopFor(s.applyInSteps(b))
		}
		s.answer(b, l.err)
		if l.rest != nil {
			s.locked(func(View) { s.unfinished = nil })
		}
		close(l.ended)
		s.proposals.interrupt()
	})
	b.Long, b.long = true, l
}

// beginLong takes the place of apply, unless committing the batch has failed.
func (s *Shard) beginLong(b *batch, err error) {
	l := b.long
	defer close(l.begun)
	if err == nil {
		err = s.stopFor(s.inTurn(b, func() error {
			l.rest, s.unfinished = s.machine.Begin(b.Entry), l
			return nil
		}))
	}
	l.err = err
}

// runLong is for the goroutine that looks after a long entry.
func (s *Shard) runLong(l *longEntry) {
	l.finish()
	s.flushLogs(l.flush)
}

func (s *Shard) applyInSteps(b *batch) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	var effects machine.Effects
	if err := b.long.rest.Apply(&effects, s.pause); err != nil {
		return err
	}
	b.long.flush = s.noteApplied(b, &effects, s.pause)
	return nil
}

// pause lets those who wait for the lock have it.
func (s *Shard) pause() {
	s.mu.Unlock()
	runtime.Gosched()
	s.mu.Lock()
}

// finishUnfinished needs the lock, and lets go of it until no long entry is unfinished.
func (s *Shard) finishUnfinished() {
	for s.unfinished != nil {
		l := s.unfinished
		s.mu.Unlock()
		l.finish()
		s.mu.Lock()
	}
}

// isPassedBy needs the lock.
func (l *longEntry) isPassedBy(b *batch) bool {
	return !b.Long && !slices.ContainsFunc(b.Ops, func(op machine.Op) bool {
		_, passes := l.rest.Passes(op)
		return !passes
	})
}

type glimpseKey struct{}

// Glimpsing returns a context for reads that would rather see a part of a publish than wait for the rest.
func Glimpsing(ctx context.Context) context.Context {
	return context.WithValue(ctx, glimpseKey{}, true)
}

// lockBetweenPublishes takes the lock at a moment when no long entry of that namespace is unfinished.
func (s *Shard) lockBetweenPublishes(ctx context.Context, namespace string) error {
	s.mu.Lock()
	for s.unfinished != nil && s.unfinished.rest.Namespace() == namespace && ctx.Value(glimpseKey{}) == nil {
		l := s.unfinished
		s.mu.Unlock()
		select {
		case <-l.ended:
		case <-ctx.Done():
			return ctx.Err()
		}
		s.mu.Lock()
	}
	return nil
}

// takePassing waits for calls that may pass a long entry. It returns nil once that has ended, and the
// calls that were held are then the first to wait.
func (s *Shard) takePassing(l *longEntry) []*Call {
	<-l.begun
	for l.rest != nil && !received(l.ended) {
		calls, open := s.proposals.take()
		if !open {
			break
		}
		var passing, rest []*Call
		s.locked(func(View) { passing, rest = l.sort(calls) })
		s.proposals.putBack(rest)
		if passing != nil {
			return passing
		}
	}
	<-l.ended
	s.proposals.putBack(l.held)
	return nil
}

// sort holds those of the first calls that may not pass, and returns an entry's worth that may.
func (l *longEntry) sort(calls []*Call) (passing, rest []*Call) {
	steps := 0
	for i, c := range calls {
		namespace, passes := l.rest.Passes(c.op)
		switch {
		case !passes || c.steps > maxEntrySteps || l.blocked[namespace]:
			l.held, l.blocked[namespace] = append(l.held, c), namespace != ""
		case steps+c.steps > maxEntrySteps:
			return passing, calls[i:]
		default:
			passing, steps = append(passing, c), steps+c.steps
		}
	}
	return passing, nil
}

func mayShareLongEntry(a, b *Call) bool {
	first, second := machine.LongPublish(a.op), machine.LongPublish(b.op)
	return first != nil && second != nil && first.Namespace.Name == second.Namespace.Name
}

// isLong judges the calls that [splitEntry] has chosen.
func isLong(calls []*Call) bool {
	steps := 0
	for _, c := range calls {
		steps += c.steps
	}
	return steps > maxEntrySteps && machine.LongPublish(calls[0].op) != nil
}
