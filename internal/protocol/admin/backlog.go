package admin

import (
	"context"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/protocol/jsonform"
	"github.com/fanlog/fanlog/internal/protocol/wire"
)

// The calls on a queue's messages.
var (
	Browse = declare[jsonform.BrowseOptions, jsonform.BrowsePage]("browse", "List messages without changing them",
		"GET /queues/{queue}/messages", "FL.QUEUE.BROWSE namespace queue [options]",
		onQueue(func(r *Request, q api.Queue, options api.BrowseOptions) (api.BrowsePage, error) {
			return q.Browse(r.Ctx, options)
		}))

	Retry = declare[jsonform.RetryOptions, jsonform.Count]("retry", "Make failed messages pending again",
		"POST /queues/{queue}/retry", "FL.QUEUE.RETRY namespace queue options", counting(api.Queue.Retry), InSteps)

	Purge = declare[jsonform.PurgeOptions, jsonform.Count]("purge", "Remove messages",
		"POST /queues/{queue}/purge", "FL.QUEUE.PURGE namespace queue options", counting(api.Queue.Purge), InSteps)

	Replay = declare[jsonform.ReplayOptions, jsonform.Count]("replay", "Add matching history from created topics",
		"POST /queues/{queue}/replay", "FL.QUEUE.REPLAY namespace queue options", counting(api.Queue.Replay), InSteps)

	LeaveQueue = declare[jsonform.Leave, Nothing]("leaveQueue", "Say that a consumer has gone",
		"POST /queues/{queue}/leave", "FL.LEAVE namespace queue consumer",
		onQueue(func(r *Request, q api.Queue, consumer string) (Nothing, error) { return done(q.Leave(r.Ctx, consumer)) }))
)

// counting reports how far work in steps got, also if it then failed.
func counting[Options any](work func(api.Queue, context.Context, Options) (int64, error)) func(*Request, Options) (int64, error) {
	return onQueue(func(r *Request, q api.Queue, options Options) (int64, error) {
		count, err := work(q, r.Ctx, options)
		if err != nil {
			return 0, &wire.PartialError{Count: count, Err: err}
		}
		return count, nil
	})
}
