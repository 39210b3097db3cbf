package broker

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/codec"
	coordinator "github.com/fanlog/fanlog/internal/group"
	"github.com/fanlog/fanlog/internal/queue"
	"github.com/fanlog/fanlog/internal/record"
)

// maxNoteBytes bounds the text that comes with a commit.
const maxNoteBytes = 4096

// Mark is a group's commit in one partition.
type Mark struct {
	coordinator.Partition
	// Next may be any number, as in Kafka. For other readers a negative one is no commit.
	Next int64
	// Note is the consumer's own, and lasts until the next commit.
	Note string
	// Err is set by a call that refuses this mark alone.
	Err error
}

// Marks returns the group's commits, sorted. A group that does not exist has none.
func (p PeerGroup) Marks(ctx context.Context) (marks []Mark, err error) {
	if err := p.check(ctx); err != nil {
		return nil, err
	}
	err = p.h.visit(ctx, func(g *consumerGroup) error {
		for source, next := range g.offsets {
			at := coordinator.Partition{Topic: p.h.b.topics[source.Log].name, Index: int(source.Partition)}
			marks = append(marks, Mark{Partition: at, Next: int64(next), Note: g.notes[source]})
		}
		return nil
	})
	if errors.Is(err, api.ErrNotFound) {
		return nil, nil
	}
	slices.SortFunc(marks, func(a, b Mark) int { return cmp.Or(strings.Compare(a.Topic, b.Topic), cmp.Compare(a.Index, b.Index)) })
	return marks, err
}

// Commit proposes the marks that it does not refuse. It is for a peer, or else,
// with no id and a negative generation, for anyone while the group has no members;
// that creates the group. It keeps the notes' memory.
func (p PeerGroup) Commit(ctx context.Context, who coordinator.Peer, generation int64, marks []Mark) *Pending {
	if err := p.checkMarks(ctx, marks); err != nil {
		return &Pending{err: p.h.b.ConfirmRefusal(err)}
	}
	op, pending := &commitOp{space: p.g.n.name, name: p.h.name}, &Pending{}
	pending.err = p.h.view(p.h.b.Provisional(ctx), func(s *space) error {
		g, missing := s.group(p.h.name)
		if missing != nil {
			g = &consumerGroup{members: coordinator.New(p.h.name, 0)}
		}
		g.expire(p.h.b.clock.now())
		if err := g.members.AdmitPeer(p.h.b.clock.now().Time(), who, generation); err != nil {
			return err
		}
		for i := range marks {
			if m := &marks[i]; m.checkValue() {
				if source, ok := m.find(s); ok {
					op.offsets = append(op.offsets, groupOffset{source, record.Offset(m.Next), m.Note})
				}
			}
		}
		if len(op.offsets) == 0 {
			return nil
		}
		if missing != nil {
			p.h.b.proposals.add(newCall(&joinGroupOp{space: op.space, name: op.name}))
		}
		// Under the lock, so that commits reach the journal in the order of their generations.
		pending.call = newCall(op)
		p.h.b.proposals.add(pending.call)
		return nil
	})
	if pending.call == nil && pending.err == nil { // each mark is refused
		pending.err = p.h.b.confirm(ctx)
	}
	return pending
}

func (p PeerGroup) checkMarks(ctx context.Context, marks []Mark) error {
	for i := range marks {
		marks[i].Err = p.g.MayReadLog(marks[i].Topic)
	}
	return cmp.Or(p.check(ctx), p.h.b.checkName("group", p.h.name))
}

func (m *Mark) checkValue() bool {
	if m.Err == nil && len(m.Note) > maxNoteBytes {
		m.Err = api.ErrTooLarge.Withf("the commit's metadata has %d bytes, past the limit of %d: send less", len(m.Note), maxNoteBytes)
	}
	return m.Err == nil
}

// find returns the mark's partition, unless the mark is refused.
func (m *Mark) find(s *space) (record.Source, bool) {
	if m.Err == nil {
		var t *topic
		if t, m.Err = s.partitioned(m.Topic, m.Index); m.Err == nil {
			return t.source(m.Index), true
		}
	}
	return record.Source{}, false
}

// Unmark deletes commits, but not those of a topic that a member reads.
func (p PeerGroup) Unmark(ctx context.Context, marks []Mark) error {
	if err := p.checkMarks(ctx, marks); err != nil {
		return err
	}
	op := &unmarkOp{space: p.g.n.name, name: p.h.name}
	err := p.h.visit(ctx, func(g *consumerGroup) error {
		for i := range marks {
			m := &marks[i]
			if source, ok := m.find(g.space); ok && g.members.Subscribes(m.Topic) {
				m.Err = api.ErrGroupActive.Withf("members of group %q read topic %q: stop them first", g.name, m.Topic)
			} else if ok {
				op.sources = append(op.sources, source)
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	return p.h.b.do(ctx, op)
}

type unmarkOp struct {
	space, name string
	sources     []record.Source
}

func (*unmarkOp) kind() opKind { return opUnmark }

func (op *unmarkOp) code(c *codec.Coder) {
	codec.String(c, &op.space)
	codec.String(c, &op.name)
	codec.Slice(c, &op.sources, queue.CodeSource)
}

func (op *unmarkOp) apply(m *machine) error {
	g, err := m.space(op.space).group(op.name)
	if err != nil {
		return err
	}
	for _, source := range op.sources {
		m.deleteOffset(g, source)
	}
	return nil
}
