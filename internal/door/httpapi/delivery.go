package httpapi

import (
	"time"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/protocol/jsonform"
)

// onQueue hands a handler the queue that the path names.
func onQueue[In, Out any](handle func(*call, api.Queue, In) (Out, error)) func(*call, In) (Out, error) {
	return func(c *call, in In) (out Out, err error) {
		q, err := c.broker.Queue(c.door.broker.Provisional(c.ctx), c.param("queue"))
		if err != nil {
			return out, err
		}
		return handle(c, q, in)
	}
}

func pull(c *call, q api.Queue, in jsonform.PullOptions) (jsonform.Deliveries, error) {
	options := in.API()
	deliveries, err := longPoll(c, options.Wait, q.Pull, options)
	return jsonform.FromDeliveries(deliveries), err
}

func complete(c *call, q api.Queue, in jsonform.Complete) (out jsonform.PublishResults, err error) {
	messages, err := in.Messages()
	if err != nil {
		return out, err
	}
	if len(messages) == 0 {
		return jsonform.FromPublishResults(nil), q.Complete(c.ctx, in.Receipts...)
	}
	results, err := q.CompleteAndPublish(c.ctx, in.Receipts, c.traced(messages...))
	return jsonform.FromPublishResults(results), err
}

func fail(c *call, q api.Queue, in jsonform.Fail) (nothing, error) {
	return nothing{}, q.Fail(c.ctx, in.Failure(), in.Receipts...)
}

func release(c *call, q api.Queue, in jsonform.Release) (nothing, error) {
	return nothing{}, q.Release(c.ctx, in.Receipts...)
}

func extend(c *call, q api.Queue, in jsonform.Extend) (nothing, error) {
	return nothing{}, q.Extend(c.ctx, time.Duration(in.Lease), in.Receipts...)
}
