package machine

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/machine/table"
	"github.com/fanlog/fanlog/internal/rules/route"
	"github.com/fanlog/fanlog/internal/storage/codec"
	"github.com/fanlog/fanlog/internal/storage/state"
)

// Apply depends on these limits of a namespace, so only a new format can change them.
const (
	MaxBindings = 250_000
	// MaxCascading bounds the bindings between exchanges of which one deletes itself, since one change can end them all.
	MaxCascading = 20_000
)

// Binding is an [api.Binding] with its source. Its arguments are sorted, and their values are JSON.
type Binding struct {
	Source          string
	Queue, Exchange string
	Key             string
	Arguments       api.Headers
}

// Code lists its fields.
func (b *Binding) Code(c *codec.Coder) {
	for _, field := range []*string{&b.Source, &b.Queue, &b.Exchange, &b.Key} {
		codec.String(c, field)
	}
	codec.Slice(c, (*[]api.Header)(&b.Arguments), func(c *codec.Coder, h *api.Header) {
		codec.String(c, &h.Key)
		codec.String(c, &h.Value)
	})
}

// identity tells a binding from the others of its source, and sorts those to queues first.
func (b *Binding) identity() string {
	return fmt.Sprintf("%s\x00%s\x00%q %q", b.Exchange, b.Queue, b.Key, b.Arguments)
}

func (b *Binding) key(s *namespaceState) state.Key {
	sum := sha256.Sum256([]byte(b.identity()))
	return state.Bindings.Key().Uint64(uint64(s.id())).Text(b.Source).Text(string(sum[:16]))
}

// bindingState is a binding with its two ends. It never changes.
type bindingState struct {
	Binding
	source *exchangeState
	selectorKey
}

// bindingSet is those that lead to one queue or exchange.
type bindingSet map[*bindingState]struct{}

// selectorKey is the same for bindings that do the same, as all from a fanout to one queue do.
// They share a selector, so that the index has each subscriber once.
type selectorKey struct {
	queue    *queueState
	exchange *exchangeState
	matches  string
}

type sharedSelector struct {
	*route.Selector
	bindings int
}

func (k *selectorKey) inbound() *bindingSet {
	if k.queue != nil {
		return &k.queue.bindings
	}
	return &k.exchange.inbound
}

// cascades reports whether the binding can pass a deletion on.
func (b *bindingState) cascades() bool {
	return b.exchange != nil && (b.exchange.AutoDelete || b.source.AutoDelete)
}

// resolve finds a binding's ends, and compiles it.
func (s *namespaceState) resolve(binding Binding) (b *bindingState, selector *route.Selector, err error) {
	b = &bindingState{Binding: binding}
	b.source, err = s.exchanges().get(b.Source)
	if err != nil {
		return nil, nil, err
	}
	if b.Queue != "" {
		b.queue, err = s.queue(b.Queue)
	} else {
		b.exchange, err = s.exchanges().get(b.Exchange)
	}
	if err != nil {
		return nil, nil, err
	}
	selector, err = route.CompileBinding(b.source.Type, b.Key, b.Arguments)
	if err == nil {
		b.matches = selector.Identity()
	}
	return b, selector, err
}

func (t *exchangeTable) link(b *bindingState, selector *route.Selector) {
	x := b.source
	x.bindings.Set(b.identity(), b)
	t.bindings++
	if b.cascades() {
		t.cascading++
	}
	inbound := b.inbound()
	if *inbound == nil {
		*inbound = bindingSet{}
	}
	(*inbound)[b] = struct{}{}
	if shared := x.selectors[b.selectorKey]; shared != nil {
		shared.bindings++
		return
	}
	if x.selectors == nil {
		x.selectors = map[selectorKey]*sharedSelector{}
	}
	x.selectors[b.selectorKey] = &sharedSelector{selector, 1}
	if b.queue != nil {
		x.toQueues.Add(selector, b.queue)
		t.widest = max(t.widest, x.toQueues.Reach())
	} else {
		x.toExchanges.Add(selector, b.exchange)
		t.links++
	}
}

func (t *exchangeTable) unlink(b *bindingState) {
	x := b.source
	x.bindings.Delete(b.identity())
	t.bindings--
	if b.cascades() {
		t.cascading--
	}
	delete(*b.inbound(), b)
	shared := x.selectors[b.selectorKey]
	shared.bindings--
	if shared.bindings > 0 {
		return
	}
	delete(x.selectors, b.selectorKey)
	if b.queue != nil {
		x.toQueues.Remove(shared.Selector, b.queue)
	} else {
		x.toExchanges.Remove(shared.Selector, b.exchange)
		t.links--
	}
}

