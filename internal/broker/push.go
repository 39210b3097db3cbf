package broker

import (
	"context"
	"time"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/delivery/push"
	"github.com/fanlog/fanlog/internal/machine"
	"github.com/fanlog/fanlog/internal/machine/queue"
	"github.com/fanlog/fanlog/internal/shard"
)

// servePushes has the shard run a pusher for each queue that has a push.
func (b *Broker) servePushes() {
	network := push.NewNetwork(b.options.PushDialer, b.Buffers())
	b.shard.PushBy(func(name machine.QueueName, config api.Push) shard.Pusher {
		q := pushedQueue{b.Guard(b.auth.Owner(), name.Namespace).queue(name.Name)}
		return push.New(q, config, network, b.options.Logger.With("namespace", name.Namespace, "queue", name.Name))
	})
}

// pushedQueue is a queue as its pusher sees it. Other consumers wait for a broker that has
// stopped to come back, but this one is part of it, and must end.
type pushedQueue struct{ queueGuard }

func (q pushedQueue) unlessStopped(err error) error {
	if err != nil && q.q.b.shard.Running(context.Background()) != nil {
		return api.ErrClosed
	}
	return err
}

func (q pushedQueue) Complete(ctx context.Context, receipts ...api.Receipt) error {
	return q.unlessStopped(q.queueGuard.Complete(ctx, receipts...))
}

func (q pushedQueue) Fail(ctx context.Context, failure api.Failure, receipts ...api.Receipt) error {
	return q.unlessStopped(q.queueGuard.Fail(ctx, failure, receipts...))
}

func (q pushedQueue) Release(ctx context.Context, receipts ...api.Receipt) error {
	return q.unlessStopped(q.queueGuard.Release(ctx, receipts...))
}

func (q pushedQueue) Postpone(ctx context.Context, wait time.Duration, receipt api.Receipt) error {
	id, err := q.q.id(q.q.b.shard.Provisional(ctx))
	if err != nil {
		return err
	}
	return q.q.b.shard.Do(ctx, &machine.SettleOp{Queue: id, Settlement: queue.Settlement{
		Verb: Release, Receipts: queue.Ranges([]api.Receipt{receipt}), Failure: api.Failure{RetryAfter: wait},
	}})
}

func (q pushedQueue) IsLastAttempt(ctx context.Context, attempt int) bool {
	_, config, err := q.q.find(q.q.b.shard.Provisional(ctx))
	return err == nil && config.MaxAttempts > 0 && attempt >= config.MaxAttempts
}
