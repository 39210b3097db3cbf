package shard

import (
	"context"
	"sync"

	"golang.org/x/sync/semaphore"

	"github.com/fanlog/fanlog/internal/machine"
)

// Work is counted in visits: see [machine.Namespace.Visits].
const (
	// entryWork is what fills an entry.
	entryWork = machine.MaxReferences
	// maxAdmittedWork has one entry at the journal, one in apply and one that gathers.
	maxAdmittedWork = 3 * entryWork
	// A publish counts as at least callWork, and as at least messageWork for each of its messages.
	callWork, messageWork = entryWork / maxEntryCalls, 64
)

// admission bounds the work of the publishes that each namespace has proposed. Calls are committed
// in order, so that is all that a namespace can put in front of another's call. Its further
// publishers wait on their own goroutines, in the order in which they came.
type admission struct {
	mu sync.Mutex
	of map[string]*admitted // those in use
	// spare is the last that fell out of use, so that a lone publisher allocates none.
	spare *admitted
}

// admitted is one namespace's part.
type admitted struct {
	work  *semaphore.Weighted
	calls int // that have work or wait for it, under the admission's lock
}

// ticket is the work of one call. Its zero value has none.
type ticket struct {
	from      *admission
	namespace string
	part      *admitted
	work      int64
	calls     int // of the part, when it was taken
}

// workOf is never past the bound, so the largest publishes run one at a time.
func workOf(messages, visits int) int64 {
	return min(max(callWork, int64(messages)*messageWork, int64(min(visits, entryWork))), maxAdmittedWork)
}

// admit waits until the namespace has room for so much work.
func (a *admission) admit(ctx context.Context, namespace string, work int64) (ticket, error) {
	t := a.enter(namespace)
	if !t.part.work.TryAcquire(work) {
		if err := t.part.work.Acquire(ctx, work); err != nil {
			t.release()
			return ticket{}, err
		}
	}
	t.work = work
	return t, nil
}

func (a *admission) enter(namespace string) ticket {
	a.mu.Lock()
	defer a.mu.Unlock()
	part := a.of[namespace]
	if part == nil {
		part, a.spare = a.spare, nil
		if part == nil {
			part = &admitted{work: semaphore.NewWeighted(maxAdmittedWork)}
		}
		if a.of == nil {
			a.of = map[string]*admitted{}
		}
		a.of[namespace] = part
	}
	part.calls++
	return ticket{from: a, namespace: namespace, part: part, calls: part.calls}
}

// release gives the work back, and empties the ticket.
func (t *ticket) release() {
	a := t.from
	if a == nil {
		return
	}
	t.part.work.Release(t.work)
	a.mu.Lock()
	defer a.mu.Unlock()
	t.part.calls--
	if t.part.calls == 0 {
		delete(a.of, t.namespace)
		a.spare = t.part
	}
	*t = ticket{}
}
