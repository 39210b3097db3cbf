package broker

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/machine"
	coordinator "github.com/fanlog/fanlog/internal/machine/group"
	"github.com/fanlog/fanlog/internal/shard"
	"github.com/fanlog/fanlog/internal/storage/record"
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
	err = p.h.visit(ctx, func(_ shard.View, g shard.Group) error {
		for topic, commit := range g.Commits {
			at := coordinator.Partition{Topic: topic, Index: int(commit.Source.Partition)}
			marks = append(marks, Mark{Partition: at, Next: int64(commit.Next), Note: commit.Note})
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
		return &Pending{err: p.h.b.shard.ConfirmRefusal(err)}
	}
	op, pending := &machine.CommitOp{Namespace: p.g.n.name, Name: p.h.name}, &Pending{}
	pending.err = p.h.view(p.h.b.shard.Provisional(ctx), func(v shard.View, s machine.Namespace) error {
		members := coordinator.New(p.h.name, 0)
		g, missing := v.Group(s, p.h.name)
		if missing == nil {
			members = g.Members
		}
		if err := members.AdmitPeer(p.h.b.Now(), who, generation); err != nil {
			return err
		}
		for i := range marks {
			if m := &marks[i]; m.checkValue() {
				if source, ok := m.find(s); ok {
					op.Offsets = append(op.Offsets, machine.GroupOffset{Source: source, Next: record.Offset(m.Next), Note: m.Note})
				}
			}
		}
		if len(op.Offsets) == 0 {
			return nil
		}
		if missing != nil {
			p.h.b.shard.Propose(&machine.JoinGroupOp{Namespace: op.Namespace, Name: op.Name})
		}
		// Under the lock, so that commits reach the journal in the order of their generations.
		pending.call = p.h.b.shard.Propose(op)
		return nil
	})
	if pending.call == nil && pending.err == nil { // each mark is refused
		pending.err = p.h.b.shard.Leads(ctx)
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
func (m *Mark) find(s machine.Namespace) (record.Source, bool) {
	if m.Err == nil {
		var t machine.Topic
		t, m.Err = s.Partitioned(m.Topic, m.Index)
		if m.Err == nil {
			return t.Source(m.Index), true
		}
	}
	return record.Source{}, false
}

// Unmark deletes commits, but not those of a topic that a member reads.
func (p PeerGroup) Unmark(ctx context.Context, marks []Mark) error {
	if err := p.checkMarks(ctx, marks); err != nil {
		return err
	}
	op := &machine.DeleteOffsetsOp{Namespace: p.g.n.name, Name: p.h.name}
	err := p.h.visit(ctx, func(_ shard.View, g shard.Group) error {
		for i := range marks {
			m := &marks[i]
			if source, ok := m.find(g.Namespace()); ok && g.Members.Subscribes(m.Topic) {
				m.Err = api.ErrGroupActive.Withf("members of group %q read topic %q: stop them first", g.Name(), m.Topic)
			} else if ok {
				op.Sources = append(op.Sources, source)
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	return p.h.b.shard.Do(ctx, op)
}
