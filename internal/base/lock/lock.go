// Package lock has the mutexes for whatever is held while a disk syncs or a peer answers.
//
// They are used like those of package sync, but their waiters queue in order and sleep
// on a channel. So virtual time (testing/synctest) goes on while a goroutine waits for
// one, and a simulated disk can be slow or hang with the lock held.
package lock

import (
	"context"
	"math"
	"sync"

	"golang.org/x/sync/semaphore"
)

// A reader takes one unit of the semaphore, and a writer all of them.
const reader, writer = 1, math.MaxInt32

// RWMutex is held by one writer or by many readers. Its zero value is unlocked.
type RWMutex struct {
	once  sync.Once
	units *semaphore.Weighted
}

func (m *RWMutex) semaphore() *semaphore.Weighted {
	m.once.Do(func() { m.units = semaphore.NewWeighted(writer) })
	return m.units
}

func (m *RWMutex) acquire(units int64) {
	_ = m.semaphore().Acquire(context.Background(), units) // Only the end of its context fails it.
}

// Lock waits until nobody else holds m.
func (m *RWMutex) Lock() { m.acquire(writer) }

// TryLock takes m only if that needs no wait, and reports whether it did.
func (m *RWMutex) TryLock() bool { return m.semaphore().TryAcquire(writer) }

// Unlock undoes Lock.
func (m *RWMutex) Unlock() { m.semaphore().Release(writer) }

// RLock waits until no writer holds m, or has asked for it earlier.
func (m *RWMutex) RLock() { m.acquire(reader) }

// RUnlock undoes RLock.
func (m *RWMutex) RUnlock() { m.semaphore().Release(reader) }

// Mutex is one that has no readers.
type Mutex = RWMutex
