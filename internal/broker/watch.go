package broker

import (
	"context"
	"slices"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/machine"
	"github.com/fanlog/fanlog/internal/shard"
)

// QueueSummary is what can be told of a queue at a cost that does not grow with it.
type QueueSummary = shard.QueueSummary

// Summary looks at a queue.
func (s *Session) Summary(ctx context.Context, namespace, name string) (summary QueueSummary, err error) {
	q, err := s.queue(ctx, namespace, name)
	if err != nil {
		return summary, err
	}
	err = q.view(ctx, func(v shard.View, n machine.Namespace) error {
		found, err := n.Queue(name)
		if err == nil {
			summary = v.Summary(found)
		}
		return err
	})
	return summary, err
}

// PullOne leases a message without waiting, and tells its history as well. It
// returns nil if there is none to be had.
func (s *Session) PullOne(ctx context.Context, namespace, name string) (*api.QueuedMessage, error) {
	guarded := s.Namespace(namespace).queue(name)
	pulled, err := guarded.Pull(ctx, api.PullOptions{})
	if len(pulled) == 0 {
		return nil, err
	}
	return s.b.inspector.Leased(s.b.shard.Provisional(ctx), guarded.q.fullName(), &pulled[0]), nil
}

// QueueWatcher is a [shard.QueueWatcher] for one client.
type QueueWatcher struct {
	*shard.QueueWatcher
	session   *Session
	namespace string
}

// NewQueueWatcher returns one. Before it is dropped it must forget its queues.
func (s *Session) NewQueueWatcher(namespace string) *QueueWatcher {
	return &QueueWatcher{shard.NewQueueWatcher(s.b.shard, s.b.namespace(namespace).name), s, namespace}
}

// Take returns the events of the queues that the client may use.
func (w *QueueWatcher) Take(ctx context.Context) ([]shard.ReadyEvent, error) {
	events, err := w.QueueWatcher.Take(ctx)
	guard := w.session.Namespace(w.namespace)
	return slices.DeleteFunc(events, func(e shard.ReadyEvent) bool { return guard.MayConsume(ctx, e.Queue) != nil }), err
}
