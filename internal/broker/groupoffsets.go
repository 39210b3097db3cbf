package broker

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/machine"
	"github.com/fanlog/fanlog/internal/shard"
	"github.com/fanlog/fanlog/internal/storage/log"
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
	op := &machine.CommitOp{Namespace: h.namespace.name, Name: h.name}
	var call *shard.Call
	err := h.visit(h.b.shard.Provisional(ctx), func(_ shard.View, g shard.Group) error {
		if err := g.Members.Admit(h.b.Now(), memberID, generation, offsets); err != nil {
			return err
		}
		for name, partitions := range offsets {
			t, _ := g.Namespace().Topic(name) // a member has partitions of it
			for index, next := range partitions {
				if p := h.b.shard.Partition(t.Source(index)); next < 0 || next > int64(p.End()) {
					return outOfRange("commit", name, p, next)
				}
				op.Offsets = append(op.Offsets, machine.GroupOffset{Source: t.Source(index), Next: record.Offset(next)})
			}
		}
		call = h.b.shard.Propose(op)
		return nil
	})
	if err == nil {
		_, err = call.Wait(ctx)
	}
	return h.forMember(err, memberID)
}

func (h groupHandle) Reset(ctx context.Context, o api.ResetOptions) (api.Offsets, error) {
	topics := append(slices.Sorted(maps.Keys(o.Offsets)), o.Topics...)
	if err := h.mayUse(ctx, topics...); err != nil {
		return nil, err
	}
	exact := len(o.Offsets) > 0
	switch toAnEnd := o.To == api.Earliest || o.To == api.Latest; {
	case exact && (len(o.Topics) > 0 || o.To != 0 || !o.Since.IsZero()):
		return nil, api.ErrInvalid.Withf("offsets names each partition and where it goes: leave out topics, to and since")
	case exact:
	case o.Since.IsZero() && !toAnEnd:
		return nil, api.ErrInvalid.Withf("a reset needs to be told where to: give earliest, latest or a time")
	case !o.Since.IsZero() && o.To != 0:
		return nil, api.ErrInvalid.Withf("to and since both say where to reset: give one or the other")
	}
	partitions, err := h.partitionsToReset(ctx, topics, o.DryRun)
	if err == nil {
		err = checkOffsets(o.Offsets, partitions)
	}
	if err != nil {
		return nil, err
	}
	op, offsets := &machine.ResetGroupOp{Namespace: h.namespace.name, Name: strings.Clone(h.name)}, api.Offsets{}
	for name, topic := range partitions {
		for index, p := range topic {
			to, named := o.Offsets[name][index]
			if exact && !named {
				continue
			}
			next, err := startOf(name, p, api.ReadOptions{Offset: cmp.Or(o.To, to), Since: o.Since})
			if err != nil {
				return nil, err
			}
			op.Offsets = append(op.Offsets, machine.GroupOffset{Source: p.Source(), Next: next})
			setOffset(offsets, name, index, next)
		}
	}
	if o.DryRun {
		return offsets, nil
	}
	if err := h.b.shard.Do(h.audit(ctx, "group.reset", h.name, describe(offsets)), op); err != nil {
		return nil, err
	}
	return offsets, nil
}

// checkOffsets refuses a partition that does not exist, and an offset outside its range.
func checkOffsets(offsets api.Offsets, partitions map[string][]*log.Partition) error {
	for name, topic := range offsets {
		for index, next := range topic {
			if index < 0 || index >= len(partitions[name]) {
				return api.ErrInvalid.Withf("topic %q has no partition %d: use one from 0 to %d", name, index, len(partitions[name])-1)
			}
			if p := partitions[name][index]; next < int64(p.Start()) || next > int64(p.End()) {
				return outOfRange("reset to", name, p, next)
			}
		}
	}
	return nil
}

// partitionsToReset returns those of the named topics, or else of all that the group has read.
func (h groupHandle) partitionsToReset(ctx context.Context, names []string, dryRun bool) (map[string][]*log.Partition, error) {
	err := h.visit(ctx, func(v shard.View, g shard.Group) error {
		if len(names) == 0 {
			names = g.Topics()
		}
		if dryRun {
			return nil
		}
		return checkIdle(v, g)
	})
	// A group can be given its start before its first member.
	if err != nil && (len(names) == 0 || !errors.Is(err, api.ErrNotFound)) {
		return nil, err
	}
	partitions := map[string][]*log.Partition{}
	return partitions, h.lookup(ctx, func(s machine.Namespace) error {
		for _, name := range names {
			t, err := s.Topic(name)
			if err != nil {
				return err
			}
			partitions[name] = make([]*log.Partition, t.Config().Partitions)
			for index := range partitions[name] {
				partitions[name][index] = h.b.shard.Partition(t.Source(index))
			}
		}
		return nil
	})
}
