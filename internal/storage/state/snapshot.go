package state

import (
	"iter"
	"maps"
	"slices"
	"sync"
)

// Snapshot is a Reader of the contents at one moment, for one goroutine at a time.
//
// It holds no backend transaction, since an open one keeps bbolt from remapping
// its growing file. Instead a merge hands it the old values of the keys that it
// is about to overwrite, so an open Snapshot's memory grows with the changes.
type Snapshot struct {
	store *Store

	// The owner's reads hold mu shared and a merge holds it exclusively: a plain
	// mutex would let a tight loop of reads keep the merge waiting.
	mu      sync.RWMutex
	overlay *layer // nil once closed
	// dirty and frozen are the changes that were not committed, if it has those.
	dirty, frozen *layer
	finder        finder
}

// Snapshot returns a view of the last committed checkpoint. Close it after use.
func (s *Store) Snapshot() *Snapshot {
	s.snapshots.Lock()
	defer s.snapshots.Unlock()
	snapshot := &Snapshot{store: s, overlay: s.last.Load().overlay.clone(), finder: newFinder(s)}
	s.snapshots.open[snapshot] = struct{}{}
	return snapshot
}

// LiveSnapshot returns a view of the present contents, committed or not. It takes
// constant time, and must not run beside Put, Delete or Freeze. Close it after use.
func (s *Store) LiveSnapshot() *Snapshot {
	s.snapshots.Lock()
	defer s.snapshots.Unlock()
	last := s.last.Load()
	snapshot := &Snapshot{store: s, dirty: s.dirty.clone(), overlay: last.overlay.clone(), finder: newFinder(s)}
	if s.frozen != nil && s.frozen.serial > last.serial {
		snapshot.frozen = s.frozen.changes
	}
	s.snapshots.open[snapshot] = struct{}{}
	return snapshot
}

func (s *Store) openSnapshots() []*Snapshot {
	s.snapshots.Lock()
	defer s.snapshots.Unlock()
	return slices.Collect(maps.Keys(s.snapshots.open))
}

// Get returns the value of key.
func (s *Snapshot) Get(key []byte) (value []byte, ok bool) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.finder.get(s.layers(), key)
}

// Seek returns the first key at or after from that has the prefix.
func (s *Snapshot) Seek(from, prefix []byte) (key, value []byte, ok bool) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.finder.seek(s.layers(), from, prefix)
}

// Scan yields the keys at or after from that have the prefix, ascending.
func (s *Snapshot) Scan(from, prefix []byte) iter.Seq2[[]byte, []byte] {
	return scan(s, from, prefix)
}

// Err returns the first fault that a read of the Store or any Snapshot met.
func (s *Snapshot) Err() error { return s.store.Err() }

// Close releases the snapshot, which must not be read again. It is safe to call
// twice.
func (s *Snapshot) Close() {
	s.mu.Lock()
	s.overlay = nil
	s.mu.Unlock()

	s.store.snapshots.Lock()
	defer s.store.snapshots.Unlock()
	delete(s.store.snapshots.open, s)
}

func (s *Snapshot) layers() stack {
	if s.overlay == nil {
		panic("state: read of a closed Snapshot")
	}
	return stack{s.dirty, s.frozen, s.overlay}
}

// preserve copies into the overlay what the snapshot now sees at these keys.
func (s *Snapshot) preserve(changes []entry) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.overlay == nil {
		return
	}
	for _, e := range changes {
		old, _ := s.finder.get(s.layers(), e.key)
		s.overlay.set(entry{e.key, old})
	}
}
