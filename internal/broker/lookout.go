package broker

import (
	"context"
	"slices"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/queue"
	"github.com/fanlog/fanlog/internal/record"
)

// maxSightings bounds the sightings of one queue that are taken in one call.
const maxSightings = 1024

// Lookout watches queues for a consumer that pulls only when it is told to. It
// has one sighting for each further pull that would succeed: when a message
// arrives, falls due or is retried, and when a slot under max_active frees. So
// one pull for each sighting leaves nothing behind, and none is made in vain.
//
// It watches by name, so a queue need not exist yet. It takes no messages, and
// holds a count rather than a list. It is safe for concurrent use.
type Lookout struct {
	namespace
	session *Session
	ready   chan struct{}
	// Under the machine's lock:
	posts map[string]*post
	due   map[*post]struct{} // those that owe sightings
}

// post is a lookout's view of one queue.
type post struct {
	lookout *Lookout
	name    string
	queue   queue.ID
	supply  int64        // as it was seen last
	owed    int64        // sightings not yet taken
	cursor  queue.Cursor // behind the message that was sighted last
}

// posts holds all lookouts' posts, by what they watch.
type posts map[queueName]map[*post]struct{}

type queueName struct{ space, name string }

// Sighting names messages that have become available in a queue.
type Sighting struct {
	Queue string
	Glance
	IDs []api.ID
}

// NewLookout returns a lookout. Before it is dropped it must forget its queues.
func (s *Session) NewLookout(namespace string) *Lookout {
	return &Lookout{s.b.namespace(namespace), s, make(chan struct{}, 1), map[string]*post{}, map[*post]struct{}{}}
}

// Watch adds a queue. What is available in it already is not sighted.
func (l *Lookout) Watch(name string) {
	l.b.mu.Lock()
	defer l.b.mu.Unlock()
	if l.posts[name] != nil {
		return
	}
	p, key := &post{lookout: l, name: name}, queueName{l.name, name}
	if box, ok := l.b.space(l.name).queues.Get(name); ok {
		p.queue, p.supply = box.ID(), box.Supply()
	}
	if l.b.posts == nil {
		l.b.posts = posts{}
	}
	if l.b.posts[key] == nil {
		l.b.posts[key] = map[*post]struct{}{}
	}
	l.posts[name], l.b.posts[key][p] = p, struct{}{}
}

// Forget undoes Watch.
func (l *Lookout) Forget(name string) {
	l.b.mu.Lock()
	defer l.b.mu.Unlock()
	p, key := l.posts[name], queueName{l.name, name}
	delete(l.posts, name)
	delete(l.due, p)
	if delete(l.b.posts[key], p); len(l.b.posts[key]) == 0 {
		delete(l.b.posts, key)
	}
}

// Ready yields when there may be sightings to take.
func (l *Lookout) Ready() <-chan struct{} { return l.ready }

// Take returns the sightings in queues that the client may use, without blocking.
// If some are left, Ready yields again.
func (l *Lookout) Take(ctx context.Context) (sightings []Sighting, err error) {
	err = l.view(l.b.Provisional(ctx), func(s *space) error {
		for p := range l.due {
			if box, ok := s.queues.Get(p.name); ok {
				sightings = append(sightings, Sighting{p.name, box.glance(), p.sight(box, l.b.incarnation)})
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
	guard := l.session.Namespace(l.name)
	return slices.DeleteFunc(sightings, func(s Sighting) bool { return guard.MayUseQueue(ctx, s.Queue) != nil }), err
}

// observe counts what an entry has made available in a queue.
func (all posts) observe(box *mailbox) {
	if len(all) == 0 || box.space == nil {
		return
	}
	for p := range all[queueName{box.space.name, box.name}] {
		if p.queue != box.ID() {
			p.queue, p.supply, p.owed = box.ID(), 0, 0
		}
		p.owed = min(p.owed+max(box.Supply()-p.supply, 0), box.Available())
		if p.supply = box.Supply(); p.owed > 0 {
			p.lookout.due[p] = struct{}{}
			nudge(p.lookout.ready)
		}
	}
}

// sight names the messages that are owed. If that is all that are available
// they are the first in line. Otherwise it goes on from the last one named, so
// as not to walk through a backlog that has been announced already.
func (p *post) sight(box *mailbox, incarnation record.Incarnation) []api.ID {
	if p.owed >= box.Available() {
		p.owed, p.cursor = box.Available(), queue.Cursor{}
	}
	wanted := int(min(p.owed, maxSightings))
	p.owed -= int64(wanted)
	ids := make([]api.ID, 0, wanted)
	for wrapped := false; len(ids) < wanted; {
		e, ok := box.Next(&p.cursor, queue.States(api.StatePending), int32(wanted-len(ids)))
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
