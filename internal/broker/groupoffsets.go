package broker

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/codec"
	"github.com/fanlog/fanlog/internal/log"
	"github.com/fanlog/fanlog/internal/queue"
	"github.com/fanlog/fanlog/internal/record"
)

// groupOffset names its log by id, so that it cannot land on a later topic of
// the same name.
type groupOffset struct {
	source record.Source
	next   record.Offset
	note   string
}

func codeGroupOffset(c *codec.Coder, o *groupOffset) {
	queue.CodeSource(c, &o.source)
	codec.Int(c, &o.next)
	codec.String(c, &o.note)
}

func (m *machine) saveOffsets(g *consumerGroup, offsets []groupOffset) {
	for _, o := range offsets {
		if m.readable(o.source) != nil {
			m.saveOffset(g, o)
		}
	}
}

func setOffset(offsets api.Offsets, topic string, partition int, next record.Offset) {
	if offsets[topic] == nil {
		offsets[topic] = map[int]int64{}
	}
	offsets[topic][partition] = int64(next)
}

func (h groupHandle) Offsets(ctx context.Context) (api.Offsets, error) {
	offsets := api.Offsets{}
	err := h.visit(ctx, func(g *consumerGroup) error {
		for source, next := range g.offsets {
			if next >= 0 {
				setOffset(offsets, h.b.topics[source.Log].name, int(source.Partition), next)
			}
		}
		return nil
	})
	return offsets, err
}

// Commit proposes under the lock that admits it, so that commits reach the
// journal in the order of their generations.
func (h groupHandle) Commit(ctx context.Context, memberID string, generation int64, offsets api.Offsets) error {
	op := &commitOp{space: h.namespace.name, name: h.name}
	c := newCall(op)
	err := h.visit(h.b.Provisional(ctx), func(g *consumerGroup) error {
		if err := g.members.Admit(h.b.clock.now().Time(), memberID, generation, offsets); err != nil {
			return err
		}
		for name, partitions := range offsets {
			t, _ := g.space.topics.Get(name) // a member has partitions of it
			for index, next := range partitions {
				valid := offsetRange(h.b.logs.Partition(t.source(index)))
				if next < 0 || next > valid.Latest {
					err := api.ErrOffsetOutOfRange.Withf("offset %d is out of range for partition %d of topic %q: commit from %d to %d",
						next, index, name, valid.Earliest, valid.Latest)
					err.Range = &valid
					return err
				}
				op.offsets = append(op.offsets, groupOffset{source: t.source(index), next: record.Offset(next)})
			}
		}
		h.b.proposals.add(c)
		return nil
	})
	if err == nil {
		err = c.wait(ctx)
	}
	return h.forMember(err, memberID)
}

// commitOp saves what a group's members have reached: offsets, or a generation.
type commitOp struct {
	space, name string
	generation  int64
	offsets     []groupOffset
}

func (*commitOp) kind() opKind { return opCommit }

func (op *commitOp) code(c *codec.Coder) {
	codec.String(c, &op.space)
	codec.String(c, &op.name)
	codec.Int(c, &op.generation)
	codec.Slice(c, &op.offsets, codeGroupOffset)
}

func (op *commitOp) apply(m *machine) error {
	g, err := m.space(op.space).group(op.name)
	if err != nil {
		return err
	}
	if op.generation > g.generation {
		m.saveGeneration(g, op.generation)
	}
	m.saveOffsets(g, op.offsets)
	return nil
}

func (h groupHandle) Reset(ctx context.Context, o api.ResetOptions) (api.Offsets, error) {
	switch toAnEnd := o.To == api.Earliest || o.To == api.Latest; {
	case o.Since.IsZero() && !toAnEnd:
		return nil, api.ErrInvalid.Withf("a reset needs to be told where to: give earliest, latest or a time")
	case !o.Since.IsZero() && o.To != 0:
		return nil, api.ErrInvalid.Withf("to and since both say where to reset: give one or the other")
	}
	partitions, err := h.partitionsToReset(ctx, o.Topics)
	if err != nil {
		return nil, err
	}
	op, offsets := &resetGroupOp{space: h.namespace.name, name: strings.Clone(h.name)}, api.Offsets{}
	for name, topic := range partitions {
		for index, p := range topic {
			next, err := topicHandle{h.namespace, name}.startOf(p, api.ReadOptions{Offset: o.To, Since: o.Since})
			if err != nil {
				return nil, err
			}
			op.offsets = append(op.offsets, groupOffset{source: p.Source(), next: next})
			setOffset(offsets, name, index, next)
		}
	}
	if err := h.b.do(ctx, op); err != nil {
		return nil, err
	}
	return offsets, nil
}

// partitionsToReset returns those of the named topics, or else of all that the group has read.
func (h groupHandle) partitionsToReset(ctx context.Context, names []string) (map[string][]*log.Partition, error) {
	err := h.visit(ctx, func(g *consumerGroup) error {
		if len(names) == 0 {
			names = slices.Collect(maps.Keys(h.b.committedTopics(g)))
		}
		return g.checkIdle()
	})
	// A group can be given its start before its first member.
	if err != nil && (len(names) == 0 || !errors.Is(err, api.ErrNotFound)) {
		return nil, err
	}
	partitions := map[string][]*log.Partition{}
	return partitions, h.view(ctx, func(s *space) error {
		for _, name := range names {
			t, err := s.topic(name)
			if err != nil {
				return err
			}
			partitions[name] = make([]*log.Partition, t.config.Partitions)
			for index := range partitions[name] {
				partitions[name][index] = h.b.logs.Partition(t.source(index))
			}
		}
		return nil
	})
}

type resetGroupOp struct {
	space, name string
	offsets     []groupOffset
}

func (*resetGroupOp) kind() opKind { return opResetGroup }

func (op *resetGroupOp) code(c *codec.Coder) {
	codec.String(c, &op.space)
	codec.String(c, &op.name)
	codec.Slice(c, &op.offsets, codeGroupOffset)
}

func (op *resetGroupOp) apply(m *machine) error {
	s := m.spaces[op.space]
	if s == nil {
		return errNamespaceDeleted
	}
	g := m.ensureGroup(s, op.name)
	m.saveOffsets(g, op.offsets)
	g.evictMembers()
	return nil
}
