package broker

import (
	"context"
	"slices"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/machine"
	"github.com/fanlog/fanlog/internal/rules/slice"
	"github.com/fanlog/fanlog/internal/shard"
)

// checkCondition refuses a deletion that has one, unless a single shard can judge it.
func (b *Broker) checkCondition(ifEmpty bool, atMost *int64) error {
	if err := checkAtMost(atMost); err != nil {
		return err
	}
	if b.Slice().IsWide() && (ifEmpty || atMost != nil) {
		return slice.ErrConditionalDeletion
	}
	return nil
}

// checkUnneeded looks at all slices before a topic is deleted. What is published between
// the look and the deletion stays in the queues that have got it.
func (h topicHandle) checkUnneeded(ctx context.Context, options api.DeleteTopicOptions) error {
	if !h.b.Slice().IsWide() || options.Force {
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
