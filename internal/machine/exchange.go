package machine

import (
	"github.com/tidwall/btree"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/machine/table"
	"github.com/fanlog/fanlog/internal/rules/route"
	"github.com/fanlog/fanlog/internal/storage/codec"
	"github.com/fanlog/fanlog/internal/storage/state"
)

// MaxExchanges bounds those of a namespace. Apply depends on it, so only a new format can change it.
const MaxExchanges = 100_000

// builtInExchanges are in every namespace. They are not saved.
var builtInExchanges = map[string]api.ExchangeType{
	"amq.direct": api.ExchangeDirect, "amq.fanout": api.ExchangeFanout, api.TopicExchange: api.ExchangeTopic,
	"amq.headers": api.ExchangeHeaders, "amq.match": api.ExchangeHeaders,
}

// exchangeTable is a namespace's exchanges. All of it belongs to the catalog.
type exchangeTable struct {
	byName btree.Map[string, *exchangeState]
	topics *exchangeState // [api.TopicExchange]
	// bindings counts all, and links the ways from one exchange to another.
	bindings, links int
	// cascading counts the bindings that [MaxCascading] bounds.
	cascading int
	// widest is the most queues that one exchange's bindings could ever give a message.
	widest int
}

// exchangeState is an exchange with the bindings from it, compiled by where they lead.
type exchangeState struct {
	api.ExchangeConfig
	name string

	bindings    btree.Map[string, *bindingState] // by identity
	selectors   map[selectorKey]*sharedSelector
	toQueues    route.Index[*queueState]
	toExchanges route.Index[*exchangeState]
	inbound     bindingSet
}

// unusedExchanges stands for those of a namespace that has never had a binding or an exchange of its own.
var unusedExchanges = newExchangeTable()

func newExchangeTable() *exchangeTable {
	t := new(exchangeTable)
	for name, kind := range builtInExchanges {
		t.add(name, api.ExchangeConfig{Type: kind})
	}
	t.topics, _ = t.byName.Get(api.TopicExchange)
	return t
}

func (t *exchangeTable) add(name string, config api.ExchangeConfig) {
	t.byName.Set(name, &exchangeState{name: name, ExchangeConfig: config})
	if config.Alternate != "" {
		t.links++
	}
}

func (t *exchangeTable) get(name string) (*exchangeState, error) {
	if x, ok := t.byName.Get(name); ok {
		return x, nil
	}
	return nil, api.ErrNotFound.Withf("exchange %.256q does not exist: create it first, or check the name and the namespace", name)
}

// exchanges returns a namespace's, to be read.
func (s *namespaceState) exchanges() *exchangeTable {
	if s.ownExchanges == nil {
		return unusedExchanges
	}
	return s.ownExchanges
}

// exchangesToChange is for a caller that has the catalog's lock.
func (s *namespaceState) exchangesToChange() *exchangeTable {
	if s.ownExchanges == nil {
		s.ownExchanges = newExchangeTable()
	}
	return s.ownExchanges
}

func (x *exchangeState) describe() api.Exchange {
	return api.Exchange{Name: x.name, ExchangeConfig: x.ExchangeConfig, Bindings: x.bindings.Len()}
}

// Exchange describes the one of that name.
func (n Namespace) Exchange(name string) (api.Exchange, error) {
	x, err := n.state.exchanges().get(name)
	if err != nil {
		return api.Exchange{}, err
	}
	return x.describe(), nil
}

// Exchanges describes those on a page.
func (n Namespace) Exchanges(page api.Page) ([]api.Exchange, error) {
	return table.Page(&n.state.exchanges().byName, page, (*exchangeState).describe)
}

func codeExchange(c *codec.Coder, x *api.ExchangeConfig) {
	codec.String(c, &x.Type)
	codec.String(c, &x.Alternate)
	for _, flag := range []*bool{&x.AutoDelete, &x.Internal, &x.Transient, &x.Delayed} {
		codec.Bool(c, flag)
	}
}

func exchangeKey(s *namespaceState, name string) state.Key {
	return state.Exchanges.Key().Uint64(uint64(s.id())).Text(name)
}

