package shard

import (
	"context"
	"time"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/machine"
	"github.com/fanlog/fanlog/internal/machine/queue"
	"github.com/fanlog/fanlog/internal/storage/record"
)

// QueueWatcher watches queues for a consumer that pulls only when it is told to. It
// has one event for each further pull that would succeed: when a message
// arrives, falls due or is retried, when a slot under max_active frees, and when the rate has room again. So
// one pull for each event leaves nothing behind, and none is made in vain.
//
// It watches by name, so a queue need not exist yet. It takes no messages, and
// holds a count rather than a list. It is safe for concurrent use.
type QueueWatcher struct {
	s         *Shard
	namespace string
	ready     chan struct{}
	// Under the shard's lock:
	watches map[string]*queueWatch
	due     map[*queueWatch]struct{} // those that owe events
}

// NewQueueWatcher returns one. Before it is dropped it must forget its queues.
func NewQueueWatcher(s *Shard, namespace string) *QueueWatcher {
	return &QueueWatcher{s, namespace, make(chan struct{}, 1), map[string]*queueWatch{}, map[*queueWatch]struct{}{}}
}

// Watch adds a queue. What is available in it already is not announced.
func (w *QueueWatcher) Watch(name string) {
	w.s.locked(func(v View) {
		if w.watches[name] != nil {
			return
		}
		watch, key := &queueWatch{watcher: w, name: name}, machine.QueueName{Namespace: w.namespace, Name: name}
		if q, err := v.Namespace(w.namespace).Queue(name); err == nil {
			watch.queue, watch.supply = q.ID(), v.Of(q).Supply(v.Now)
		}
		if w.s.queueWatchers == nil {
			w.s.queueWatchers = queueWatchers{}
		}
		if w.s.queueWatchers[key] == nil {
			w.s.queueWatchers[key] = map[*queueWatch]struct{}{}
		}
		w.watches[name], w.s.queueWatchers[key][watch] = watch, struct{}{}
	})
}

// Forget undoes Watch.
func (w *QueueWatcher) Forget(name string) {
	w.s.locked(func(View) {
		watch, key := w.watches[name], machine.QueueName{Namespace: w.namespace, Name: name}
		delete(w.watches, name)
		delete(w.due, watch)
		delete(w.s.queueWatchers[key], watch)
		if len(w.s.queueWatchers[key]) == 0 {
			delete(w.s.queueWatchers, key)
		}
	})
}

// Take returns the events without blocking. If some are left, Ready yields again.
func (w *QueueWatcher) Take(ctx context.Context) (events []ReadyEvent, err error) {
	err = w.s.Read(w.s.Provisional(ctx), func(v View) error {
		for watch := range w.due {
			if q, err := v.Namespace(w.namespace).Queue(watch.name); err == nil {
				events = append(events, ReadyEvent{watch.name, v.Summary(q), watch.announce(v.Of(q), v.Incarnation())})
			} else {
				watch.owed = 0
			}
			if watch.owed == 0 {
				delete(w.due, watch)
			} else {
				nudge(w.ready)
			}
		}
		return nil
	})
	return events, err
}

// maxReadyEvents bounds the events of one queue that are taken in one call.
const maxReadyEvents = 1024

// queueWatch is a watcher's view of one queue.
type queueWatch struct {
	watcher *QueueWatcher
	name    string
	queue   queue.ID
	supply  int64        // as it was seen last
	owed    int64        // events not yet taken
	cursor  queue.Cursor // behind the message that was announced last
}

// queueWatchers holds all watches, by what they watch.
type queueWatchers map[machine.QueueName]map[*queueWatch]struct{}

// ReadyEvent names messages that have become available in a queue.
type ReadyEvent struct {
	Queue string
	QueueSummary
	IDs []api.ID
}

// Ready yields when there may be events to take.
func (w *QueueWatcher) Ready() <-chan struct{} { return w.ready }

// observe counts what has become available in a queue. If its rate holds more back, it returns when to look again.
func (all queueWatchers) observe(q machine.QueueView, clock *clock) (again record.Time) {
	if len(all) == 0 || q.Deleted() {
		return 0
	}
	for watch := range all[q.FullName()] {
		now := clock.now()
		if q.Available() > 0 && q.Allowed(now) == 0 {
			again = q.NextAllowed()
		}
		if watch.queue != q.ID() {
			watch.queue, watch.supply, watch.owed = q.ID(), 0, 0
		}
		watch.owed = min(watch.owed+max(q.Supply(now)-watch.supply, 0), q.Available())
		watch.supply = q.Supply(now)
		if watch.owed > 0 {
			watch.watcher.due[watch] = struct{}{}
			nudge(watch.watcher.ready)
		}
	}
	return again
}

// announce names the messages that are owed. If that is all that are available
// they are the first in line. Otherwise it goes on from the last one named, so
// as not to walk through a backlog that has been announced already.
func (watch *queueWatch) announce(q machine.QueueView, incarnation record.Incarnation) []api.ID {
	if watch.owed >= q.Available() {
		watch.owed, watch.cursor = q.Available(), queue.Cursor{}
	}
	wanted := int(min(watch.owed, maxReadyEvents))
	watch.owed -= int64(wanted)
	ids := make([]api.ID, 0, wanted)
	for wrapped := false; len(ids) < wanted; {
		e, ok := q.Next(&watch.cursor, queue.States(api.StatePending), int32(wanted-len(ids)))
		if !ok && wrapped {
			break
		} else if !ok {
			watch.cursor, wrapped = queue.Cursor{}, true
		}
		for i := range e.Count {
			ref := e.Ref(int(i))
			ids = append(ids, record.NewID(incarnation, ref.Source, ref.Offset))
		}
	}
	return ids
}

// QueueSummary is what can be told of a queue at a cost that does not grow with it.
type QueueSummary struct {
	Traits    machine.Traits
	MaxActive int
	Counts    api.Counts
	// LastUsed is the time of the last pull or settle, or else of the last
	// change of settings or start of the broker.
	LastUsed time.Time
}

// Summary returns that of a queue.
func (v View) Summary(q machine.Queue) QueueSummary {
	return QueueSummary{q.Traits(), q.Settings().MaxActive, v.Of(q).Counts(), v.LastUsed(q).Time()}
}
