package machine

import (
	"github.com/tidwall/btree"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/base/plural"
	"github.com/fanlog/fanlog/internal/machine/table"
	"github.com/fanlog/fanlog/internal/machine/table/accounts"
	"github.com/fanlog/fanlog/internal/machine/table/placement"
	"github.com/fanlog/fanlog/internal/machine/table/schemas"
	"github.com/fanlog/fanlog/internal/rules/route"
	"github.com/fanlog/fanlog/internal/storage/codec"
	"github.com/fanlog/fanlog/internal/storage/format"
	"github.com/fanlog/fanlog/internal/storage/record"
	"github.com/fanlog/fanlog/internal/storage/state"
)

// id is zero for a namespace that does not exist.
func (s *namespaceState) id() NamespaceID {
	if s.hidden == nil {
		return 0
	}
	return s.hidden.id
}

func (s *namespaceState) code(c *codec.Coder) {
	codec.String(c, &s.name)
	codec.Since(c, format.V2, func(c *codec.Coder) {
		t := &s.deleted
		for _, count := range []*int64{&t.TotalReceived, &t.TotalCompleted, &t.Expired, &t.Dropped, &t.Purged, &t.DeadLettered, &t.Moved} {
			codec.Int(c, count)
		}
		accounts.CodeQuotas(c, &s.quotas)
	})
}

// namespaceState is a namespace's state. All but its groups, schedules, totals and quotas belong to the catalog.
type namespaceState struct {
	name string
	// hidden stores the messages of topics that have not been created. Its log's
	// id is also the namespace's.
	hidden *topicState

	queues    btree.Map[string, *queueState]
	routes    route.Index[*queueState]
	topics    btree.Map[string, *topicState]
	groups    btree.Map[string, *groupState]
	schemas   schemas.Registry
	schedules scheduleIndex
	// ownExchanges is nil while it has only the built-in ones, with no bindings.
	ownExchanges *exchangeTable

	deleted api.Counts // those that never fall, of the queues that have been deleted
	quotas  api.Quotas
}

// nowhere stands for each namespace that does not exist. It is never written.
var nowhere namespaceState

// NamespaceID is never used twice.
type NamespaceID = record.LogID

// NamespaceRef is a namespace's name, with the limit that applies if it is new.
type NamespaceRef struct {
	Name  string
	Limit int
}

func (r *NamespaceRef) code(c *codec.Coder) {
	codec.String(c, &r.Name)
	codec.Int(c, &r.Limit)
}

// namespace returns the namespace of that name, or else an empty one.
func (m *Machine) namespace(name string) *namespaceState {
	if s := m.namespaces[name]; s != nil {
		return s
	}
	return &nowhere
}

// ensureNamespace returns a namespace, and creates it if need be.
func (m *Machine) ensureNamespace(ref NamespaceRef) (*namespaceState, error) {
	if s := m.namespaces[ref.Name]; s != nil {
		return s, nil
	}
	if id := m.placement.Load().Locate(ref.Name); id != placement.Root {
		return nil, ErrElsewhere(ref.Name, id)
	}
	if err := m.mayAddNamespace(ref); err != nil {
		return nil, err
	}
	s := &namespaceState{name: ref.Name}
	m.lastLog++
	s.hidden = &topicState{id: m.lastLog, namespace: s}
	m.openTopic(s.hidden, api.TopicConfig{Partitions: 1})
	m.saveNamespace(s)
	m.state.EditCatalog(func() { m.namespaces[s.name] = s })
	return s, nil
}

// ErrElsewhere refuses a caller that came to a shard before its namespace was created in another.
func ErrElsewhere(namespace string, id placement.ShardID) error {
	return api.ErrUnavailable.Withf("namespace %.200q is now kept by shard %d: connect again, or get the handle again", namespace, id)
}

// mayAddNamespace counts those of all shards, but not the broker's own.
func (m *Machine) mayAddNamespace(ref NamespaceRef) error {
	count := len(m.namespaces) + len(m.placement.Load().Namespaces())
	if m.namespaces[api.SystemNamespace] != nil {
		count--
	}
	if count >= ref.Limit && ref.Name != api.SystemNamespace {
		return api.ErrTooLarge.Withf("namespace %q would pass the limit of %s: delete one, or raise the limit", ref.Name, plural.Count(ref.Limit, "namespace"))
	}
	return nil
}

func (m *Machine) saveNamespace(s *namespaceState) { m.state.Save(NamespaceKey(s.id()), s.code) }

// NamespaceRecord returns the fields of the record of a namespace, of which only the name is set or kept.
func NamespaceRecord(name *string) func(*codec.Coder) {
	return func(c *codec.Coder) {
		s := namespaceState{name: *name}
		s.code(c)
		*name = s.name
	}
}

