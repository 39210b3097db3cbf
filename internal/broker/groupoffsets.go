package broker

import (
	"context"
	"maps"
	"slices"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/machine"
	"github.com/fanlog/fanlog/internal/shard"
	"github.com/fanlog/fanlog/internal/storage/record"
)

func setOffset(offsets api.Offsets, topic string, partition int, next record.Offset) {
	if offsets[topic] == nil {
		offsets[topic] = map[int]int64{}
	}
	offsets[topic][partition] = int64(next)
}

func (h groupHandle) Offsets(ctx context.Context) (api.Offsets, error) {
	if err := h.mayUse(ctx); err != nil {
		return nil, err
	}
	offsets := api.Offsets{}
	err := h.visit(ctx, func(_ shard.View, g shard.Group) error {
		for topic, commit := range g.Commits {
			if commit.Next >= 0 {
				setOffset(offsets, topic, int(commit.Source.Partition), commit.Next)
			}
		}
		return nil
	})
	return offsets, err
}

// Commit proposes under the lock that admits it, so that commits reach the
// journal in the order of their generations.
func (h groupHandle) Commit(ctx context.Context, memberID string, generation int64, offsets api.Offsets) error {
	if err := h.mayUse(ctx, slices.Sorted(maps.Keys(offsets))...); err != nil {
		return err
	}
	if err := h.measureForCommit(ctx, offsets); err != nil {
		return err
	}
	op := &machine.CommitOp{Namespace: h.namespace.name, Name: h.name}
	var call *shard.Call
	err := h.visit(h.b.shard.Provisional(ctx), func(v shard.View, g shard.Group) error {
		if err := g.Members.Admit(h.b.Now(), memberID, generation, offsets); err != nil {
			return err
		}
		var foreign []machine.Span
		for name, partitions := range offsets {
			t, _ := g.Namespace().Topic(name) // a member has partitions of it
			for index, next := range partitions {
				span := h.b.spanForCommit(v, t.Source(index))
				if next < 0 || next > int64(span.End) {
					return outOfSpan("commit", name, span, next)
				}
				if !h.b.Slice().HasPartition(index) {
					foreign = append(foreign, span)
				}
				op.Offsets = append(op.Offsets, machine.GroupOffset{Source: t.Source(index), Next: record.Offset(next)})
			}
		}
		h.b.tellSpans(v, foreign)
		call = h.b.shard.Propose(op)
		return nil
	})
	if err == nil {
		_, err = call.Wait(ctx)
	}
	return h.forMember(err, memberID)
}
