package disk

import (
	"sync"
	"time"
)

// Watch notices a disk that hangs, which gives no error. It is safe for concurrent use.
type Watch struct {
	changed func(hangs bool)

	mu      sync.Mutex
	overdue int // calls that have passed their limit, and not returned
	hung    chan struct{}
}

// NewWatch returns a watch that calls changed when the disk starts to hang, and when it stops.
func NewWatch(changed func(hangs bool)) *Watch {
	return &Watch{changed: changed, hung: make(chan struct{})}
}

// Do runs call, and counts the disk as hanging for as long as that goes on past limit.
func (w *Watch) Do(limit time.Duration, call func() error) error {
	timer := time.AfterFunc(limit, func() { w.count(+1) })
	err := call()
	if !timer.Stop() {
		w.count(-1)
	}
	return err
}

func (w *Watch) count(change int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	before := w.overdue
	w.overdue += change
	switch {
	case before == 0 && w.overdue == 1:
		close(w.hung)
		w.changed(true)
	case before == 1 && w.overdue == 0:
		w.hung = make(chan struct{})
		w.changed(false)
	}
}

// Hangs reports whether a call is overdue.
func (w *Watch) Hangs() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.overdue > 0
}

// Hung returns a channel that is closed if the disk hangs now, or when it next does.
func (w *Watch) Hung() <-chan struct{} {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.hung
}
