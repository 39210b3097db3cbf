package broker

import (
	"context"
	"strings"
	"sync"
)

// tie is a consumer that lasts as long as a session.
type tie struct{ namespace, queue, consumer string }

// ties knows the session of each tied consumer. The newest to ask has it, so
// that a connection which is found dead late cannot end a consumer that has
// reconnected.
type ties struct {
	mu       sync.Mutex
	sessions map[tie]*Session
}

// Tie makes a consumer leave its queue when the session is closed.
func (s *Session) Tie(namespace, queue, consumer string) error {
	if err := s.Namespace(namespace).MayUseQueue(context.Background(), queue); err != nil {
		return err
	}
	ties := &s.b.ties
	ties.mu.Lock()
	defer ties.mu.Unlock()
	t := tie{s.b.namespace(namespace).name, queue, consumer}
	switch old := ties.sessions[t]; {
	case old == s:
		return nil
	case old != nil:
		delete(old.tied, t)
	case ties.sessions == nil:
		ties.sessions = map[tie]*Session{}
	}
	if s.tied == nil {
		s.tied = map[tie]struct{}{}
	}
	t = tie{strings.Clone(t.namespace), strings.Clone(queue), strings.Clone(consumer)}
	ties.sessions[t], s.tied[t] = s, struct{}{}
	return nil
}

// Untie undoes Tie.
func (s *Session) Untie(namespace, queue, consumer string) {
	ties := &s.b.ties
	ties.mu.Lock()
	defer ties.mu.Unlock()
	if t := (tie{s.b.namespace(namespace).name, queue, consumer}); ties.sessions[t] == s {
		delete(ties.sessions, t)
		delete(s.tied, t)
	}
}

// Close ends the session. Its tied consumers leave, unless it is the server that
// is going away: then their leases wait for them through the restart.
func (s *Session) Close(leave bool) {
	ties := &s.b.ties
	ties.mu.Lock()
	defer ties.mu.Unlock()
	for t := range s.tied {
		delete(ties.sessions, t)
		// A queue that has gone has nothing to take back.
		q := queueHandle{s.b.namespace(t.namespace), t.queue}
		if id, err := q.id(s.b.Provisional(context.Background())); leave && err == nil {
			s.b.proposals.add(newCall(&leaveOp{id, t.consumer}))
		}
	}
	s.tied = nil
}
