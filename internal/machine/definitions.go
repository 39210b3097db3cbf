package machine

import (
	"bytes"
	"cmp"
	"math"
	"slices"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/machine/queue"
	"github.com/fanlog/fanlog/internal/machine/table/accounts"
	"github.com/fanlog/fanlog/internal/machine/table/schemas"
	"github.com/fanlog/fanlog/internal/storage/codec"
)

// Definitions are all that the slices of a namespace have in common, as one of them has it.
type Definitions struct {
	Namespace string
	// Last is the number of the last definition that they include.
	Last uint64
	// Doubted says that some may be missing.
	Doubted bool

	queues    []queueDefinition
	topics    []topicDefinition
	exchanges []exchangeDefinition
	bindings  []Binding
	schemas   []schemas.Record
	quotas    api.Quotas
}

type queueDefinition struct {
	name, creator string
	config        api.QueueConfig
	declaration   *Declaration
	// holds says that it has messages in that slice.
	paused, holds bool
}

type topicDefinition struct {
	name   string
	config api.TopicConfig
	holds  bool
}

type exchangeDefinition struct {
	name   string
	config api.ExchangeConfig
}

// Code lists their fields.
func (d *Definitions) Code(c *codec.Coder) {
	codec.String(c, &d.Namespace)
	codec.Uint(c, &d.Last)
	codec.Bool(c, &d.Doubted)
	codec.Slice(c, &d.queues, func(c *codec.Coder, q *queueDefinition) {
		codec.String(c, &q.name)
		codec.String(c, &q.creator)
		queue.CodeConfig(c, &q.config)
		codeOptional(c, &q.declaration, (*Declaration).code)
		codec.Bool(c, &q.paused)
		codec.Bool(c, &q.holds)
	})
	codec.Slice(c, &d.topics, func(c *codec.Coder, t *topicDefinition) {
		codec.String(c, &t.name)
		codeTopicConfig(c, &t.config)
		codec.Bool(c, &t.holds)
	})
	codec.Slice(c, &d.exchanges, func(c *codec.Coder, x *exchangeDefinition) {
		codec.String(c, &x.name)
		codec.Nested(c, func(c *codec.Coder) { codeExchange(c, &x.config) })
	})
	codec.Slice(c, &d.bindings, func(c *codec.Coder, b *Binding) { codec.Nested(c, b.Code) })
	codec.Slice(c, &d.schemas, func(c *codec.Coder, r *schemas.Record) { r.Code(c) })
	codec.Nested(c, func(c *codec.Coder) { accounts.CodeQuotas(c, &d.quotas) })
}

// Definitions returns this slice's. It reads them all at once, so it is only for mending.
func (v View) Definitions(namespace string) Definitions {
	m, s := v.m, v.m.namespace(namespace)
	d := Definitions{Namespace: namespace, Last: m.lastDefinition, Doubted: m.isInDoubt(), quotas: s.quotas, schemas: m.schemasOf(s).Records()}
	for name, q := range s.queues.Scan {
		d.queues = append(d.queues, queueDefinition{name, q.creator, q.Whole(), q.declaration, q.Paused(), q.Unfinished() > 0})
	}
	for name, t := range s.topics.Scan {
		d.topics = append(d.topics, topicDefinition{name, t.config, m.hasMessages(t)})
	}
	for name, x := range s.exchanges().byName.Scan {
		if !IsBuiltInExchange(name) {
			d.exchanges = append(d.exchanges, exchangeDefinition{name, x.ExchangeConfig})
		}
		for _, b := range x.bindings.Scan {
			d.bindings = append(d.bindings, b.Binding)
		}
	}
	return d
}

func (m *Machine) hasMessages(t *topicState) bool {
	for i := range t.config.Partitions {
		if p := m.logs.Partition(t.source(i)); p.Start() < p.End() || p.Pinned() > 0 {
			return true
		}
	}
	return false
}

func (d *Definitions) hasQueue(name string) bool {
	_, found := slices.BinarySearchFunc(d.queues, name, func(q queueDefinition, name string) int { return cmp.Compare(q.name, name) })
	return found
}

func (d *Definitions) hasTopic(name string) bool {
	_, found := slices.BinarySearchFunc(d.topics, name, func(t topicDefinition, name string) int { return cmp.Compare(t.name, name) })
	return found
}

func (d *Definitions) hasExchange(x *exchangeState) bool {
	i, found := slices.BinarySearchFunc(d.exchanges, x.name, func(x exchangeDefinition, name string) int { return cmp.Compare(x.name, name) })
	return found && d.exchanges[i].config == x.ExchangeConfig
}

