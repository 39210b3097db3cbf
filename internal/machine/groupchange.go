package machine

import (
	"slices"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/machine/queue"
	"github.com/fanlog/fanlog/internal/storage/codec"
	"github.com/fanlog/fanlog/internal/storage/format"
	"github.com/fanlog/fanlog/internal/storage/record"
)

// GroupOffset names its log by id, so that it cannot land on a later topic of
// the same name.
type GroupOffset struct {
	Source record.Source
	Next   record.Offset
	Note   string
}

func codeGroupOffset(c *codec.Coder, o *GroupOffset) {
	queue.CodeSource(c, &o.Source)
	codec.Int(c, &o.Next)
	codec.String(c, &o.Note)
}

// JoinGroupOp is the durable part of a join, which the member itself is not.
type JoinGroupOp struct {
	Namespace, Name string
	// FromLatest are the topics whose partitions without a commit get one at
	// their end. Only the join that creates a group has any: later, that
	// would skip what was published for the group.
	FromLatest []string
	// Topics are those that the group reads from now on.
	Topics []string
	// ForeignEnds are those of FromLatest's partitions that other slices have.
	ForeignEnds []GroupOffset
}

func (op *JoinGroupOp) code(c *codec.Coder) {
	codec.String(c, &op.Namespace)
	codec.String(c, &op.Name)
	codec.Slice(c, &op.FromLatest, codec.String)
	codec.Since(c, format.V2, func(c *codec.Coder) {
		codec.Slice(c, &op.Topics, codec.String)
		codec.Slice(c, &op.ForeignEnds, codeGroupOffset)
	})
}

func (op *JoinGroupOp) apply(m *Machine) error {
	s := m.namespaces[op.Namespace]
	if s == nil {
		return errNamespaceDeleted
	}
	for _, name := range slices.Concat(op.FromLatest, op.Topics) {
		if _, err := s.topic(name); err != nil {
			return err
		}
	}
	g := m.ensureGroup(s, op.Name)
	for _, name := range op.Topics {
		t, _ := s.topics.Get(name)
		m.startReading(g, t)
	}
	for _, name := range op.FromLatest {
		t, _ := s.topics.Get(name)
		for p := range t.config.Partitions {
			if !g.partitions[t.source(p)].committed && !m.isForeign(t.source(p)) {
				m.saveOffset(g, GroupOffset{Source: t.source(p), Next: m.logs.Partition(t.source(p)).End()})
			}
		}
	}
	for _, end := range op.ForeignEnds {
		if m.readable(end.Source) != nil && !g.partitions[end.Source].committed {
			m.saveOffset(g, end)
		}
	}
	return nil
}

var errNamespaceDeleted = api.ErrNotFound.Withf("the namespace was deleted during the call")

// CommitOp saves what a group's members have reached: offsets, or a generation.
type CommitOp struct {
	Namespace, Name string
	Generation      int64
	Offsets         []GroupOffset
}

func (op *CommitOp) code(c *codec.Coder) {
	codec.String(c, &op.Namespace)
	codec.String(c, &op.Name)
	codec.Int(c, &op.Generation)
	codec.Slice(c, &op.Offsets, codeGroupOffset)
}

func (op *CommitOp) apply(m *Machine) error {
	g, err := m.namespace(op.Namespace).group(op.Name)
	if err != nil {
		return err
	}
	if op.Generation > g.generation {
		g.generation = op.Generation
		m.saveGroup(g)
	}
	m.saveOffsets(g, op.Offsets)
	return nil
}

// ResetGroupOp moves a group's commits, and creates it if need be.
type ResetGroupOp struct {
	Namespace, Name string
	Offsets         []GroupOffset
}

func (op *ResetGroupOp) code(c *codec.Coder) {
	codec.String(c, &op.Namespace)
	codec.String(c, &op.Name)
	codec.Slice(c, &op.Offsets, codeGroupOffset)
}

func (op *ResetGroupOp) apply(m *Machine) error {
	s := m.namespaces[op.Namespace]
	if s == nil {
		return errNamespaceDeleted
	}
	g := m.ensureGroup(s, op.Name)
	m.saveOffsets(g, op.Offsets)
	m.out.Evicted = append(m.out.Evicted, Group{g})
	return nil
}

// DeleteOffsetsOp takes commits from a group.
type DeleteOffsetsOp struct {
	Namespace, Name string
	Sources         []record.Source
}

func (op *DeleteOffsetsOp) code(c *codec.Coder) {
	codec.String(c, &op.Namespace)
	codec.String(c, &op.Name)
	codec.Slice(c, &op.Sources, queue.CodeSource)
}

func (op *DeleteOffsetsOp) apply(m *Machine) error {
	g, err := m.namespace(op.Namespace).group(op.Name)
	if err != nil {
		return err
	}
	done := map[record.Source]bool{}
	for _, source := range op.Sources {
		if !done[source] {
			m.deleteOffset(g, source)
		}
		done[source] = true
	}
	return nil
}

// DeleteGroupOp deletes a group.
type DeleteGroupOp struct{ Namespace, Name string }

func (op *DeleteGroupOp) code(c *codec.Coder) {
	codec.String(c, &op.Namespace)
	codec.String(c, &op.Name)
}

func (op *DeleteGroupOp) apply(m *Machine) error {
	g, err := m.namespace(op.Namespace).group(op.Name)
	if err == nil {
		m.deleteGroup(g)
	}
	return err
}
