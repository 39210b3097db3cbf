package client

import (
	"context"
	"fmt"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/protocol/wire"
)

func (r remote) Publish(ctx context.Context, m api.Message) (api.PublishResult, error) {
	var room [1]api.PublishResult
	results, err := r.publish(ctx, []api.Message{m}, room[:])
	if err != nil {
		return api.PublishResult{}, err
	}
	return results[0], nil
}

func (r remote) PublishBatch(ctx context.Context, messages []api.Message) ([]api.PublishResult, error) {
	return r.publish(ctx, messages, nil)
}

func (r remote) publish(ctx context.Context, messages []api.Message, room []api.PublishResult) ([]api.PublishResult, error) {
	switch whole, isWide, err := r.widened(ctx); {
	case err != nil:
		return nil, err
	case isWide:
		return whole.PublishBatch(ctx, messages)
	}
	reply, err := paced(ctx, func() (wire.Reply, error) {
		return r.send(ctx, func() *call {
			c := newCall(3+producerWords, "FL.PUBLISH", r.namespace)
			c.numbered = true
			c.request.Messages(messages)
			return c
		})
	})
	if err != nil {
		return nil, err
	}
	results, err := wire.ParseResults(room, reply.Bytes)
	if err == nil && len(results) != len(messages) {
		err = fmt.Errorf("it has %d results for %d messages", len(results), len(messages))
	}
	if err != nil {
		return nil, r.router.dialer.outcomeUnknown(unreadable(err))
	}
	return results, nil
}