func (d *Definitions) ref() NamespaceRef { return NamespaceRef{d.Namespace, math.MaxInt} }

// conform makes a namespace's definitions those of another slice, and returns the first that it cannot.
// With spare, a queue or a topic that the other lacks stays if it has messages.
func (m *Machine) conform(s *namespaceState, d *Definitions, spare bool) (misfit error) {
	m.removeBeyond(s, d, spare)
	for _, want := range d.queues {
		if q, exists := s.queues.Get(want.name); exists && !sameConfig(q.Whole(), want.config) {
			misfit = cmp.Or(misfit, (&RedefineQueueOp{s.name, want.name, want.config}).apply(m))
		}
	}
	for _, want := range d.topics {
		if t, exists := s.topics.Get(want.name); exists && t.config != want.config {
			m.reconfigureTopic(t, want.config)
		}
	}
	m.schemasOf(s).Replace(d.schemas)
	misfit = cmp.Or(misfit, (&SetQuotasOp{d.ref(), d.quotas}).apply(m))
	return cmp.Or(misfit, m.addMissing(s, d))
}

func sameConfig(a, b api.QueueConfig) bool {
	encode := func(config *api.QueueConfig) []byte {
		return codec.Encode(nil, func(c *codec.Coder) { queue.CodeConfig(c, config) })
	}
	return bytes.Equal(encode(&a), encode(&b))
}

// reconfigureTopic takes no partition away.
func (m *Machine) reconfigureTopic(t *topicState, to api.TopicConfig) {
	to.Partitions = max(to.Partitions, t.config.Partitions)
	_ = (&AlterTopicOp{t.namespace.name, t.name, t.config, to}).apply(m) // which only other settings than t's make stale
}

func (m *Machine) removeBeyond(s *namespaceState, d *Definitions, spare bool) {
	wanted := map[[2]string]bool{}
	for i := range d.bindings {
		wanted[[2]string{d.bindings[i].Source, d.bindings[i].identity()}] = true
	}
	for _, x := range s.exchanges().byName.Values() {
		if !IsBuiltInExchange(x.name) && !d.hasExchange(x) {
			m.deleteExchange(s, x)
		}
		for _, b := range x.bindings.Values() {
			if !wanted[[2]string{x.name, b.identity()}] {
				m.unbind(s, b)
			}
		}
	}
	for _, q := range s.queues.Values() {
		if !d.hasQueue(q.name) && (!spare || q.Unfinished() == 0) {
			m.deleteQueue(q)
		}
	}
	for _, t := range s.topics.Values() {
		if !d.hasTopic(t.name) && (!spare || !m.hasMessages(t)) {
			_ = (&DeleteTopicOp{Namespace: s.name, Name: t.name, Force: true, Spare: true}).apply(m) // which exists
		}
	}
}

// addMissing changes nothing that is there, but that it gives a topic more partitions.
func (m *Machine) addMissing(s *namespaceState, d *Definitions) (misfit error) {
	for _, want := range d.topics {
		if t, exists := s.topics.Get(want.name); !exists {
			misfit = cmp.Or(misfit, (&CreateTopicOp{d.ref(), want.name, want.config}).apply(m))
		} else if config := t.config; config.Partitions < want.config.Partitions {
			config.Partitions = want.config.Partitions
			m.reconfigureTopic(t, config)
		}
	}
	for _, want := range d.queues {
		if _, exists := s.queues.Get(want.name); !exists {
			misfit = cmp.Or(misfit, m.addQueue(d.ref(), want))
		}
	}
	for _, want := range d.exchanges {
		if _, exists := s.exchanges().byName.Get(want.name); !exists {
			misfit = cmp.Or(misfit, (&CreateExchangeOp{d.ref(), want.name, want.config}).apply(m))
		}
	}
	for _, want := range d.bindings {
		misfit = cmp.Or(misfit, (&BindOp{Namespace: d.ref(), Binding: want, Add: true, Limit: math.MaxInt}).apply(m))
	}
	return misfit
}

// addQueue holds it to no quota, since it exists elsewhere.
func (m *Machine) addQueue(in NamespaceRef, want queueDefinition) error {
	create := CreateQueueOp{Namespace: in, Name: want.name, Config: want.config, Creator: Creator{Name: want.creator}}
	if err := create.create(m, nil); err != nil {
		return err
	}
	q := m.result.Queue.state
	m.state.EditCatalog(func() { q.declaration = want.declaration })
	m.saveQueue(q)
	return nil
}
