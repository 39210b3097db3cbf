// Package state is an ordered key-value store with atomic checkpoints.
//
// A write is visible at once, and durable when a checkpoint frozen after it has
// been committed. After a crash the store holds exactly one checkpoint. A read
// looks through four layers, and the first that knows the key answers:
//
//	dirty    memory   changes since the last Freeze
//	frozen   memory   changes that wait for Commit
//	overlay  memory   committed changes, which the backend holds as deltas
//	main     backend  everything older, a record for each key
//
// Commit appends one delta, however scattered the keys are. Once the overlay or
// the deltas pass a budget, the next Commit first merges them into main, so
// neither memory nor start-up time grows with the number of keys.
//
// Keys and values that reads return are read-only and stay valid. Damaged bytes
// are never returned: they read as missing, and Err reports them from then on.
package state

import (
	"errors"
	"fmt"
	"iter"
	"sync"
	"sync/atomic"

	"github.com/fanlog/fanlog/internal/base/lock"
)

// MaxKeySize is the length of the longest key.
const MaxKeySize = 32 << 10

var errClosed = errors.New("the state store is closed")

// Store is the live state. Its Reader methods, Put, Delete, DirtyBytes, LimitMemory and Freeze
// must be called one at a time. Err, FileBytes, Snapshot and Close are safe at any time.
type Store struct {
	backend Backend
	limits  limits
	last    atomic.Pointer[version] // replaced only while committing is held
	fault   atomic.Pointer[error]
	// shrunk is what freed was at the last Shrink that had room.
	shrunk atomic.Int64

	// Owned by the caller's lock.
	dirty  *layer
	frozen *Checkpoint // nil once it is seen to be committed
	serial serial      // of the last Freeze
	finder finder
	steps  int64
	freed  int64 // by all deletions: see Shrink

	committing struct {
		lock.Mutex
		closed bool
		// wanted is the room that the last Shrink lacked, when so much had been freed.
		wanted, wantedAt int64
	}
	snapshots struct {
		sync.Mutex // also held to clone the overlay, which writes to it
		open       map[*Snapshot]struct{}
	}
}

// Open loads the last checkpoint. It takes over b, and closes it on failure.
func Open(b Backend) (*Store, error) {
	last, err := loadDeltas(b)
	if err != nil {
		return nil, errors.Join(err, b.Close())
	}
	s := &Store{backend: b, limits: defaultLimits, dirty: newLayer()}
	s.finder = newFinder(s)
	s.snapshots.open = make(map[*Snapshot]struct{})
	s.last.Store(last)
	s.shrunk.Store(-b.size()) // any of it may have been freed before
	return s, nil
}

// Get returns the value of key.
func (s *Store) Get(key []byte) (value []byte, ok bool) {
	s.steps++
	return s.finder.get(s.layers(), key)
}

// Seek returns the first key at or after from that has the prefix.
func (s *Store) Seek(from, prefix []byte) (key, value []byte, ok bool) {
	s.steps++
	return s.finder.seek(s.layers(), from, prefix)
}

// Scan yields the keys at or after from that have the prefix, ascending. The
// loop body may Put and Delete, and the scan sees what it changes further on.
func (s *Store) Scan(from, prefix []byte) iter.Seq2[[]byte, []byte] {
	return scan(s, from, prefix)
}

// Put sets the value of key, which must have 1 to MaxKeySize bytes. It copies
// key and keeps value, which the caller must not change afterwards.
func (s *Store) Put(key, value []byte) {
	if len(key) == 0 || len(key) > MaxKeySize {
		panic(fmt.Sprintf("state: a key of %d bytes is outside 1 to %d", len(key), MaxKeySize))
	}
	if value == nil {
		value = []byte{}
	}
	own := append(make([]byte, 0, len(key)), key...)
	s.steps += 1 + int64(len(value))>>10
	s.dirty.set(entry{own, value})
	s.finder.gaps.fill(own)
}

// Delete removes key, if it is there.
func (s *Store) Delete(key []byte) {
	s.steps++
	below := s.layers()
	below[0] = nil
	own := append(make([]byte, 0, len(key)), key...)
	if old, ok := s.finder.get(below, own); ok {
		s.freed += entry{own, old}.size()
		s.dirty.set(entry{key: own})
	} else {
		s.dirty.remove(own) // It came and went between checkpoints: leave no trace.
	}
}

// Steps counts the keys that have been read or written, and each KiB of the values written.
func (s *Store) Steps() int64 { return s.steps }

// DirtyBytes returns the memory held by the changes since the last Freeze.
func (s *Store) DirtyBytes() int64 { return s.dirty.size }

// FileBytes returns the size of the file that holds the checkpoints, or 0 without one.
func (s *Store) FileBytes() int64 { return s.backend.size() }

// Err returns the first fault that a read met. From then on no answer of the
// store can be trusted, and Commit refuses.
func (s *Store) Err() error {
	if err := s.fault.Load(); err != nil {
		return *err
	}
	return nil
}

// Close waits for a running Commit and closes the backend. Changes that are not
// committed are dropped. It is safe to call twice.
func (s *Store) Close() error {
	s.committing.Lock()
	defer s.committing.Unlock()
	if s.committing.closed {
		return nil
	}
	s.committing.closed = true
	return s.backend.Close()
}

func (s *Store) fail(err error) { s.fault.CompareAndSwap(nil, &err) }

// layers returns what lies over main. A merge may change main during the read
// that follows, but only at keys that these layers hide.
func (s *Store) layers() stack {
	last := s.last.Load()
	if s.frozen == nil || s.frozen.serial <= last.serial {
		s.frozen = nil
		return stack{s.dirty, last.overlay}
	}
	return stack{s.dirty, s.frozen.changes, last.overlay}
}
