package state

import (
	"errors"
	"fmt"
	"sync/atomic"
)

var (
	// ErrDamaged is matched by errors about state that cannot be read back.
	ErrDamaged = errors.New("the state is damaged")
	// ErrLocked is matched by the error of opening a file that is in use.
	ErrLocked = errors.New("the data folder is in use")
)

// DamageError says what is wrong with a file. It matches [ErrDamaged].
type DamageError struct{ File, Cause string }

func (e *DamageError) Error() string {
	return fmt.Sprintf(`%v: %s: %s; restore a backup, or run "fanlog check --repair"`, ErrDamaged, e.File, e.Cause)
}

func (e *DamageError) Unwrap() error { return ErrDamaged }

func damaged(file, cause string) error { return &DamageError{file, cause} }

// A bucket is one of a backend's two ordered sets of keys.
type bucket int

const (
	mainBucket bucket = iota
	deltaBucket
	bucketCount
)

// Backend is where a Store keeps its checkpoints: see OpenFile and NewMemory.
// Reads may run beside each other and beside one write.
type Backend interface {
	// first returns the first entry in s, or the zero entry. It stays valid.
	first(b bucket, s span) (entry, error)
	// write applies all the changes durably, or none. It may keep their bytes.
	write(b bucket, changes []entry) error
	// name identifies the backend in errors.
	name() string
	// size is the length of its file, or 0 if there is none to measure.
	size() int64
	// Close releases the backend. Closing a Store closes its backend.
	Close() error
}

type memory struct {
	beforeCommit func() error
	buckets      [bucketCount]atomic.Pointer[layer]
}

// NewMemory returns a Backend that keeps its contents past Close, so that it can
// be opened again. Unless it is nil, beforeCommit runs before each atomic write,
// of which one Commit may make several; its error fails the write, and the
// Commit, with the last checkpoint intact.
func NewMemory(beforeCommit func() error) Backend {
	m := &memory{beforeCommit: beforeCommit}
	for b := range m.buckets {
		m.buckets[b].Store(newLayer())
	}
	m.buckets[deltaBucket].Load().set(trailer(0))
	return m
}

func (m *memory) first(b bucket, s span) (entry, error) {
	e, _ := m.buckets[b].Load().first(s)
	return e, nil
}

func (m *memory) write(b bucket, changes []entry) error {
	if m.beforeCommit != nil {
		if err := m.beforeCommit(); err != nil {
			return err
		}
	}
	next := m.buckets[b].Load().clone()
	for _, e := range changes {
		if e.deleted() {
			next.remove(e.key)
		} else {
			next.set(e)
		}
	}
	m.buckets[b].Store(next)
	return nil
}

func (m *memory) name() string { return "memory" }

func (m *memory) size() int64 { return 0 }

func (m *memory) Close() error { return nil }
