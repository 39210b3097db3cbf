package httpapi

import (
	"cmp"
	"context"
	"time"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/protocol/jsonform"
)

// valueType is that of a body which is a message's value. No header of the message chooses
// another, since a browser would run what a worker had called a page.
const valueType = "application/octet-stream"

func request(c *call, q jsonform.RequestQuery) (out nothing, err error) {
	if q.Timeout < 0 {
		return out, api.ErrInvalid.Withf("timeout cannot be %v: it must not be negative", q.Timeout)
	}
	m, err := c.message(q.PublishQuery)
	if err != nil {
		return out, err
	}
	m.Value, err = c.readBody(c.door.Limits.ValueBytes, "value_bytes")
	if err != nil {
		return out, err
	}
	timeout := cmp.Or(time.Duration(q.Timeout), api.DefaultRequestTimeout)
	reply, err := longPoll(c, timeout, func(ctx context.Context, m api.Message) (api.Record, error) {
		ctx, cancel := context.WithTimeout(ctx, timeout)
		defer cancel()
		return c.broker.Request(ctx, m)
	}, m)
	switch {
	case err != nil:
		return out, err
	case q.Whole:
		return out, c.answer("application/json", jsonform.FromRecord(reply))
	}
	c.send(valueType, reply.Value)
	return out, nil
}
