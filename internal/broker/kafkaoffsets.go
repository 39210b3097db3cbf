package broker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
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

// CommittedOffset is a group's commit in one partition.
type CommittedOffset struct {
	coordinator.Partition
	// Next may be any number, as in Kafka. For other readers a negative one is no commit.
	Next int64
	// Note is the consumer's own, and lasts until the next commit.
	Note string
	// Err is set by a call that refuses this offset alone.
	Err error
}

// CommittedOffsets returns the group's commits, sorted. A group that does not exist has none.
func (k KafkaGroup) CommittedOffsets(ctx context.Context) (offsets []CommittedOffset, err error) {
	if err := k.h.mayUse(ctx); err != nil {
		return nil, err
	}
	err = k.h.visit(ctx, func(_ shard.View, g shard.Group) error {
		for topic, commit := range g.Commits {
			at := coordinator.Partition{Topic: topic, Index: int(commit.Source.Partition)}
			offsets = append(offsets, CommittedOffset{Partition: at, Next: int64(commit.Next), Note: commit.Note})
		}
		return nil
	})
	if errors.Is(err, api.ErrNotFound) {
		return nil, nil
	}
	slices.SortFunc(offsets, func(a, b CommittedOffset) int {
		return cmp.Or(strings.Compare(a.Topic, b.Topic), cmp.Compare(a.Index, b.Index))
	})
	return offsets, err
}

// Commit proposes the offsets that it does not refuse. It is for a member, or else,
// with no id and a negative generation, for anyone while the group has no members;
// that creates the group. It keeps the notes' memory.
//
// The second kind is how Kafka's tools move offsets, but also how a consumer commits that assigns its own
// partitions. So the audit trail gets it unless it is habitual for its connection, and moves no offset back.
func (k KafkaGroup) Commit(ctx context.Context, who coordinator.KafkaMember, generation int64, offsets []CommittedOffset, habitual bool) *Pending {
	if err := k.checkOffsets(ctx, offsets); err != nil {
		return &Pending{err: k.h.b.shard.ConfirmRefusal(err)}
	}
	foreign, err := k.measureForCommit(ctx, offsets)
	if err != nil {
		return &Pending{err: err}
	}
	op, pending := &machine.CommitOp{Namespace: k.h.namespace.name, Name: k.h.name}, &Pending{}
	audited := ctx
	if generation < 0 {
		audited = k.h.audit(ctx, "group.set_offsets", k.h.name, describeOffsets(offsets))
	}
	pending.err = k.h.view(k.h.b.shard.Provisional(ctx), func(v shard.View, s machine.Namespace) error {
		members := coordinator.New(k.h.name, 0)
		g, missing := v.Group(s, k.h.name)
		if missing == nil {
			members = g.Members
		}
		if err := members.AdmitKafkaCommit(k.h.b.Now(), who, generation); err != nil {
			return err
		}
		for i := range offsets {
			if m := &offsets[i]; m.checkValue() {
				if source, ok := m.find(s); ok {
					op.Offsets = append(op.Offsets, machine.GroupOffset{Source: source, Next: record.Offset(m.Next), Note: m.Note})
				}
			}
		}
		if len(op.Offsets) == 0 {
			return nil
		}
		k.h.b.tellSpans(v, foreign)
		if missing != nil {
			k.h.b.shard.Propose(&machine.JoinGroupOp{Namespace: op.Namespace, Name: op.Name})
		} else if generation < 0 && habitual && !rewinds(g, op.Offsets) {
			audited = ctx
		}
		// Under the lock, so that commits reach the journal in the order of their generations.
		pending.call = k.h.b.shard.ProposeFor(audited, op)
		return nil
	})
	if pending.call == nil && pending.err == nil { // each offset is refused
		pending.err = k.h.b.shard.Leads(ctx)
	}
	return pending
}

// rewinds reports whether any of the offsets is before the group's commit.
func rewinds(g shard.Group, offsets []machine.GroupOffset) bool {
	next := make(map[record.Source]record.Offset, len(offsets))
	for _, o := range offsets {
		next[o.Source] = o.Next
	}
	for _, commit := range g.Commits {
		if to, moved := next[commit.Source]; moved && to < commit.Next {
			return true
		}
	}
	return false
}

func describeOffsets(offsets []CommittedOffset) string {
	asked := api.Offsets{}
	for _, o := range offsets {
		if o.Err == nil {
			setOffset(asked, o.Topic, o.Index, record.Offset(o.Next))
		}
	}
	return describe(asked)
}

func (k KafkaGroup) checkOffsets(ctx context.Context, offsets []CommittedOffset) error {
	for i := range offsets {
		offsets[i].Err = k.h.guard.MayReadLog(offsets[i].Topic)
	}
	return cmp.Or(k.h.mayUse(ctx), k.h.b.checkName("group", k.h.name))
}

func (m *CommittedOffset) checkValue() bool {
	if m.Err == nil && len(m.Note) > maxNoteBytes {
		m.Err = api.ErrTooLarge.Withf("the commit's metadata has %d bytes, past the limit of %d: send less", len(m.Note), maxNoteBytes)
	}
	return m.Err == nil
}

// find returns the offset's partition, unless the offset is refused.
func (m *CommittedOffset) find(s machine.Namespace) (record.Source, bool) {
	if m.Err == nil {
		var t machine.Topic
		t, m.Err = s.Partitioned(m.Topic, m.Index)
		if m.Err == nil {
			return t.Source(m.Index), true
		}
	}
	return record.Source{}, false
}

// DeleteOffsets deletes commits, but not those of a topic that a member reads.
func (k KafkaGroup) DeleteOffsets(ctx context.Context, offsets []CommittedOffset) error {
	if err := k.checkOffsets(ctx, offsets); err != nil {
		return err
	}
	var topics []string
	for i := range offsets {
		topics = append(topics, offsets[i].Topic)
	}
	if err := k.h.refreshTopics(ctx, topics...); err != nil {
		return err
	}
	op := &machine.DeleteOffsetsOp{Namespace: k.h.namespace.name, Name: k.h.name}
	err := k.h.visit(ctx, func(_ shard.View, g shard.Group) error {
		for i := range offsets {
			m := &offsets[i]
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
	return k.h.b.shard.Do(k.h.audit(ctx, "group.delete_offsets", k.h.name, fmt.Sprintf("partitions: %d", len(op.Sources))), op)
}
