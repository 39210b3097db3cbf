package clustertest

import (
	"errors"
	"fmt"
	"sync"
)

// ledger holds a receiver to getting each acknowledged value at least once.
type ledger struct {
	mu           sync.Mutex
	acknowledged []string
	received     map[string]bool
}

func newLedger(acknowledged ...string) *ledger {
	return &ledger{acknowledged: acknowledged, received: map[string]bool{}}
}

func (l *ledger) acknowledge(value string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.acknowledged = append(l.acknowledged, value)
}

func (l *ledger) receive(value string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.received[value] = true
}

func (l *ledger) check() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.acknowledged) == 0 {
		return errors.New("nothing was acknowledged")
	}
	for _, value := range l.acknowledged {
		if !l.received[value] {
			return fmt.Errorf("%q, one of %d that were acknowledged, has not come", value, len(l.acknowledged))
		}
	}
	return nil
}
