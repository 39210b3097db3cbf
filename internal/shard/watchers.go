package shard

import (
	"sync"
	"sync/atomic"

	"github.com/fanlog/fanlog/internal/machine"
	"github.com/fanlog/fanlog/internal/storage/record"
)

// watchers are those who wait for a change. Its zero value has none.
type watchers map[chan<- struct{}]struct{}

func (w watchers) notify() {
	for wake := range w {
		nudge(wake)
	}
}

// topicWatchers are the readers that wait for a topic's next message. It is safe for concurrent use.
type topicWatchers struct {
	mu    sync.Mutex
	byLog map[record.LogID]watchers
	// turns has an *atomic.Uint64 for each log that has placed a message by round robin.
	turns sync.Map
}

// WatchTopic has wake, which holds one token, nudged until stop whenever the topic gains a
// message, is deleted, or loses its log.
func (s *Shard) WatchTopic(t machine.Topic, wake chan<- struct{}) (stop func()) {
	all, id := &s.topics, t.ID()
	all.mu.Lock()
	defer all.mu.Unlock()
	if all.byLog == nil {
		all.byLog = map[record.LogID]watchers{}
	}
	if all.byLog[id] == nil {
		all.byLog[id] = watchers{}
	}
	all.byLog[id][wake] = struct{}{}
	return func() {
		all.mu.Lock()
		defer all.mu.Unlock()
		delete(all.byLog[id], wake)
		if len(all.byLog[id]) == 0 {
			delete(all.byLog, id)
		}
	}
}

// Turns returns the counter of a topic's round robin. Only a lookup may call it.
func (s *Shard) Turns(t machine.Topic) *atomic.Uint64 {
	turns, known := s.topics.turns.Load(t.ID())
	if !known {
		turns, _ = s.topics.turns.LoadOrStore(t.ID(), new(atomic.Uint64))
	}
	return turns.(*atomic.Uint64)
}

func (all *topicWatchers) note(e *machine.Effects) {
	for _, t := range e.Dropped {
		all.turns.Delete(t.ID())
	}
	all.mu.Lock()
	defer all.mu.Unlock()
	for _, changed := range [...][]machine.Topic{e.Appended, e.Reshaped, e.Dropped} {
		for _, t := range changed {
			all.byLog[t.ID()].notify()
		}
	}
}
