package main

import (
	"context"

	"github.com/fanlog/fanlog/bench/contestant"
)

func publishRows() []row {
	batched := ofMixed(each(publishRate(mixed()), durable...))
	aim(batched, target{floor: 4, goal: 6}, contestant.RedisFsync)
	aim(batched, target{goal: 4}, contestant.JetStreamFsync)
	aim(batched, target{goal: 2}, contestant.Redis, contestant.JetStream)

	synced := []*contestant.Contestant{contestant.Fanlog, contestant.RedisFsync, contestant.JetStreamFsync}
	many := ofMixed(each(publishRate(mixedSingly(64)), synced...))
	aim(many, target{floor: 1, goal: 1.5}, contestant.RedisFsync)
	aim(many, target{goal: 1}, contestant.JetStreamFsync)

	lone := aim(each(publishRate(singly(1)), synced...), target{goal: 1}, synced[1:]...)
	replicated := aim(each(publishRate(batches()), contestant.FanlogCluster, contestant.JetStreamCluster), target{goal: 3}, contestant.JetStreamCluster)
	return []row{
		{"publish-batch", "mixed durable publish, batches of 500 on 4 connections", perSecond, batched},
		{"publish-64", "mixed durable publish, one at a time on 64 connections", perSecond, many},
		{"publish-1", "durable publish, one at a time on one connection", perSecond, lone},
		{"cluster-batch", "publish to three nodes, batches of 500 on 4 connections", perSecond, replicated},
	}
}

func singly(publishers int) workload {
	w := batches()
	w.publishers, w.batch = publishers, 1
	return w
}

func accessRows() []row {
	withAndWithout := []*contestant.Contestant{contestant.FanlogWithRules, contestant.Fanlog}
	return []row{
		{"rules-batch", "publish with access rules and without, batches of 500 on 4 connections", perSecond, each(publishRate(batches()), withAndWithout...)},
		{"rules-64", "publish with access rules and without, one at a time on 64 connections", perSecond, each(publishRate(singly(64)), withAndWithout...)},
	}
}

// publishRate publishes at full speed while nothing reads.
func publishRate(w workload) measure {
	return func(ctx context.Context, t *trial) (result, error) {
		c, err := t.prepare(ctx, w)
		if err != nil {
			return result{}, err
		}
		took, err := t.timed(func() error { return c.publish(ctx, c.during(t.duration)) })
		if err != nil {
			return result{}, err
		}
		return took.rate(c.published()), t.readBack(ctx, w.Layout, w.newCheck(), c.published())
	}
}