func (m *Machine) loadExchanges(namespaces map[NamespaceID]*namespaceState) {
	for key, value := range m.state.Scan(state.Exchanges.Key(), state.Exchanges.Key()) {
		var config api.ExchangeConfig
		name, _, _ := state.CutText(key[1+8:])
		s := namespaces[NamespaceID(table.KeyNumber(key))]
		if m.state.Decode(key, value, func(c *codec.Coder) { codeExchange(c, &config) }) && s != nil {
			s.exchangesToChange().add(name, config)
		}
	}
	m.loadBindings(namespaces)
}

// CreateExchangeOp makes an exchange.
type CreateExchangeOp struct {
	Namespace NamespaceRef
	Name      string
	Config    api.ExchangeConfig
}

func (op *CreateExchangeOp) code(c *codec.Coder) {
	op.Namespace.code(c)
	codec.String(c, &op.Name)
	codeExchange(c, &op.Config)
}

func (op *CreateExchangeOp) apply(m *Machine) error {
	all := m.namespace(op.Namespace.Name).exchanges()
	if _, exists := all.byName.Get(op.Name); exists {
		return api.ErrExists.Withf("exchange %q already exists: use it, or choose another name", op.Name)
	}
	if all.byName.Len() >= MaxExchanges {
		return api.ErrTooLarge.Withf("exchange %q would pass the limit of %d in a namespace: delete one", op.Name, MaxExchanges)
	}
	s, err := m.ensureNamespace(op.Namespace)
	if err != nil {
		return err
	}
	m.state.Save(exchangeKey(s, op.Name), func(c *codec.Coder) { codeExchange(c, &op.Config) })
	m.state.EditCatalog(func() { s.exchangesToChange().add(op.Name, op.Config) })
	return nil
}

// DeleteExchangeOp deletes an exchange, with the bindings from it and to it. Many bindings go in steps.
type DeleteExchangeOp struct {
	Namespace, Name string
	IfUnused        bool
}

func (op *DeleteExchangeOp) code(c *codec.Coder) {
	codec.String(c, &op.Namespace)
	codec.String(c, &op.Name)
	codec.Bool(c, &op.IfUnused)
}

func (op *DeleteExchangeOp) apply(m *Machine) error {
	s := m.namespace(op.Namespace)
	x, err := s.exchanges().get(op.Name)
	switch {
	case err != nil:
		return err
	case builtInExchanges[op.Name] != "":
		return api.ErrInvalid.Withf("exchange %q is built in, and cannot be deleted: remove its bindings instead", op.Name)
	case op.IfUnused && x.bindings.Len() > 0:
		return api.ErrNotEmpty.Withf("exchange %q has bindings (%d): remove them, or delete without if_unused", op.Name, x.bindings.Len())
	}
	if x.bindings.Len() <= StepCost/bindingCost {
		m.deleteExchange(s, x)
		return nil
	}
	for range StepCost / bindingCost {
		_, b, _ := x.bindings.Min()
		m.unbind(s, b)
	}
	m.result.More = true
	return nil
}

// deleteExchange does nothing to one that has gone, as auto-delete may have made it meanwhile.
func (m *Machine) deleteExchange(s *namespaceState, x *exchangeState) {
	all := s.ownExchanges
	if listed, _ := all.byName.Get(x.name); listed != x {
		return
	}
	m.state.Delete(exchangeKey(s, x.name))
	m.unmark(s.id(), ExchangeObject, x.name)
	m.state.EditCatalog(func() {
		all.byName.Delete(x.name)
		if x.Alternate != "" {
			all.links--
		}
	})
	for _, b := range x.bindings.Values() {
		m.unbind(s, b)
	}
	m.unbindAll(s, x.inbound)
}

// deleteExchanges is for a namespace that is being deleted.
func (m *Machine) deleteExchanges(s *namespaceState) {
	if s.ownExchanges == nil {
		return
	}
	for _, x := range s.ownExchanges.byName.Values() {
		m.deleteExchange(s, x)
	}
}