func (m *Machine) schemasOf(s *namespaceState) schemas.Editor {
	return schemas.Editor{Registry: &s.schemas, Store: m.state, Namespace: s.id()}
}

// NamespaceKey is that of its record.
func NamespaceKey(id NamespaceID) state.Key { return state.Namespaces.Key().Uint64(uint64(id)) }

func (m *Machine) loadNamespaces() map[NamespaceID]*namespaceState {
	byID := map[NamespaceID]*namespaceState{}
	for key, value := range m.state.Scan(state.Namespaces.Key(), state.Namespaces.Key()) {
		s := &namespaceState{}
		m.state.Decode(key, value, s.code)
		m.namespaces[s.name], byID[NamespaceID(table.KeyNumber(key))] = s, s
		m.listQuotas(s.name, s.quotas)
	}
	return byID
}

// DeleteNamespaceOp deletes a namespace with all that it has. A large one is emptied in steps.
type DeleteNamespaceOp struct{ Name string }

func (op *DeleteNamespaceOp) code(c *codec.Coder) { codec.String(c, &op.Name) }

func (op *DeleteNamespaceOp) apply(m *Machine) error {
	s := m.namespaces[op.Name]
	if s == nil {
		return api.ErrNotFound.Withf("namespace %q does not exist: check the name", op.Name)
	}
	if m.format >= format.V2 && (m.emptySome(s) || m.unmarkSubjects(s)) {
		m.result.More = true
		return nil
	}
	for _, g := range s.groups.Values() {
		m.deleteGroup(g)
	}
	for _, name := range s.schedules.wakeAt.Keys() {
		m.deleteSchedule(s, name)
	}
	m.schemasOf(s).Drop()
	m.deleteExchanges(s)
	m.retained.DeleteAll(s.id(), m.now)
	for _, q := range s.queues.Values() {
		m.deleteQueue(q)
	}
	for _, t := range append(s.topics.Values(), s.hidden) {
		m.deleteTopic(t)
	}
	m.dropUnusedLogs()
	m.state.Delete(NamespaceKey(s.id()))
	m.unmark(s.id(), NamespaceObject, "")
	m.listQuotas(s.name, api.Quotas{})
	m.state.EditCatalog(func() { delete(m.namespaces, s.name) })
	return nil
}

// emptySome deletes a step's worth of a namespace's groups, schedules, exchanges, queues, topics and schemas, in that order.
// If they are no more than that, it leaves them and reports false.
func (m *Machine) emptySome(s *namespaceState) bool {
	const each = 4 // beside its filters or partitions
	var deletions []func()
	left := StepCost
	note := func(parts int, deletion func()) bool {
		if left > 0 {
			deletions, left = append(deletions, deletion), left-each-parts
		}
		return left > 0
	}
	s.groups.Scan(func(_ string, g *groupState) bool { return note(len(g.partitions), func() { m.deleteGroup(g) }) })
	s.schedules.wakeAt.Scan(func(name string, _ record.Time) bool { return note(0, func() { m.deleteSchedule(s, name) }) })
	s.exchanges().byName.Scan(func(name string, x *exchangeState) bool {
		x.bindings.Scan(func(_ string, b *bindingState) bool { return note(0, func() { m.unbind(s, b) }) })
		return IsBuiltInExchange(name) || note(bindingCost*len(x.inbound), func() { m.deleteExchange(s, x) })
	})
	s.queues.Scan(func(_ string, q *queueState) bool { return note(len(q.Filters), func() { m.deleteQueue(q) }) })
	s.topics.Scan(func(_ string, t *topicState) bool { return note(t.config.Partitions, func() { m.deleteTopic(t) }) })
	if s.schemas.Outnumbers(StepCost / each) {
		note(StepCost, func() { m.schemasOf(s).DropSome(StepCost / each) })
	}
	if left > 0 {
		return false
	}
	for _, deletion := range deletions {
		deletion()
	}
	m.dropUnusedLogs()
	return true
}

// keepTotals leaves the totals of a queue that is being deleted to its namespace.
// Its backlog counts as purged.
func (m *Machine) keepTotals(q *queueState) {
	if m.format == format.V1 {
		return
	}
	c := q.Counts()
	q.namespace.deleted.Add(api.Counts{
		TotalReceived: c.TotalReceived, TotalCompleted: c.TotalCompleted, Expired: c.Expired, Dropped: c.Dropped, Purged: c.Purged + q.Unfinished(),
		DeadLettered: c.DeadLettered, Moved: c.Moved,
	})
	m.saveNamespace(q.namespace)
}
