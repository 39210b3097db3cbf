package broker

import (
	"context"
	"strings"
	"sync"

	"github.com/fanlog/fanlog/internal/machine"
)

// consumerBinding is a consumer that lasts as long as a session.
type consumerBinding struct{ namespace, queue, consumer string }

// consumerBindings knows the session of each bound consumer. The newest to ask has it, so
// that a connection which is found dead late cannot end a consumer that has
// reconnected.
type consumerBindings struct {
	mu       sync.Mutex
	sessions map[consumerBinding]*Session
}

// Bind makes a consumer leave its queue when the session is closed.
func (s *Session) Bind(namespace, queue, consumer string) error {
	if err := s.Namespace(namespace).MayUseQueue(context.Background(), queue); err != nil {
		return err
	}
	bindings := &s.b.bindings
	bindings.mu.Lock()
	defer bindings.mu.Unlock()
	binding := consumerBinding{s.b.namespace(namespace).name, queue, consumer}
	switch old := bindings.sessions[binding]; {
	case old == s:
		return nil
	case old != nil:
		delete(old.bound, binding)
	case bindings.sessions == nil:
		bindings.sessions = map[consumerBinding]*Session{}
	}
	if s.bound == nil {
		s.bound = map[consumerBinding]struct{}{}
	}
	binding = consumerBinding{strings.Clone(binding.namespace), strings.Clone(queue), strings.Clone(consumer)}
	bindings.sessions[binding], s.bound[binding] = s, struct{}{}
	return nil
}

// Unbind undoes Bind.
func (s *Session) Unbind(namespace, queue, consumer string) {
	bindings := &s.b.bindings
	bindings.mu.Lock()
	defer bindings.mu.Unlock()
	if binding := (consumerBinding{s.b.namespace(namespace).name, queue, consumer}); bindings.sessions[binding] == s {
		delete(bindings.sessions, binding)
		delete(s.bound, binding)
	}
}

// Close ends the session. Its bound consumers leave, unless it is the server that
// is going away: then their leases wait for them through the restart.
func (s *Session) Close(leave bool) {
	bindings := &s.b.bindings
	bindings.mu.Lock()
	defer bindings.mu.Unlock()
	for binding := range s.bound {
		delete(bindings.sessions, binding)
		// A queue that has gone has nothing to take back.
		q := queueHandle{s.b.namespace(binding.namespace), binding.queue}
		if id, err := q.id(s.b.shard.Provisional(context.Background())); leave && err == nil {
			s.b.shard.Propose(&machine.LeaveOp{Queue: id, Consumer: binding.consumer})
		}
	}
	s.bound = nil
}
