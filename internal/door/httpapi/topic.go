package httpapi

import (
	"cmp"
	"context"
	"strings"
	"time"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/protocol/jsonform"
)

// onTopic hands a handler the topic that the path names.
func onTopic[In, Out any](handle func(*call, api.Topic, In) (Out, error)) func(*call, In) (Out, error) {
	return func(c *call, in In) (out Out, err error) {
		t, err := c.broker.Topic(c.door.broker.Provisional(c.ctx), c.param("topic"))
		if err != nil {
			return out, err
		}
		return handle(c, t, in)
	}
}

func publishToTopic(c *call, t api.Topic, batch jsonform.Batch) (out jsonform.PublishResults, err error) {
	name := t.Name()
	for i := range batch.Messages {
		m := &batch.Messages[i]
		m.Topic = cmp.Or(m.Topic, name)
		if m.Queue != "" {
			return out, api.ErrInvalid.Withf("messages[%d] names a queue: send it with POST /publish", i)
		}
		if first, _, _ := strings.Cut(m.Topic, "/"); first != name {
			return out, api.ErrInvalid.Withf("messages[%d]: topic %.200q is not under %q: start it with %q, or send it with POST /publish",
				i, m.Topic, name, name+"/")
		}
	}
	return publishBatch(c, batch)
}

func read(c *call, t api.Topic, q jsonform.ReadQuery) (out jsonform.ReadPage, err error) {
	options := api.ReadOptions{
		Offset: api.Earliest, Since: q.Since.Time(), Limit: q.Limit, Wait: time.Duration(q.Wait),
		Filters: q.Filters, Syntax: q.Syntax,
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
	return jsonform.From[jsonform.ReadPage](page), err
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
