package server

import (
	"container/list"
	"net"
	"sync"
	"time"
)

// strangerGrace is far more than a node needs for its handshake.
const strangerGrace = time.Second

// strangers are the callers of a cluster's port that have yet to say which node they are. When
// sockets run out, they give theirs up, oldest first.
type strangers struct {
	mu    sync.Mutex
	byAge list.List // of *stranger
}

type stranger struct {
	socketConn
	all   *strangers
	place *list.Element
	since time.Time
}

func (all *strangers) add(conn net.Conn) net.Conn {
	all.mu.Lock()
	defer all.mu.Unlock()
	s := &stranger{socketConn: socketConn{conn}, all: all, since: time.Now()}
	s.place = all.byAge.PushBack(s)
	return s
}

// evictOldest reports whether any had been silent for long enough.
func (all *strangers) evictOldest() bool {
	all.mu.Lock()
	defer all.mu.Unlock()
	oldest := all.byAge.Front()
	if oldest == nil || time.Since(oldest.Value.(*stranger).since) < strangerGrace {
		return false
	}
	all.byAge.Remove(oldest).(*stranger).Conn.Close()
	return true
}

// Identified is called by the cluster, once the caller has shown that it is a node. It is safe twice.
func (s *stranger) Identified() {
	s.all.mu.Lock()
	defer s.all.mu.Unlock()
	s.all.byAge.Remove(s.place)
}

func (s *stranger) Close() error {
	s.Identified()
	return s.Conn.Close()
}
