package broker

import (
	"context"
	"maps"
	"slices"

	"github.com/tidwall/btree"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/codec"
	"github.com/fanlog/fanlog/internal/format"
	"github.com/fanlog/fanlog/internal/record"
	"github.com/fanlog/fanlog/internal/route"
	"github.com/fanlog/fanlog/internal/state"
)

// namespace is the API's handle on a namespace, which need not exist.
type namespace struct {
	b    *Broker
	name string
	// user is stamped on what is published through the handle.
	user string
}

// Namespace returns one of the broker's namespaces, with no limit on access: a
// door uses [Identity.Namespace]. Closing it does nothing.
func (b *Broker) Namespace(name string) api.Broker { return b.namespace(name) }

func (b *Broker) namespace(name string) namespace {
	if name == "" {
		name = api.DefaultNamespace
	}
	return namespace{b: b, name: name}
}

func (n namespace) Namespace(name string) api.Broker { return n.b.Namespace(name) }

func (n namespace) Close() error { return nil }

func (n namespace) Namespaces(ctx context.Context) (names []string, err error) {
	if err := n.b.confirm(ctx); err != nil {
		return nil, err
	}
	err = n.b.lookup(ctx, func() error {
		names = slices.Sorted(maps.Keys(n.b.spaces))
		return nil
	})
	return names, err
}

func (n namespace) DeleteNamespace(ctx context.Context, name string) error {
	if name == api.DefaultNamespace {
		return api.ErrInvalid.Withf("the namespace %q cannot be deleted: delete its queues and topics instead", name)
	}
	if err := n.b.checkPlainName("namespace", name); err != nil {
		return err
	}
	return n.b.do(ctx, &deleteNamespaceOp{name})
}

// lookup runs read on the namespace's part of the catalog, which is empty if
// the namespace does not exist. In a cluster it is confirmed: see [Broker.read].
func (n namespace) lookup(ctx context.Context, read func(*space) error) error {
	return n.b.read(ctx, func() error {
		return n.b.lookup(ctx, func() error { return n.within(read) })
	})
}

// view is like lookup, with all of the machine locked.
func (n namespace) view(ctx context.Context, read func(*space) error) error {
	return n.b.read(ctx, func() error {
		return n.b.view(ctx, func() error { return n.within(read) })
	})
}

func (n namespace) within(read func(*space) error) error {
	if s := n.b.spaces[n.name]; s != nil {
		return read(s)
	}
	if err := n.b.checkPlainName("namespace", n.name); err != nil {
		return err
	}
	return read(&nowhere)
}

// ref names the namespace in an operation that may have to create it.
func (n namespace) ref() (spaceRef, error) {
	return spaceRef{n.name, n.b.options.Limits.Namespaces}, n.b.checkPlainName("namespace", n.name)
}

// space is a namespace's state. All but groups belongs to the catalog.
type space struct {
	name string
	// hidden stores the messages of topics that have not been created. Its log's
	// id is also the namespace's.
	hidden *topic

	queues  btree.Map[string, *mailbox]
	routes  route.Index[*mailbox]
	topics  btree.Map[string, *topic]
	groups  groups
	schemas registry

	// These are under the machine's lock.
	deleted  totals // of the queues that have been deleted
	reported totals // by the last metrics; not durable
}

// nowhere stands for each namespace that does not exist. It is never written.
var nowhere space

// spaceID is never used twice.
type spaceID = record.LogID

func (s *space) id() spaceID { return s.hidden.id }

// spaceRef is a namespace's name, with the limit that applies if it is new.
type spaceRef struct {
	name  string
	limit int
}

func (r *spaceRef) code(c *codec.Coder) {
	codec.String(c, &r.name)
	codec.Int(c, &r.limit)
}

// space returns the namespace of that name, or else an empty one.
func (m *machine) space(name string) *space {
	if s := m.spaces[name]; s != nil {
		return s
	}
	return &nowhere
}

// ensureSpace returns a namespace, and creates it if need be.
func (m *machine) ensureSpace(ref spaceRef) (*space, error) {
	if s := m.spaces[ref.name]; s != nil {
		return s, nil
	}
	if len(m.spaces) >= ref.limit {
		return nil, api.ErrTooLarge.Withf("namespace %q would pass the limit of %d namespaces: delete one, or raise the limit", ref.name, ref.limit)
	}
	s := &space{name: ref.name}
	m.lastLog++
	s.hidden = &topic{id: m.lastLog, space: s}
	m.openTopic(s.hidden, api.TopicConfig{Partitions: 1})
	m.saveSpace(s)
	m.editCatalog(func() { m.spaces[s.name] = s })
	return s, nil
}

func (s *space) code(c *codec.Coder) {
	codec.String(c, &s.name)
	codec.Since(c, format.V2, s.deleted.code)
}

func (m *machine) saveSpace(s *space) { m.put(spaceKey(s.id()), s.code) }

func spaceKey(id spaceID) state.Key { return state.Namespaces.Key().Uint64(uint64(id)) }

func (m *machine) loadSpaces() map[spaceID]*space {
	byID := map[spaceID]*space{}
	for key, value := range m.state.Scan(state.Namespaces.Key(), state.Namespaces.Key()) {
		s := &space{}
		m.decode(key, value, s.code)
		m.spaces[s.name], byID[spaceID(keyNumber(key))] = s, s
	}
	return byID
}

type deleteNamespaceOp struct{ name string }

func (*deleteNamespaceOp) kind() opKind { return opDeleteNamespace }

func (op *deleteNamespaceOp) code(c *codec.Coder) { codec.String(c, &op.name) }

func (op *deleteNamespaceOp) apply(m *machine) error {
	s := m.spaces[op.name]
	if s == nil {
		return api.ErrNotFound.Withf("namespace %q does not exist: check the name", op.name)
	}
	m.dropGroups(s)
	m.dropSchemas(s)
	m.dropAllRetained(s)
	for _, box := range s.queues.Values() {
		m.deleteMailbox(box)
	}
	for _, t := range append(s.topics.Values(), s.hidden) {
		m.deleteTopic(t)
	}
	m.state.Delete(spaceKey(s.id()))
	m.editCatalog(func() { delete(m.spaces, s.name) })
	return nil
}
