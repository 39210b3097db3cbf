package main

import "sync"

// A ledger counts what has been sent and received. It keeps publishers within a
// window of the slowest reader, so that a figure is a rate that could be kept up.
type ledger struct {
	window int64

	mu       sync.Mutex
	room     sync.Cond // publishers wait here
	news     sync.Cond // readers wait here
	sent     []int64   // to each reader, counted from the start of a publish
	received []int64   // by each reader
	closed   bool
}

func newLedger(readers int, window int64) *ledger {
	l := &ledger{window: window, sent: make([]int64, readers), received: make([]int64, readers)}
	l.room.L, l.news.L = &l.mu, &l.mu
	return l
}

// send waits until so many more messages for each reader fit in the window, and
// counts them.
func (l *ledger) send(counts []int64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for !l.closed && !l.fits(counts) {
		l.room.Wait()
	}
	for reader, n := range counts {
		l.sent[reader] += n
	}
	l.news.Broadcast()
}

func (l *ledger) fits(counts []int64) bool {
	for reader, n := range counts {
		if l.sent[reader]+n-l.received[reader] > l.window {
			return false
		}
	}
	return true
}

// deliveries counts what has been sent to all of the readers.
func (l *ledger) deliveries() (total int64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, n := range l.sent {
		total += n
	}
	return total
}

// owed notes how many messages a reader has had, and waits until more are on
// their way to it. It returns how many, or 0 when there will be no more.
func (l *ledger) owed(reader int, received int64) int64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.received[reader] = received
	l.room.Broadcast()
	for !l.closed && l.sent[reader] == received {
		l.news.Wait()
	}
	return l.sent[reader] - received
}

// close ends all waiting. It is safe twice.
func (l *ledger) close() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.closed = true
	l.room.Broadcast()
	l.news.Broadcast()
}
