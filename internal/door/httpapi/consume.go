package httpapi

import (
	"context"
	"time"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/protocol/jsonform"
)

func read(c *call, t api.Topic, q jsonform.ReadQuery) (out jsonform.ReadPage, err error) {
	options := api.ReadOptions{
		Offset: api.Earliest, Since: q.Since.Time(), Limit: q.Limit, Wait: time.Duration(q.Wait),
		Filters: q.Filters, Syntax: q.Syntax, Where: q.Where, Extras: q.Extras,
	}
	if q.Offset != nil {
		if !q.Since.IsZero() {
			return out, api.ErrInvalid.Withf("both offset and since are given: keep one")
		}
		options.Offset = int64(*q.Offset)
	}
	options.Partition, err = number("partition", c.param("partition"))
	if err != nil {
		return out, err
	}
	options.MatchHeaders, err = jsonform.ParseHeaderMatch(q.Headers)
	if err != nil {
		return out, err
	}
	page, err := longPoll(c, options.Wait, t.Read, options)
	out = jsonform.From[jsonform.ReadPage](page)
	q.CutAll(out.Messages)
	return out, err
}

func poll(c *call, in jsonform.PollQuery) (out jsonform.PollResult, err error) {
	options, err := jsonform.API[api.PollOptions](in)
	if err != nil {
		return out, err
	}
	result, err := longPoll(c, options.Wait, func(ctx context.Context, options api.PollOptions) (api.PollResult, error) {
		return c.broker.Group(c.param("group")).Poll(ctx, in.MemberID, options)
	}, options)
	return jsonform.From[jsonform.PollResult](result), err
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
