package machine

import (
	"cmp"
	"maps"
	"slices"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/machine/queue"
	"github.com/fanlog/fanlog/internal/machine/table"
	"github.com/fanlog/fanlog/internal/machine/table/accounts"
	"github.com/fanlog/fanlog/internal/machine/table/schemas"
	"github.com/fanlog/fanlog/internal/rules/route"
	"github.com/fanlog/fanlog/internal/storage/format"
	"github.com/fanlog/fanlog/internal/storage/record"
)

// Catalog reads names, routes, settings and accounts. It and all that it returns may be used
// only while the catalog's lock is held, or no entry is being applied. A [Queue] or a [Topic]
// can be kept for a later such time, and compared.
type Catalog struct{ m *Machine }

// Format returns the active format.
func (c Catalog) Format() format.Version { return c.m.format }

// Accounts returns the users and roles.
func (c Catalog) Accounts() *accounts.Table { return &c.m.accounts }

// Namespaces names them all, in order.
func (c Catalog) Namespaces() []string { return slices.Sorted(maps.Keys(c.m.namespaces)) }

// Namespace returns the one of that name, or else an empty one.
func (c Catalog) Namespace(name string) Namespace { return Namespace{c.m.namespace(name)} }

// Topics yields the created topics of all namespaces, in no fixed order.
func (c Catalog) Topics(yield func(Topic) bool) {
	for _, t := range c.m.topics {
		if t.namespace != nil && t.name != "" && !yield(Topic{t}) {
			return
		}
	}
}

// Log returns the topic that has a log. It may be hidden, or deleted.
func (c Catalog) Log(id record.LogID) (Topic, bool) {
	t, ok := c.m.topics[id]
	return Topic{t}, ok
}

// Namespace is part of the [Catalog].
type Namespace struct{ state *namespaceState }

// ID is zero if the namespace does not exist. It is also that of its hidden log.
func (n Namespace) ID() NamespaceID { return n.state.id() }

// Schemas returns its registry.
func (n Namespace) Schemas() *schemas.Registry { return &n.state.schemas }

// Queue returns the one of that name.
func (n Namespace) Queue(name string) (Queue, error) {
	q, err := n.state.queue(name)
	return Queue{q}, err
}

// Queues returns those on a page.
func (n Namespace) Queues(page api.Page) ([]Queue, error) {
	return table.Page(&n.state.queues, page, func(q *queueState) Queue { return Queue{q} })
}

// QueuesWithFilter names those that have a filter, by how long they have had it.
func (n Namespace) QueuesWithFilter(filter string) (names []string) {
	holders := slices.SortedFunc(slices.Values(n.state.routes.Holders(filter)), func(a, b *queueState) int {
		return cmp.Compare(a.filterAge.of(filter), b.filterAge.of(filter))
	})
	for _, q := range holders {
		names = append(names, q.name)
	}
	return names
}

// Attracts reports whether any queue's filters and conditions may match one of the messages.
func (n Namespace) Attracts(messages []api.Message) bool {
	var buffer [8]*queueState
	var matches []*queueState
	last := ""
	for i := 0; i < len(messages) && n.state.routes.Len() > 0; i++ {
		m := &messages[i]
		if m.Topic != last {
			matches, last = n.state.routes.Match(m.Topic, buffer[:0]), m.Topic
		}
		if mayAdmit(matches, m) {
			return true
		}
	}
	return false
}

// Topic returns the created topic of that name.
func (n Namespace) Topic(name string) (Topic, error) {
	t, err := n.state.topic(name)
	return Topic{t}, err
}

// Topics names the created ones on a page.
func (n Namespace) Topics(page api.Page) ([]string, error) {
	return table.Page(&n.state.topics, page, func(t *topicState) string { return t.name })
}

// Partitioned returns a created topic, if it has that partition.
func (n Namespace) Partitioned(name string, partition int) (Topic, error) {
	t, err := n.Topic(name)
	if err != nil {
		return t, err
	}
	return t, t.CheckPartition(partition, api.ErrNotFound)
}

// Storing returns the created topic that stores the messages of a topic, if one does.
func (n Namespace) Storing(topic string) (Topic, bool) {
	t := n.state.storing(topic)
	return Topic{t}, t != nil
}

// KeyLevel returns that of the created topic which stores the messages of a topic, or zero.
func (n Namespace) KeyLevel(topic string) int {
	if t := n.state.storing(topic); t != nil {
		return t.config.KeyLevel
	}
	return 0
}

// Queue is part of the [Catalog]. It stays the same for as long as the queue has its name.
type Queue struct{ state *queueState }

// ID changes when an endpoint's backlog is discarded.
func (q Queue) ID() queue.ID { return q.state.ID() }

// Name never changes.
func (q Queue) Name() string { return q.state.name }

// Deleted reports whether the queue has lost its name. It may still be giving up messages.
func (q Queue) Deleted() bool { return q.state.namespace == nil }

// FullName is that of a queue which has not been deleted.
func (q Queue) FullName() QueueName { return QueueName{q.state.namespace.name, q.state.name} }

// Settings returns those that do not route. They are never written over.
func (q Queue) Settings() *api.QueueConfig { return q.state.Config }

// Config returns all of them. Its lists are never written over.
func (q Queue) Config() api.QueueConfig { return q.state.Whole() }

// Selector returns the compiled filters and conditions.
func (q Queue) Selector() *route.Selector { return q.state.selector }

// Traits returns those that it has now.
func (q Queue) Traits() Traits { return q.state.traits }

// Topic is part of the [Catalog]. Its id and names never change, and need no lock.
type Topic struct{ state *topicState }

// ID is that of its log.
func (t Topic) ID() record.LogID { return t.state.id }

// Name is empty for a hidden log.
func (t Topic) Name() string { return t.state.name }

// Namespace names the one that a created topic is in, or was in when it was deleted.
func (t Topic) Namespace() string { return t.state.in }

// In reports whether the log belongs to a namespace now.
func (t Topic) In(n Namespace) bool { return t.state.namespace == n.state }

// Deleted reports whether the topic has lost its name. Queues may still be giving up its messages.
func (t Topic) Deleted() bool { return t.state.namespace == nil }

// Config returns its settings.
func (t Topic) Config() api.TopicConfig { return t.state.config }

// CountStored returns how many messages a partition has ever had from one offset up to another. It needs no lock.
func (t Topic) CountStored(source record.Source, from, to record.Offset) int64 {
	return t.state.countStored(source, from, to)
}

// Source names one of its partitions.
func (t Topic) Source(partition int) record.Source { return t.state.source(partition) }

// CheckPartition refuses a partition that the topic lacks, with that code.
func (t Topic) CheckPartition(partition int, code *api.Error) error {
	if count := t.state.config.Partitions; partition < 0 || partition >= count {
		return code.Withf("topic %q has no partition %d: it has 0 to %d", t.Name(), partition, count-1)
	}
	return nil
}
