// Package lock has the mutexes for whatever is held while a disk syncs or a peer answers.
//
// They are used like those of package sync, but their waiters queue in order and sleep
// on a channel. So virtual time (testing/synctest) goes on while a goroutine waits for
// one, and a simulated disk can be slow or hang with the lock held.
package lock

import "sync"

// RWMutex is held by one writer or by many readers. Its zero value is unlocked.
type RWMutex struct {
	mu      sync.Mutex
	readers int
	written bool
	waiting []waiter
}

type waiter struct {
	writes   bool
	admitted chan struct{}
}

// Lock waits until nobody else holds m.
func (m *RWMutex) Lock() { m.acquire(true) }

// RLock waits until no writer holds m, or has asked for it earlier.
func (m *RWMutex) RLock() { m.acquire(false) }

// Unlock undoes Lock.
func (m *RWMutex) Unlock() {
	m.mu.Lock()
	defer m.mu.Unlock()
	if !m.written {
		panic("lock: Unlock of an unlocked mutex")
	}
	m.written = false
	m.admitWaiters()
}

// RUnlock undoes RLock.
func (m *RWMutex) RUnlock() {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.readers == 0 {
		panic("lock: RUnlock of an unlocked mutex")
	}
	m.readers--
	m.admitWaiters()
}

func (m *RWMutex) acquire(writes bool) {
	m.mu.Lock()
	if len(m.waiting) == 0 && m.isFreeFor(writes) {
		m.take(writes)
		m.mu.Unlock()
		return
	}
	admitted := make(chan struct{})
	m.waiting = append(m.waiting, waiter{writes, admitted})
	m.mu.Unlock()
	<-admitted
}

func (m *RWMutex) isFreeFor(writes bool) bool { return !m.written && (!writes || m.readers == 0) }

func (m *RWMutex) take(writes bool) {
	if writes {
		m.written = true
	} else {
		m.readers++
	}
}

func (m *RWMutex) admitWaiters() {
	for len(m.waiting) > 0 && m.isFreeFor(m.waiting[0].writes) {
		m.take(m.waiting[0].writes)
		close(m.waiting[0].admitted)
		m.waiting = m.waiting[1:]
	}
}

// Mutex is held by one goroutine at a time. Its zero value is unlocked.
type Mutex struct{ rw RWMutex }

// Lock waits until nobody else holds m.
func (m *Mutex) Lock() { m.rw.Lock() }

// Unlock undoes Lock.
func (m *Mutex) Unlock() { m.rw.Unlock() }

// TryLock takes m only if that needs no wait, and reports whether it did.
func (m *Mutex) TryLock() bool {
	m.rw.mu.Lock()
	defer m.rw.mu.Unlock()
	wasFree := !m.rw.written
	m.rw.written = true
	return wasFree
}
