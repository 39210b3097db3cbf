package broker

import (
	"context"
	"slices"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/machine"
	"github.com/fanlog/fanlog/internal/shard"
)

// Before a deletion with a condition, the first slice looks at all. What is published between the
// look and the deletion goes with a queue, and stays in the queues of a topic.

func (q queueHandle) checkAllSlices(ctx context.Context, options api.DeleteQueueOptions) error {
	if !q.b.Slice().IsWide() || (!options.IfEmpty && options.AtMost == nil) {
		return nil
	}
	info, err := q.asOwner().QueueNamed(q.name).Info(ctx)
	if err != nil {
		return err
	}
	return q.deletion(options).Check(info.Counts.Unfinished())
}

func (h topicHandle) checkAllSlices(ctx context.Context, info api.TopicInfo, options api.DeleteTopicOptions) error {
	if !h.b.Slice().IsWide() {
		return nil
	}
	if options.IfEmpty && slices.ContainsFunc(info.Partitions, func(p api.PartitionInfo) bool { return p.Earliest < p.Latest }) {
		return machine.TopicNotEmpty(h.name)
	}
	if options.Force {
		return nil
	}
	var needing []string
	for _, id := range h.b.Placement().ShardsOf(h.namespace.name) {
		own, err := callQueuesNeeding.in(ctx, Callee{Shard: id}, h.guard, h.name)
		if err != nil {
			return err
		}
		needing = append(needing, own...)
	}
	slices.Sort(needing)
	if len(needing) > 0 {
		return machine.TopicInUse(h.name, slices.Compact(needing))
	}
	return nil
}

var callQueuesNeeding = declareCall("queues needing", func(ctx context.Context, g Guard, topic string) (names []string, _ error) {
	err := g.n.view(ctx, func(v shard.View, n machine.Namespace) error {
		if t, missing := n.Topic(topic); missing == nil {
			names = v.QueuesNeeding(t)
		}
		return nil
	})
	return names, err
})
