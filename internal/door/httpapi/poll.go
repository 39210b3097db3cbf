package httpapi

import (
	"context"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/protocol/jsonform"
)

var pollRoutes = []route{
	newRoute("GET /groups/{group}/poll", "poll", "Read a member's next messages", poll, consuming),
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
