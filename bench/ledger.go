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
	asked    []int64   // by the pulls that each has under way
	closed   bool
}

func newLedger(readers int, window int64) *ledger {
	l := &ledger{window: window, sent: make([]int64, readers), received: make([]int64, readers), asked: make([]int64, readers)}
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

// totals counts what has been sent to all of the readers, and what they have had.
func (l *ledger) totals() (sent, received int64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for reader := range l.sent {
		sent, received = sent+l.sent[reader], received+l.received[reader]
	}
	return sent, received
}

// account is for one of a reader's consumers. Owed notes how many messages that has had, and waits until more
// are on their way which no other has asked for. It returns how many to ask for, or 0 when there will be no more.
func (l *ledger) account(reader int) (owed func(received int64) int64) {
	var had, asked int64
	return func(received int64) int64 {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.received[reader] += received - had
		l.asked[reader] -= asked
		l.room.Broadcast()
		for !l.closed && l.unasked(reader) == 0 {
			l.news.Wait()
		}
		had, asked = received, min(l.unasked(reader), pullSize)
		l.asked[reader] += asked
		return asked
	}
}

func (l *ledger) unasked(reader int) int64 {
	return l.sent[reader] - l.received[reader] - l.asked[reader]
}

// close ends all waiting. It is safe twice.
func (l *ledger) close() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.closed = true
	l.room.Broadcast()
	l.news.Broadcast()
}