// unbind does nothing to a binding that has gone, as it may have with an exchange that deletes itself.
func (m *Machine) unbind(s *namespaceState, b *bindingState) {
	if _, linked := (*b.inbound())[b]; !linked {
		return
	}
	m.count(bindingCost - 2) // and one each for its key and its mark
	key := b.key(s)
	m.state.Delete(key)
	m.unmark(s.id(), BindingObject, string(key))
	m.state.EditCatalog(func() { s.ownExchanges.unlink(b) })
	if x := b.source; x.AutoDelete && x.bindings.Len() == 0 {
		m.deleteExchange(s, x)
	}
}

// unbindAll may take them in any order, since the same exchanges are left whichever it is.
func (m *Machine) unbindAll(s *namespaceState, bindings bindingSet) {
	for _, b := range slices.Collect(maps.Keys(bindings)) {
		m.unbind(s, b)
	}
}

// loadBindings passes over one that has lost an end, which a repair removes.
func (m *Machine) loadBindings(namespaces map[NamespaceID]*namespaceState) {
	for key, value := range m.state.Scan(state.Bindings.Key(), state.Bindings.Key()) {
		var saved Binding
		s := namespaces[NamespaceID(table.KeyNumber(key))]
		if !m.state.Decode(key, value, saved.Code) || s == nil {
			continue
		}
		all := s.exchangesToChange()
		if b, selector, err := s.resolve(saved); err == nil {
			all.link(b, selector)
		}
	}
}

// IsBuiltInExchange reports whether every namespace has one of that name.
func IsBuiltInExchange(name string) bool { return builtInExchanges[name] != "" }

// Bindings lists up to limit of those from an exchange. Unless after is nil, they follow that one.
func (n Namespace) Bindings(exchange string, after *Binding, limit int) (list []Binding, err error) {
	x, err := n.state.exchanges().get(exchange)
	if err != nil {
		return nil, err
	}
	from := ""
	if after != nil {
		from = after.identity() + "\x00"
	}
	x.bindings.Ascend(from, func(_ string, b *bindingState) bool {
		list = append(list, b.Binding)
		return len(list) < limit
	})
	return list, nil
}

// HasBinding reports whether a [BindOp] would find it there.
func (n Namespace) HasBinding(b *Binding) bool { return n.state.binding(b) != nil }

func (s *namespaceState) binding(b *Binding) *bindingState {
	x, err := s.exchanges().get(b.Source)
	if err != nil {
		return nil
	}
	found, _ := x.bindings.Get(b.identity())
	return found
}

// BindOp adds a binding, or removes one. A repeat changes nothing.
type BindOp struct {
	Namespace NamespaceRef
	Binding   Binding
	Add       bool
	Limit     int // of the bindings to one queue or exchange
}

func (op *BindOp) code(c *codec.Coder) {
	op.Namespace.code(c)
	codec.Nested(c, op.Binding.Code)
	codec.Bool(c, &op.Add)
	codec.Int(c, &op.Limit)
}

func (op *BindOp) apply(m *Machine) error {
	s := m.namespace(op.Namespace.Name)
	switch found := s.binding(&op.Binding); {
	case op.Add == (found != nil):
		return nil
	case found != nil:
		m.unbind(s, found)
		return nil
	}
	if err := op.check(s); err != nil {
		return err
	}
	s, err := m.ensureNamespace(op.Namespace)
	if err != nil {
		return err
	}
	m.state.Save(op.Binding.key(s), op.Binding.Code)
	m.state.EditCatalog(func() {
		all := s.exchangesToChange()
		b, selector, _ := s.resolve(op.Binding) // again, since the built-in exchanges may be new
		all.link(b, selector)
	})
	return nil
}

func (op *BindOp) check(s *namespaceState) error {
	b, _, err := s.resolve(op.Binding)
	switch {
	case err != nil:
		return err
	case b.queue != nil && (b.queue.Config.Kind == api.KindEndpoint || b.queue.isMQTT()):
		return api.ErrInvalid.Withf("%q is an endpoint or an MQTT subscription, which has only its filters: bind another queue", b.Queue)
	case len(*b.inbound()) >= op.Limit:
		return api.ErrTooLarge.Withf("%q has reached the limit filters of %d bindings: cover several with a wildcard, or raise the limit", cmp.Or(b.Queue, b.Exchange), op.Limit)
	case s.exchanges().bindings >= MaxBindings:
		return api.ErrTooLarge.Withf("the namespace has reached the limit of %d bindings: remove some", MaxBindings)
	case b.cascades() && s.exchanges().cascading >= MaxCascading:
		return api.ErrTooLarge.Withf("the namespace has reached the limit of %d bindings between exchanges of which one has auto_delete: remove some, or do without auto_delete", MaxCascading)
	}
	return nil
}
