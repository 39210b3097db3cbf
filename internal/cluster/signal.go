package cluster

import "sync"

// signal wakes any number of goroutines. Its zero value is ready.
type signal struct {
	mu   sync.Mutex
	next chan struct{} // nil while nobody waits
}

// await returns a channel that the next raise closes. Get it before looking at what the signal is about.
func (s *signal) await() <-chan struct{} {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.next == nil {
		s.next = make(chan struct{})
	}
	return s.next
}

func (s *signal) raise() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.next != nil {
		close(s.next)
		s.next = nil
	}
}

// nudge leaves a token in a channel that holds one, unless one is there.
func nudge(wake chan<- struct{}) {
	select {
	case wake <- struct{}{}:
	default:
	}
}
