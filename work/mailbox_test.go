package work_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/fanlog/fanlog/work"
)

const (
	roundTrip   = 5 * time.Millisecond
	undecodable = -1
)

var errUndecodable = errors.New("undecodable")

// A mailbox is a Source that behaves like a remote queue: a flush takes time,
// and outcomes take effect only then.
type mailbox struct {
	mu        sync.Mutex
	arrived   chan struct{}
	waiting   []int
	lent      int
	unflushed []func()
	settled   []string // "payload:outcome"
	limits    []int    // of each Take that gave tasks
	takeErrs  []error  // the answers to the next Takes
	otherErr  error    // the answer to every Flush and Backlog
	latency   time.Duration
}

func newMailbox(payloads ...int) *mailbox {
	return &mailbox{waiting: payloads, arrived: make(chan struct{}, 1)}
}

func (m *mailbox) locked(f func()) {
	m.mu.Lock()
	defer m.mu.Unlock()
	f()
}

func (m *mailbox) put(payloads ...int) {
	m.locked(func() { m.waiting = append(m.waiting, payloads...) })
	select {
	case m.arrived <- struct{}{}:
	default:
	}
}

func (m *mailbox) Take(ctx context.Context, limit int) ([]work.Task[int], error) {
	for {
		if tasks, err := m.tryTake(limit); len(tasks) > 0 || err != nil {
			time.Sleep(m.latency) // the tasks are on their way, whatever ctx says
			return tasks, err
		}
		select {
		case <-m.arrived:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

func (m *mailbox) tryTake(limit int) (tasks []work.Task[int], err error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if len(m.takeErrs) > 0 {
		err, m.takeErrs = m.takeErrs[0], m.takeErrs[1:]
		if err != nil {
			return nil, err
		}
	}
	for _, payload := range m.waiting[:min(limit, len(m.waiting))] {
		tasks = append(tasks, letter{m, payload})
	}
	if len(tasks) > 0 {
		m.limits = append(m.limits, limit)
	}
	m.waiting = m.waiting[len(tasks):]
	m.lent += len(tasks)
	return tasks, nil
}

func (m *mailbox) Flush(context.Context) error {
	time.Sleep(roundTrip)
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, takeEffect := range m.unflushed {
		takeEffect()
		m.lent--
	}
	m.unflushed = nil
	return m.otherErr
}

func (m *mailbox) Backlog(context.Context) (int, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.otherErr != nil {
		return 0, m.otherErr
	}
	return len(m.waiting) + m.lent, nil
}

type letter struct {
	box     *mailbox
	payload int
}

func (l letter) ID() string { return fmt.Sprint("letter", l.payload) }

func (l letter) Data() (int, error) {
	if l.payload == undecodable {
		return 0, errUndecodable
	}
	return l.payload, nil
}

func (l letter) Settle(outcome error) {
	l.atFlush(func() { l.box.settled = append(l.box.settled, fmt.Sprint(l.payload, ":", outcome)) })
}

func (l letter) Release() {
	l.atFlush(func() {
		l.box.waiting = append(l.box.waiting, l.payload)
		slices.Sort(l.box.waiting)
	})
}

func (l letter) atFlush(f func()) {
	l.box.locked(func() { l.box.unflushed = append(l.box.unflushed, f) })
}
