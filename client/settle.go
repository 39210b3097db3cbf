package client

import (
	"context"
	"time"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/protocol/wire"
)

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
	c := newCall(6, "FL.COMPLETE", q.namespace, q.name)
	c.request.Receipts(receipts)
	c.request.String("PUBLISH")
	c.request.Messages(messages)
	reply, err := q.pipeline.do(ctx, c)
	if err != nil {
		return nil, err
	}
	results, err := wire.ParseResults(nil, reply.Bytes)
	if err != nil {
		return nil, q.pipeline.dialer.outcomeUnknown(unreadable(err))
	}
	return results, nil
}

func (q queue) settle(ctx context.Context, verb string, receipts []api.Receipt, more ...string) error {
	c := newCall(4+len(more), verb, q.namespace, q.name)
	c.request.Receipts(receipts)
	for _, word := range more {
		c.request.String(word)
	}
	_, err := q.pipeline.do(ctx, c)
	return err
}
