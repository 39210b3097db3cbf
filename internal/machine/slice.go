package machine

import (
	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/machine/queue"
	"github.com/fanlog/fanlog/internal/rules/slice"
	"github.com/fanlog/fanlog/internal/storage/codec"
	"github.com/fanlog/fanlog/internal/storage/format"
	"github.com/fanlog/fanlog/internal/storage/record"
	"github.com/fanlog/fanlog/internal/storage/state"
)

// The machine of a wide namespace's shard keeps one slice of it. Definitions are changed in the
// first slice, whose outbox gets a copy of the operation for each of the others in the same entry.
// So all slices make the same changes in the same order, or none does.

var sliceKey = state.Meta.Key().Text("slice")

func codeSlice(c *codec.Coder, s *slice.Slice) {
	codec.Int(c, &s.Index)
	codec.Int(c, &s.Width)
}

func (m *Machine) codeSlice(c *codec.Coder) {
	codeSlice(c, &m.slice)
	codec.Uint(c, &m.lastLetter)
	codec.Uint(c, &m.lastDefinition)
	doubt := m.Catalog().Doubt()
	codec.String(c, &doubt)
	if c.Reading() {
		m.noteDoubt(doubt)
	}
}

func (m *Machine) loadSlice() {
	m.state.Load(sliceKey, m.codeSlice)
	m.queueStore.Slice = m.slice
}

// becomeSlice is part of each start.
func (m *Machine) becomeSlice(s slice.Slice) {
	if s.IsWide() && !m.slice.IsWide() && m.format > format.V1 {
		m.state.EditCatalog(func() { m.slice, m.queueStore.Slice = s, s })
		m.state.Save(sliceKey, m.codeSlice)
	}
	m.markAsSlice()
}

// markAsSlice has ids and receipts name the slice: see [slice.OfID].
func (m *Machine) markAsSlice() {
	if m.slice.IsWide() {
		m.incarnation = m.incarnation<<8>>8 | record.Incarnation(m.slice.Index)<<24
		m.epoch = m.epoch<<8>>8 | queue.Epoch(m.slice.Index)<<56
	}
}

// Slice is zero unless the machine keeps one of a wide namespace.
func (c Catalog) Slice() slice.Slice { return c.m.slice }

var errNotFirstSlice = api.ErrInvalid.Withf("a definition cannot be changed in one shard of a wide namespace: name the namespace itself")

// apply applies an operation that has been proposed to this shard.
func (m *Machine) apply(op Op) error {
	if !m.slice.IsWide() {
		return op.apply(m)
	}
	forOthers := m.definitionOf(op)
	if forOthers != nil && !m.slice.IsFirst() {
		return errNotFirstSlice
	}
	if forOthers != nil && m.isInDoubt() {
		return m.Catalog().CheckAligned()
	}
	if err := op.apply(m); err != nil || forOthers == nil {
		return err
	}
	m.postDefinition(forOthers)
	return nil
}

func (m *Machine) postDefinition(op Op) {
	letter := Letter{Seq: m.nextLetter(), Follows: m.lastDefinition, Definition: codec.Encode(nil, func(c *codec.Coder) { codeOp(c, &op) })}
	for to := 1; to < m.slice.Width; to++ {
		m.post(to, &letter)
	}
	m.lastDefinition = letter.Seq
	m.state.Save(sliceKey, m.codeSlice)
}

// definitionOf returns nil unless an operation changes a definition, and else what does that in another slice.
// That goes by names, since ids differ, and has no condition on messages, since the first slice has decided.
func (m *Machine) definitionOf(op Op) Op {
	switch op := op.(type) {
	case *AmendQueueOp, *PauseQueueOp, *CreateTopicOp, *AlterTopicOp, *CreateExchangeOp, *DeleteExchangeOp, *BindOp,
		*RegisterSchemaOp, *DeleteSchemaOp, *ConfigureSchemasOp, *SetQuotasOp, *RedefineQueueOp:
		return op
	case *CreateQueueOp:
		return new(op.forAnotherSlice())
	case *DeclareQueueOp:
		return &DeclareQueueOp{op.forAnotherSlice(), op.Declaration}
	case *AlterQueueOp:
		if q := m.named(op.Queue); q != nil {
			return &RedefineQueueOp{q.namespace.name, q.name, op.To}
		}
	case *DeleteQueueOp:
		return &DeleteQueueOp{Namespace: op.Namespace, Name: op.Name}
	case *DropQueueOp:
		if q := m.named(op.Queue); q != nil {
			return &DeleteQueueOp{Namespace: q.namespace.name, Name: q.name}
		}
	case *DeleteTopicOp:
		return &DeleteTopicOp{Namespace: op.Namespace, Name: op.Name, Force: true, Spare: !op.Force}
	}
	return nil
}

func (op CreateQueueOp) forAnotherSlice() CreateQueueOp {
	op.History, op.Creator.Quota = nil, 0
	return op
}

// DecodeDefinition reads that of a [Letter].
func DecodeDefinition(data []byte) (op Op, _ error) {
	err := codec.Decode(data, func(c *codec.Coder) { codeOp(c, &op) })
	return op, err
}

// RedefineQueueOp is an [AlterQueueOp] that the first slice has made.
type RedefineQueueOp struct {
	Namespace, Name string
	To              api.QueueConfig
}

func (op *RedefineQueueOp) code(c *codec.Coder) {
	codec.String(c, &op.Namespace)
	codec.String(c, &op.Name)
	queue.CodeConfig(c, &op.To)
}

func (op *RedefineQueueOp) apply(m *Machine) error {
	q, err := m.namespace(op.Namespace).queue(op.Name)
	if err != nil {
		return err
	}
	return (&AlterQueueOp{q.ID(), q.Whole(), op.To}).apply(m)
}
