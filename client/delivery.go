package client

import (
	"context"
	"time"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/delivery/consume"
	"github.com/fanlog/fanlog/internal/protocol/admin"
	"github.com/fanlog/fanlog/internal/protocol/jsonform"
	"github.com/fanlog/fanlog/internal/protocol/wire"
)

func (q queue) Consume(ctx context.Context, handle api.Handler, options ...api.ConsumeOption) error {
	return consume.Queue(ctx, q, handle, options...)
}

func (q queue) Pull(ctx context.Context, options api.PullOptions) ([]api.Delivery, error) {
	switch whole, isWide, err := q.widened(ctx); {
	case err != nil:
		return nil, err
	case isWide:
		return whole.Pull(ctx, options)
	}
	if options.Streaming {
		if err := q.tie(ctx, (*pipeline).bind, options.Consumer); err != nil {
			return nil, err
		}
	}
	ctx, leave, err := q.router.enter(ctx)
	if err != nil {
		return nil, err
	}
	defer leave()
	r := change("FL.PULL", q.namespace, q.name).with(jsonform.FromPullOptions(options)).waiting(options.Wait > 0)
	if options.Buffer != nil {
		r.room = &options.Buffer.Bytes
	}
	reply, err := q.route(ctx, func(s *shard) (wire.Reply, error) { return s.pool.doEntered(ctx, r) })
	if err != nil {
		return nil, err
	}
	deliveries, err := wire.ParseDeliveriesInto(options.Buffer, reply.Bytes)
	if ctx.Err() == nil {
		return deliveries, unreadable(err)
	}
	return nil, q.giveBack(ctx, deliveries)
}

// tie binds or unbinds a consumer, on the pipeline of the queue's shard.
func (q queue) tie(ctx context.Context, change func(*pipeline, context.Context, consumerBinding) error, consumer string) error {
	_, err := q.route(ctx, func(s *shard) (wire.Reply, error) {
		return wire.Reply{}, change(s.pipeline, ctx, consumerBinding{q.namespace, q.name, consumer})
	})
	return err
}

// giveBack releases what a pull got after its context had ended, and returns
// the pull's error.
func (q queue) giveBack(ctx context.Context, deliveries []api.Delivery) error {
	if len(deliveries) == 0 {
		return ended(ctx)
	}
	receipts := make([]api.Receipt, len(deliveries))
	for i := range deliveries {
		receipts[i] = deliveries[i].Receipt
	}
	releasing, cancel := context.WithTimeout(context.WithoutCancel(ctx), releaseTime)
	defer cancel()
	if q.Release(releasing, receipts...) != nil {
		return q.router.dialer.outcomeUnknown(ended(ctx))
	}
	return ended(ctx)
}

// releaseTime is how long giveBack may keep a caller whose context has ended.
const releaseTime = 4 * closeTimeout

func (q queue) Leave(ctx context.Context, consumer string) error {
	switch whole, isWide, err := q.widened(ctx); {
	case err != nil:
		return err
	case isWide:
		return whole.Leave(ctx, consumer)
	}
	if err := q.run(ctx, admin.LeaveQueue.RESP(consumer, q.name)); err != nil {
		return err
	}
	// The consumer has left either way, and a binding ends with its connection.
	_ = q.tie(ctx, (*pipeline).unbind, consumer)
	return nil
}

func (q queue) Complete(ctx context.Context, receipts ...api.Receipt) error {
	return q.settle(ctx, "FL.COMPLETE", receipts)
}

func (q queue) Release(ctx context.Context, receipts ...api.Receipt) error {
	return q.settle(ctx, "FL.RELEASE", receipts)
}

func (q queue) Extend(ctx context.Context, lease time.Duration, receipts ...api.Receipt) error {
	return q.settle(ctx, "FL.EXTEND", receipts, lease.String())
}

func (q queue) Fail(ctx context.Context, failure api.Failure, receipts ...api.Receipt) error {
	more := []string{failure.Error, "RETRY_AFTER", failure.RetryAfter.String()}
	if failure.Final {
		more = append(more, "FINAL")
	}
	return q.settle(ctx, "FL.FAIL", receipts, more...)
}

// CompleteAndPublish returns no results if the client had to repeat the call
// and the first one had got through.
func (q queue) CompleteAndPublish(ctx context.Context, receipts []api.Receipt, messages []api.Message) ([]api.PublishResult, error) {
	switch whole, isWide, err := q.widened(ctx); {
	case err != nil:
		return nil, err
	case isWide:
		return whole.CompleteAndPublish(ctx, receipts, messages)
	}
	reply, err := q.send(ctx, func() *call {
		c := newCall(6, "FL.COMPLETE", q.namespace, q.name)
		c.request.Receipts(receipts)
		c.request.String("PUBLISH")
		c.request.Messages(messages)
		return c
	})
	if err != nil {
		return nil, err
	}
	results, err := wire.ParseResults(nil, reply.Bytes)
	if err != nil {
		return nil, q.router.dialer.outcomeUnknown(unreadable(err))
	}
	return results, nil
}

func (q queue) settle(ctx context.Context, verb string, receipts []api.Receipt, more ...string) error {
	switch whole, isWide, err := q.widened(ctx); {
	case err != nil:
		return err
	case isWide:
		return whole.Settle(ctx, receipts, func(ctx context.Context, in api.Queue, own []api.Receipt) error {
			return in.(queue).settle(ctx, verb, own, more...)
		})
	}
	_, err := q.send(ctx, func() *call {
		c := newCall(4+len(more), verb, q.namespace, q.name)
		c.request.Receipts(receipts)
		for _, word := range more {
			c.request.String(word)
		}
		return c
	})
	return err
}
