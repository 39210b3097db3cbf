package broker

import (
	"context"
	"slices"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/machine"
	"github.com/fanlog/fanlog/internal/shard"
	"github.com/fanlog/fanlog/internal/storage/record"
)

// The machine judges a group's commits and gaps by what it has been told of the foreign partitions. So
// each operation that depends on those is preceded by a [machine.NoteSpansOp].

// tellSpans proposes those that are news to the machine, which takes them before any later operation.
func (b *Broker) tellSpans(v shard.View, spans []machine.Span) {
	if op := b.newsOf(v, spans); len(op.Spans) > 0 {
		b.shard.Propose(op)
	}
}

func (b *Broker) newsOf(v shard.View, spans []machine.Span) *machine.NoteSpansOp {
	op, told := new(machine.NoteSpansOp), map[machine.Span]bool{}
	for _, s := range spans {
		known := v.Span(s.Source)
		if known.Furthest(s) == known || told[s] {
			continue
		}
		told[s] = true
		op.Spans, op.Emptied = append(op.Spans, s), append(op.Emptied, b.foreign.emptied(s.Source).From(known.Next))
	}
	return op
}

// answeredSpans leaves out the partitions that have failed.
func answeredSpans(partitions []foreignPartition) (spans []machine.Span) {
	for i := range partitions {
		if partitions[i].failure == nil {
			spans = append(spans, partitions[i].span())
		}
	}
	return spans
}

// refresh measures partitions, and tells the machine of those that answer. Only a patient one fails for the others.
func (n namespace) refresh(ctx context.Context, partitions []foreignPartition, wanted measurement) error {
	if len(partitions) == 0 {
		return nil
	}
	n.measure(ctx, partitions, wanted)
	if err := firstFailure(partitions); err != nil && wanted.patient {
		return err
	}
	return n.b.shard.Read(n.b.shard.Provisional(ctx), func(v shard.View) error {
		n.b.tellSpans(v, answeredSpans(partitions))
		return nil
	})
}

// refreshTopics precedes an operation that ends groups' places in topics, so that their gaps are counted.
func (n namespace) refreshTopics(ctx context.Context, names ...string) error {
	if !n.b.Slice().IsWide() {
		return nil
	}
	var partitions []foreignPartition
	err := n.view(n.b.shard.Provisional(ctx), func(v shard.View, s machine.Namespace) error {
		groups, err := v.Groups(s, api.Page{Limit: 1})
		for _, name := range slices.Compact(slices.Sorted(slices.Values(names))) {
			if t, missing := s.Topic(name); missing == nil && len(groups) > 0 {
				partitions = n.b.appendForeign(partitions, t)
			}
		}
		return err
	})
	if err != nil {
		return err
	}
	return n.refresh(ctx, partitions, measurement{})
}

// spanForCommit returns the range of a partition that a member's commit is held to.
func (b *Broker) spanForCommit(v shard.View, source record.Source) machine.Span {
	if b.Slice().HasPartition(int(source.Partition)) {
		return v.Span(source)
	}
	return v.Span(source).Furthest(b.foreign.heard(source))
}

// measureForCommit asks only about the offsets that are not known to exist, which those of a poll are.
func (h groupHandle) measureForCommit(ctx context.Context, offsets api.Offsets) error {
	if !h.b.Slice().IsWide() {
		return nil
	}
	var doubtful []foreignPartition
	err := h.view(h.b.shard.Provisional(ctx), func(v shard.View, s machine.Namespace) error {
		for name, partitions := range offsets {
			for index, next := range partitions {
				t, missing := s.Partitioned(name, index)
				if missing == nil && !h.b.Slice().HasPartition(index) && (next < 0 || next > int64(h.b.spanForCommit(v, t.Source(index)).End)) {
					doubtful = append(doubtful, foreignPartitionOf(t, index))
				}
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	h.measure(ctx, doubtful, measurement{patient: true})
	return firstFailure(doubtful)
}

// measureForCommit returns what the machine needs to know to judge a Kafka client's offsets. Those in
// a slice that is absent are taken to exist.
func (k KafkaGroup) measureForCommit(ctx context.Context, offsets []CommittedOffset) (spans []machine.Span, _ error) {
	b := k.h.b
	if !b.Slice().IsWide() {
		return nil, nil
	}
	var partitions []foreignPartition
	committed := map[record.Source]record.Offset{}
	err := k.h.view(b.shard.Provisional(ctx), func(v shard.View, s machine.Namespace) error {
		g, missing := v.Group(s, k.h.name)
		starting := map[machine.Topic]bool{}
		for _, o := range offsets {
			t, unknown := s.Partitioned(o.Topic, o.Index)
			if o.Err != nil || unknown != nil {
				continue
			}
			_, repeated := committed[t.Source(o.Index)]
			committed[t.Source(o.Index)] = record.Offset(o.Next)
			switch {
			case repeated || starting[t]:
			case missing != nil || !g.Reads(t): // so the commit notes where all of the topic starts
				partitions, starting[t] = b.appendForeign(partitions, t), true
			case !b.Slice().HasPartition(o.Index):
				partitions = append(partitions, foreignPartitionOf(t, o.Index))
			}
		}
		return nil
	})
	k.h.measure(ctx, partitions, measurement{})
	for i := range partitions {
		span := partitions[i].span()
		if partitions[i].failure != nil {
			span.End = committed[span.Source]
		}
		spans = append(spans, span)
	}
	return spans, err
}

// measureGroups is the inspector's way to the foreign partitions: see [inspect.Inspector.MeasureGroups].
func (b *Broker) measureGroups(ctx context.Context, groups []api.GroupInfo) (outdated bool, _ error) {
	n := b.namespace(b.options.part.namespace)
	var partitions []foreignPartition
	var described []*api.GroupPartition
	err := n.lookup(b.shard.Provisional(ctx), func(s machine.Namespace) error {
		for _, g := range groups {
			for i := range g.Partitions {
				d := &g.Partitions[i]
				if t, missing := s.Partitioned(d.Topic, d.Partition); missing == nil && !b.Slice().HasPartition(d.Partition) {
					p := foreignPartitionOf(t, d.Partition)
					p.From = record.Offset(d.Next)
					partitions, described = append(partitions, p), append(described, d)
				}
			}
		}
		return nil
	})
	if err != nil || len(partitions) == 0 {
		return false, err
	}
	n.measure(ctx, partitions, measurement{Lag: true})
	var passed []machine.Span // by retention, so that a gap may have grown
	for i, d := range described {
		p := &partitions[i]
		if p.failure != nil {
			d.Latest = max(d.Latest, int64(b.foreign.heard(p.source).End))
			d.Lag, d.Unreachable = d.Latest-d.Next, true
			continue
		}
		if p.From < p.Start {
			passed = append(passed, p.span())
		}
		if p.From < p.Start || p.From > p.End {
			d.Next = int64(p.Start)
		}
		d.Latest, d.Lag = int64(p.End), p.Lag
	}
	if len(passed) == 0 || b.shard.IsFollowing() {
		return false, ctx.Err()
	}
	var news *machine.NoteSpansOp
	err = b.shard.Read(b.shard.Provisional(ctx), func(v shard.View) error {
		news = b.newsOf(v, passed)
		return nil
	})
	if err != nil || len(news.Spans) == 0 {
		return true, err
	}
	return true, b.shard.Do(ctx, news)
}
