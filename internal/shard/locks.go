package shard

import (
	"sync"
	"sync/atomic"
	"time"
)

// Holds tells how long the shard's locks have kept others waiting at most, in this minute and the one before.
type Holds struct {
	// Machine is the longest hold of the machine's lock, and Catalog the longest lookup.
	Machine, Catalog time.Duration
	// Steps is the most work that was done in one hold of the machine's lock, which needs no
	// clock to compare: see [machine.Machine.Steps].
	Steps int64
}

// Holds needs no lock.
func (s *Shard) Holds() Holds {
	now := time.Since(s.mu.made)
	return Holds{time.Duration(s.mu.longest.read(now)), time.Duration(s.catalog.longest.read(now)), s.mu.most.read(now)}
}

// ResetHolds lets a test judge one call by itself.
func (s *Shard) ResetHolds() {
	s.mu.longest.reset()
	s.mu.most.reset()
	s.catalog.longest.reset()
}

// machineLock is a mutex that measures its holds.
type machineLock struct {
	mu   sync.Mutex
	made time.Time
	// steps counts all work so far. Only a holder calls it.
	steps func() int64

	takenAt       time.Duration // since made
	stepsBefore   int64
	longest, most peak
}

func (l *machineLock) Lock() {
	l.mu.Lock()
	l.takenAt, l.stepsBefore = time.Since(l.made), l.steps()
}

func (l *machineLock) Unlock() {
	now := time.Since(l.made)
	l.longest.note(now, int64(now-l.takenAt))
	l.most.note(now, l.steps()-l.stepsBefore)
	l.mu.Unlock()
}

// catalogLock is written only under the machine's lock, so it is its readers that are measured.
// A writer that waits for one of them keeps all others out.
type catalogLock struct {
	sync.RWMutex
	wanted  atomic.Bool // by a writer
	longest peak
}

func (l *catalogLock) Lock() {
	l.wanted.Store(true)
	l.RWMutex.Lock()
	l.wanted.Store(false)
}

// peak is the highest of the numbers noted in this minute and the one before. It is safe for concurrent use.
type peak struct {
	// byParity has a minute's number above its highest, so that a later minute's is greater.
	byParity [2]atomic.Uint64
}

const (
	peakBits = 38 // of nanoseconds: four minutes
	maxPeak  = 1<<peakBits - 1
)

func (p *peak) note(now time.Duration, n int64) {
	minute := uint64(now / time.Minute)
	slot, noted := &p.byParity[minute%2], minute<<peakBits|uint64(min(n, maxPeak))
	for old := slot.Load(); old < noted && !slot.CompareAndSwap(old, noted); {
		old = slot.Load()
	}
}

func (p *peak) read(now time.Duration) (highest int64) {
	for i := range p.byParity {
		if noted := p.byParity[i].Load(); noted>>peakBits+1 >= uint64(now/time.Minute) {
			highest = max(highest, int64(noted&maxPeak))
		}
	}
	return highest
}

func (p *peak) reset() {
	p.byParity[0].Store(0)
	p.byParity[1].Store(0)
}
