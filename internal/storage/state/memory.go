package state

import "sync/atomic"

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

func (m *memory) Close() error { return nil }
