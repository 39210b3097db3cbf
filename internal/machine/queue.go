package machine

import (
	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/machine/queue"
	"github.com/fanlog/fanlog/internal/rules/route"
	"github.com/fanlog/fanlog/internal/storage/record"
)

// queueState is a queue with its place in the broker.
//
// A deleted one has no namespace, and lingers while ticks give up its references.
type queueState struct {
	*queue.Queue                 // catalog, as is its Config
	name         string          // catalog
	namespace    *namespaceState // catalog
	selector     *route.Selector // catalog
	filterAge    filterAge       // catalog
	traits       Traits          // catalog
	session      *mqttSession    // catalog; nil unless it is one
	declaration  *Declaration    // catalog; nil unless an AMQP client has made it
	bindings     bindingSet      // catalog
	creator      string          // empty for an admin
	share        shareState      // zero unless it is a shared subscription
	// backfill is the history that it has yet to be given, but for the timestamps before since.
	backfill []Span
	since    record.Time

	// touched is false between entries. In a map, it would cost a lookup for each queue of each publish.
	touched bool
}

// Traits are the ways in which a queue that a protocol keeps differs from one that a user has made.
type Traits struct {
	// SyncedPulls puts each pull on disk, since the consumer holds the broker to its deliveries' numbers.
	SyncedPulls bool
	// DividesBursts deals what is pending among those who wait, since each takes all that it can.
	DividesBursts bool
	// ShedsQoS0 keeps what will be sent at QoS 0 under a bound of its own.
	ShedsQoS0 bool
	// SendsNotices makes it a CrimsonQ consumer, whose name is a channel that tells of its messages.
	SendsNotices bool
}

// RouteSpec returns the settings that route.
func RouteSpec(c *api.QueueConfig) route.Spec {
	return route.Spec{Filters: c.Filters, Syntax: c.Syntax, MatchHeaders: c.MatchHeaders, ExcludeFrom: c.ExcludeFrom, Where: c.Where}
}

func (s *namespaceState) queue(name string) (*queueState, error) {
	if q, ok := s.queues.Get(name); ok {
		return q, nil
	}
	return nil, NoQueue(name)
}

// named returns the queue with that id, unless it has been deleted.
func (m *Machine) named(id queue.ID) *queueState {
	if q := m.queues[id]; q != nil && q.namespace != nil {
		return q
	}
	return nil
}

// touch notes that a queue may have messages to offer, or a new time to wake.
func (m *Machine) touch(q *queueState) {
	if !q.touched {
		q.touched = true
		m.touched = append(m.touched, q)
	}
}

// attach gives a queue its name, its traits and its routes.
func (m *Machine) attach(q *queueState) {
	m.queues[q.ID()] = q
	m.count(len(q.Filters))
	m.state.EditCatalog(func() {
		q.traits = traitsOf(q)
		q.namespace.queues.Set(q.name, q)
		q.namespace.routes.Add(q.selector, q)
	})
	m.countSharers(q, +1)
	m.countCreated(q, +1)
	m.touch(q)
}

func (m *Machine) deleteQueue(q *queueState) {
	m.countSharers(q, -1)
	m.countCreated(q, -1)
	m.keepTotals(q)
	m.unmark(q.namespace.id(), QueueObject, q.name)
	m.unbindAll(q.namespace, q.bindings)
	m.count(len(q.Filters))
	m.state.EditCatalog(func() {
		q.namespace.queues.Delete(q.name)
		q.namespace.routes.Remove(q.selector, q)
		q.namespace, q.session = nil, nil
	})
	m.discard(q)
}

// discard has ticks empty a queue that has no namespace.
func (m *Machine) discard(q *queueState) {
	q.backfill = nil
	m.queues[q.ID()] = q
	m.saveQueue(q)
	if !q.Empty() {
		q.Discard()
	}
	m.touch(q)
	m.dropIfEmpty(q)
}

// dropIfEmpty forgets a deleted queue once it is empty.
func (m *Machine) dropIfEmpty(q *queueState) {
	if q.namespace == nil && q.Empty() {
		delete(m.queues, q.ID())
		m.queueStore.Remove(q.Queue)
		m.state.Delete(QueueKey(q.ID()))
	}
}

// amend has the next checkpoint save a queue's settings, which takes time by all
// of its filters.
func (m *Machine) amend(q *queueState) {
	if m.amended == nil {
		m.amended = map[*queueState]struct{}{}
	}
	m.amended[q] = struct{}{}
}

// reconfigure changes those of a queue's settings that do not route.
func (m *Machine) reconfigure(q *queueState, change func(*api.QueueConfig)) {
	config := q.Whole()
	change(&config)
	m.state.EditCatalog(func() { q.Configure(config) })
	m.amend(q)
}

// expireQueue deletes a queue that nobody has asked to have deleted.
func (m *Machine) expireQueue(q *queueState, cause string) {
	m.out.Expired = append(m.out.Expired, Deletion{q.namespace.name, q.name, cause, q.traits, q.Unfinished()})
	m.deleteQueue(q)
}

// NoQueue is the error for a queue that does not exist.
func NoQueue(name string) error {
	return api.ErrNotFound.Withf("queue %.256q does not exist: create it first, or check the name and the namespace", name)
}
