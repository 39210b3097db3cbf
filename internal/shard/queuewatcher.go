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
// arrives, falls due or is retried, and when a slot under max_active frees. So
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
func (s *Shard) NewQueueWatcher(namespace string) *QueueWatcher {
	return &QueueWatcher{s, namespace, make(chan struct{}, 1), map[string]*queueWatch{}, map[*queueWatch]struct{}{}}
}

// Watch adds a queue. What is available in it already is not announced.
func (l *QueueWatcher) Watch(name string) {
	l.s.locked(func(v View) {
		if l.watches[name] != nil {
			return
		}
		p, key := &queueWatch{watcher: l, name: name}, machine.QueueName{Namespace: l.namespace, Name: name}
		if q, err := v.Namespace(l.namespace).Queue(name); err == nil {
			p.queue, p.supply = q.ID(), v.Of(q).Supply()
		}
		if l.s.queueWatchers == nil {
			l.s.queueWatchers = queueWatchers{}
		}
		if l.s.queueWatchers[key] == nil {
			l.s.queueWatchers[key] = map[*queueWatch]struct{}{}
		}
		l.watches[name], l.s.queueWatchers[key][p] = p, struct{}{}
	})
}

// Forget undoes Watch.
func (l *QueueWatcher) Forget(name string) {
	l.s.locked(func(View) {
		p, key := l.watches[name], machine.QueueName{Namespace: l.namespace, Name: name}
		delete(l.watches, name)
		delete(l.due, p)
		delete(l.s.queueWatchers[key], p)
		if len(l.s.queueWatchers[key]) == 0 {
			delete(l.s.queueWatchers, key)
		}
	})
}

// Take returns the events without blocking. If some are left, Ready yields again.
func (l *QueueWatcher) Take(ctx context.Context) (events []ReadyEvent, err error) {
	err = l.s.Read(l.s.Provisional(ctx), func(v View) error {
		for p := range l.due {
			if q, err := v.Namespace(l.namespace).Queue(p.name); err == nil {
				events = append(events, ReadyEvent{p.name, v.Summary(q), p.announce(v.Of(q), v.Incarnation())})
			} else {
				p.owed = 0
			}
			if p.owed == 0 {
				delete(l.due, p)
			} else {
				nudge(l.ready)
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

// queueWatchers holds all watchers' queueWatchers, by what they watch.
type queueWatchers map[machine.QueueName]map[*queueWatch]struct{}

// ReadyEvent names messages that have become available in a queue.
type ReadyEvent struct {
	Queue string
	QueueSummary
	IDs []api.ID
}

// Ready yields when there may be events to take.
func (l *QueueWatcher) Ready() <-chan struct{} { return l.ready }

// observe counts what an entry has made available in a queue.
func (all queueWatchers) observe(q machine.QueueView) {
	if len(all) == 0 || q.Deleted() {
		return
	}
	for p := range all[q.FullName()] {
		if p.queue != q.ID() {
			p.queue, p.supply, p.owed = q.ID(), 0, 0
		}
		p.owed = min(p.owed+max(q.Supply()-p.supply, 0), q.Available())
		p.supply = q.Supply()
		if p.owed > 0 {
			p.watcher.due[p] = struct{}{}
			nudge(p.watcher.ready)
		}
	}
}

// announce names the messages that are owed. If that is all that are available
// they are the first in line. Otherwise it goes on from the last one named, so
// as not to walk through a backlog that has been announced already.
func (p *queueWatch) announce(q machine.QueueView, incarnation record.Incarnation) []api.ID {
	if p.owed >= q.Available() {
		p.owed, p.cursor = q.Available(), queue.Cursor{}
	}
	wanted := int(min(p.owed, maxReadyEvents))
	p.owed -= int64(wanted)
	ids := make([]api.ID, 0, wanted)
	for wrapped := false; len(ids) < wanted; {
		e, ok := q.Next(&p.cursor, queue.States(api.StatePending), int32(wanted-len(ids)))
		if !ok && wrapped {
			break
		} else if !ok {
			p.cursor, wrapped = queue.Cursor{}, true
		}
		for i := range e.Count {
			ids = append(ids, record.NewID(incarnation, e.Source, e.Offset+record.Offset(i)))
		}
	}
	return ids
}

// QueueSummary is what can be told of a queue at a cost that does not grow with it.
type QueueSummary struct {
	Syntax                 api.Syntax
	MaxAttempts, MaxActive int
	Counts                 api.Counts
	// LastUsed is the time of the last pull or settle, or else of the last
	// change of settings or start of the broker.
	LastUsed time.Time
}

// Summary returns that of a queue.
func (v View) Summary(q machine.Queue) QueueSummary {
	c := q.Settings()
	return QueueSummary{c.Syntax, c.MaxAttempts, c.MaxActive, v.Of(q).Counts(), v.LastUsed(q).Time()}
}
