package resp

import (
	"runtime"
	"sync"
)

// maxMembers leaves further connections to another loop, and so to another processor.
const maxMembers = 128

// eventLoops are those of a server.
type eventLoops struct {
	mu      sync.Mutex
	running []*eventLoop
}

func (ls *eventLoops) serves(namespace string) bool {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	return ls.withRoom(namespace) != nil
}

func (ls *eventLoops) withRoom(namespace string) *eventLoop {
	for _, l := range ls.running {
		if l.namespace == namespace && l.size < maxMembers {
			return l
		}
	}
	return nil
}

// join reports whether a loop has taken the member, and will release it.
func (ls *eventLoops) join(s *Server, namespace string, m *member) bool {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	l := ls.withRoom(namespace)
	if l == nil {
		if len(ls.running) >= 2*runtime.GOMAXPROCS(0) { // each holds a thread, and waits half of the time
			return false
		}
		l = &eventLoop{server: s, namespace: namespace, merger: s.broker.NewMerger(namespace)}
		ls.running = append(ls.running, l)
		go l.run()
	}
	l.joining, l.size = append(l.joining, m), l.size+1
	return true
}
