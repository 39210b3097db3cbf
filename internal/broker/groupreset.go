package broker

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/machine"
	"github.com/fanlog/fanlog/internal/shard"
	"github.com/fanlog/fanlog/internal/storage/record"
)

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
	sources, err := h.partitionsToReset(ctx, topics, o.DryRun)
	if err == nil {
		err = checkPartitions(o.Offsets, sources)
	}
	if err != nil {
		return nil, err
	}
	foreign, err := h.measureForReset(ctx, sources, o)
	if err != nil {
		return nil, err
	}
	op, offsets := &machine.ResetGroupOp{Namespace: h.namespace.name, Name: strings.Clone(h.name)}, api.Offsets{}
	for name, topic := range sources {
		for index, source := range topic {
			to, named := o.Offsets[name][index]
			if exact && !named {
				continue
			}
			p, isForeign := foreign[source]
			if !isForeign {
				p, err = h.b.measureOwn(name, source, o.Since)
			}
			if err != nil {
				return nil, err
			}
			next := p.AtSince
			switch {
			case exact && (to < int64(p.Start) || to > int64(p.End)):
				return nil, outOfSpan("reset to", name, machine.Span{Source: source, Next: p.Start, End: p.End}, to)
			case exact:
				next = record.Offset(to)
			case o.To == api.Earliest:
				next = p.Start
			case o.To == api.Latest:
				next = p.End
			}
			op.Offsets = append(op.Offsets, machine.GroupOffset{Source: source, Next: next})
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

// checkPartitions refuses one that does not exist.
func checkPartitions(offsets api.Offsets, sources map[string][]record.Source) error {
	for name, topic := range offsets {
		for index := range topic {
			if index < 0 || index >= len(sources[name]) {
				return api.ErrInvalid.Withf("topic %q has no partition %d: use one from 0 to %d", name, index, len(sources[name])-1)
			}
		}
	}
	return nil
}

func (b *Broker) measureOwn(topic string, source record.Source, since time.Time) (measuredPartition, error) {
	p := b.shard.Partition(source)
	if p == nil {
		return measuredPartition{}, machine.NoTopic(topic)
	}
	return measureLog(p, since)
}

// measureForReset returns the foreign partitions that a reset moves.
func (h groupHandle) measureForReset(ctx context.Context, sources map[string][]record.Source, o api.ResetOptions) (map[record.Source]measuredPartition, error) {
	var moved, others []foreignPartition
	for name, topic := range sources {
		for index, source := range topic {
			p := foreignPartition{askedPartition: askedPartition{Topic: name, Index: index}, source: source}
			switch _, named := o.Offsets[name][index]; {
			case h.b.Slice().HasPartition(index):
			case named || len(o.Offsets) == 0:
				moved = append(moved, p)
			default: // the group may be beginning to read their topic
				others = append(others, p)
			}
		}
	}
	if err := cmp.Or(h.refresh(ctx, others, measurement{}), h.refresh(ctx, moved, measurement{Since: o.Since, patient: true})); err != nil {
		return nil, err
	}
	measured := map[record.Source]measuredPartition{}
	for _, p := range moved {
		measured[p.source] = p.measuredPartition
	}
	return measured, nil
}

// partitionsToReset returns those of the named topics, or else of all that the group has read.
func (h groupHandle) partitionsToReset(ctx context.Context, names []string, dryRun bool) (map[string][]record.Source, error) {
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
	partitions := map[string][]record.Source{}
	return partitions, h.lookup(ctx, func(s machine.Namespace) error {
		for _, name := range names {
			t, err := s.Topic(name)
			if err != nil {
				return err
			}
			partitions[name] = make([]record.Source, t.Config().Partitions)
			for index := range partitions[name] {
				partitions[name][index] = t.Source(index)
			}
		}
		return nil
	})
}
