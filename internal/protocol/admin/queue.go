package admin

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/protocol/jsonform"
	"github.com/fanlog/fanlog/internal/protocol/wire"
	"github.com/fanlog/fanlog/internal/rules/loss"
	"github.com/fanlog/fanlog/internal/rules/setting"
)

// The calls that find and describe queues.
var (
	FindQueues = declareHTTP[jsonform.QueuePage, jsonform.QueueList]("listQueues", "List the queues", "GET /queues", findQueues)

	ListQueues = declareRESP[jsonform.Page, jsonform.QueueList]("FL.QUEUE.LIST namespace [page]", listQueues, Repeatable)

	QueuesWithFilter = declareRESP[string, []string]("FL.QUEUE.WITHFILTER namespace filter",
		func(r *Request, filter string) ([]string, error) { return r.Broker.QueuesWithFilter(r.Ctx, filter) }, Repeatable)

	OpenQueue = declareRESP[Nothing, Nothing]("FL.QUEUE.OPEN namespace queue",
		onQueue(func(*Request, api.Queue, Nothing) (Nothing, error) { return done(nil) }), Repeatable)

	ShowQueue = declare[Nothing, jsonform.QueueInfo]("showQueue", "Describe a queue",
		"GET /queues/{queue}", "FL.QUEUE.INFO namespace queue", onQueue(showQueue))
)

// The calls that make, change and delete queues.
var (
	CreateQueue = declareRESP[jsonform.QueueConfig, Nothing]("FL.QUEUE.CREATE namespace queue [settings]", making(api.Broker.CreateQueue))

	EnsureQueue = declareRESP[jsonform.QueueConfig, Nothing]("FL.QUEUE.ENSURE namespace queue [settings]", making(api.Broker.EnsureQueue))

	AlterQueue = declareRESP[jsonform.QueueConfig, Nothing]("FL.QUEUE.ALTER namespace queue changes",
		onQueue(func(r *Request, q api.Queue, changes jsonform.QueueConfig) (Nothing, error) {
			return done(q.Alter(r.Ctx, changes.Apply))
		}))

	PutQueue = declareHTTP[jsonform.QueueReplacement, jsonform.QueueInfo]("putQueue", "Create a queue, or replace its settings",
		"PUT /queues/{queue}", putQueue, MayCreate, Slow)

	PatchQueue = declareHTTP[jsonform.QueueConfig, jsonform.QueueInfo]("alterQueue", "Change some of a queue's settings",
		"PATCH /queues/{queue}", onQueue(patchQueue))

	AlterQueueIf = declareHTTP[jsonform.QueueAlteration, jsonform.QueueInfo]("alterQueueIf", "Change some of a queue's settings, on conditions",
		"POST /queues/{queue}/alter", onQueue(alterQueueIf))

	DeleteQueue = declare[jsonform.DeleteQueueOptions, Nothing]("deleteQueue", "Delete a queue and its backlog",
		"DELETE /queues/{queue}", "FL.QUEUE.DELETE namespace queue [options]",
		func(r *Request, options api.DeleteQueueOptions) (Nothing, error) {
			return done(r.Broker.DeleteQueue(r.Ctx, r.name(), options))
		})

	AddFilter = declare[jsonform.QueueFilter, Nothing]("addFilter", "Add one filter to a queue's others",
		"POST /queues/{queue}/filters/add", "FL.QUEUE.ADDFILTER namespace queue filter",
		onQueue(func(r *Request, q api.Queue, filter string) (Nothing, error) { return done(q.AddFilter(r.Ctx, filter)) }))

	RemoveFilter = declare[jsonform.QueueFilter, Nothing]("removeFilter", "Remove one of a queue's filters",
		"POST /queues/{queue}/filters/remove", "FL.QUEUE.REMOVEFILTER namespace queue filter",
		onQueue(func(r *Request, q api.Queue, filter string) (Nothing, error) {
			return done(q.RemoveFilter(r.Ctx, filter))
		}))

	PauseQueue = declare[Nothing, jsonform.Count]("pauseQueue", "Make pulls come back empty",
		"POST /queues/{queue}/pause", "FL.QUEUE.PAUSE namespace queue",
		onQueue(func(r *Request, q api.Queue, _ Nothing) (Nothing, error) { return done(q.Pause(r.Ctx)) }),
	).thenOverHTTP(onQueue(countPending))

	ResumeQueue = declare[Nothing, jsonform.Count]("resumeQueue", "End a pause",
		"POST /queues/{queue}/resume", "FL.QUEUE.RESUME namespace queue",
		onQueue(func(r *Request, q api.Queue, _ Nothing) (Nothing, error) { return done(q.Resume(r.Ctx)) }),
	).thenOverHTTP(onQueue(countPending))
)

func showQueue(r *Request, q api.Queue, _ Nothing) (api.QueueInfo, error) { return q.Info(r.Ctx) }

func countPending(r *Request, q api.Queue, _ Nothing) (jsonform.Count, error) {
	info, err := q.Info(r.Ctx)
	return jsonform.Count{Count: info.Counts.Pending}, err
}

func listQueues(r *Request, page api.Page) ([]api.QueueInfo, error) {
	return r.Broker.Queues(r.Ctx, page)
}

func findQueues(r *Request, in jsonform.QueuePage) (jsonform.QueueList, error) {
	list := listQueues
	if in.Filter != "" {
		list = listQueuesWith(in.Filter)
	}
	return onePage[jsonform.QueueList](r, in.Page, list, func(q api.QueueInfo) string { return q.Name })
}

// listQueuesWith is listQueues for only those that have a filter.
func listQueuesWith(filter string) func(*Request, api.Page) ([]api.QueueInfo, error) {
	return func(r *Request, page api.Page) (queues []api.QueueInfo, err error) {
		names, err := r.Broker.QueuesWithFilter(r.Ctx, filter)
		if err != nil {
			return nil, err
		}
		for _, name := range fromPage(names, page) {
			var info api.QueueInfo
			q, err := r.Broker.Queue(r.Ctx, name)
			if err == nil {
				info, err = q.Info(r.Ctx)
			}
			if errors.Is(err, api.ErrNotFound) {
				continue // deleted meanwhile
			}
			if err != nil {
				return nil, err
			}
			queues = append(queues, info)
			if len(queues) == page.Limit {
				break
			}
		}
		return queues, nil
	}
}

func putQueue(r *Request, settings jsonform.QueueReplacement) (info api.QueueInfo, err error) {
	config, err := settings.API()
	if err == nil {
		err = checkUnchanged(r, settings)
	}
	if err != nil {
		return info, err
	}
	q, err := r.Broker.CreateQueue(r.Ctx, r.name(), config)
	if errors.Is(err, api.ErrExists) && !r.OnlyCreate {
		return onQueue(replaceSettings)(r, settings.QueueConfig)
	}
	if err != nil {
		return info, err
	}
	r.Created = true
	return q.Info(r.Ctx)
}

// checkUnchanged refuses a PUT that asks for more than a change of settings.
func checkUnchanged(r *Request, in jsonform.QueueReplacement) error {
	if in.Name != nil && *in.Name != r.name() {
		return api.ErrInvalid.Withf("name is %.200q, but the path has %.200q: leave out name, since a queue cannot be renamed", *in.Name, r.name())
	}
	if in.Paused == nil {
		return nil
	}
	current, err := onQueue(showQueue)(r, Nothing{})
	if err != nil && !errors.Is(err, api.ErrNotFound) {
		return err
	}
	if *in.Paused != current.Paused {
		return api.ErrInvalid.Withf("paused is not a setting: leave it out, and POST to the queue's /pause or /resume")
	}
	return nil
}

func replaceSettings(r *Request, q api.Queue, settings jsonform.QueueConfig) (info api.QueueInfo, err error) {
	err = q.Alter(r.Ctx, func(config *api.QueueConfig) (err error) {
		if lost := slices.DeleteFunc(loss.Reset(*config, r.Host.QueueDefaults()), settings.Gives); len(lost) > 0 {
			return api.ErrInvalid.Withf(`a PUT replaces all settings, and this one would reset %s of queue %q: use PATCH to change only some, or give each of those ("filters": [] erases the filters)`,
				strings.Join(lost, ", "), q.Name())
		}
		*config, err = settings.API()
		config.Since = time.Time{} // the PUT that created the queue must be safe to repeat
		return err
	})
	if err != nil {
		return info, err
	}
	return q.Info(r.Ctx)
}

func patchQueue(r *Request, q api.Queue, changes jsonform.QueueConfig) (api.QueueInfo, error) {
	return alterQueueIf(r, q, jsonform.QueueAlteration{Set: changes})
}

func alterQueueIf(r *Request, q api.Queue, in jsonform.QueueAlteration) (info api.QueueInfo, err error) {
	if !in.Set.Since.IsZero() {
		return info, api.ErrInvalid.Withf("since counts only when a queue is created: to add history to this one, POST to its /replay")
	}
	err = q.Alter(r.Ctx, func(config *api.QueueConfig) error {
		if err := checkExpected(setting.Queue, *config, in.Expected.Apply); err != nil {
			return err
		}
		if err := in.Set.Apply(config); err != nil || !in.IfLossless {
			return err
		}
		before, err := q.Info(r.Ctx)
		return cmp.Or(err, checkLossless(loss.OfQueue(before, *config)))
	})
	if err != nil {
		return info, err
	}
	return q.Info(r.Ctx)
}

// The calls on a queue's messages.
var (
	Browse = declareRESP[jsonform.BrowseOptions, jsonform.BrowsePage]("FL.QUEUE.BROWSE namespace queue [options]",
		onQueue(func(r *Request, q api.Queue, options api.BrowseOptions) (api.BrowsePage, error) {
			return q.Browse(r.Ctx, options)
		}), Repeatable)

	GetMessages = declareHTTP[jsonform.BrowseQuery, jsonform.BrowsePage]("browse", "List messages without changing them",
		"GET /queues/{queue}/messages", onQueue(getMessages))

	ListErrorGroups = declare[Nothing, jsonform.ErrorGroups]("listErrorGroups", "Count the failed messages by their errors",
		"GET /queues/{queue}/errors", "FL.QUEUE.ERRORS namespace queue",
		onQueue(func(r *Request, q api.Queue, _ Nothing) (api.ErrorGroups, error) { return q.ErrorGroups(r.Ctx) }), Slow)

	ListTenants = declare[jsonform.TenantOptions, jsonform.TenantPage]("listTenants", "List a fair queue's tenants, with their backlogs",
		"GET /queues/{queue}/tenants", "FL.QUEUE.TENANTS namespace queue [options]",
		onQueue(func(r *Request, q api.Queue, options api.TenantOptions) (api.TenantPage, error) {
			return q.Tenants(r.Ctx, options)
		}))

	Retry = declare[jsonform.RetryOptions, jsonform.Count]("retry", "Make failed messages pending again",
		"POST /queues/{queue}/retry", "FL.QUEUE.RETRY namespace queue options", searching(api.Queue.Retry, func(o api.RetryOptions) *api.Progress { return o.Progress }), InSteps)

	Purge = declare[jsonform.PurgeOptions, jsonform.Count]("purge", "Remove messages",
		"POST /queues/{queue}/purge", "FL.QUEUE.PURGE namespace queue options", searching(api.Queue.Purge, func(o api.PurgeOptions) *api.Progress { return o.Progress }), InSteps)

	Move = declare[jsonform.MoveOptions, jsonform.Count]("move", "Move messages to another queue",
		"POST /queues/{queue}/move", "FL.QUEUE.MOVE namespace queue options", searching(api.Queue.Move, func(o api.MoveOptions) *api.Progress { return o.Progress }), InSteps)

	Replay = declare[jsonform.ReplayOptions, jsonform.Count]("replay", "Add matching history from created topics",
		"POST /queues/{queue}/replay", "FL.QUEUE.REPLAY namespace queue options", counting(api.Queue.Replay), InSteps)

	LeaveQueue = declare[jsonform.Leave, Nothing]("leaveQueue", "Say that a consumer has gone",
		"POST /queues/{queue}/leave", "FL.LEAVE namespace queue consumer",
		onQueue(func(r *Request, q api.Queue, consumer string) (Nothing, error) { return done(q.Leave(r.Ctx, consumer)) }))
)

func getMessages(r *Request, q api.Queue, in jsonform.BrowseQuery) (out jsonform.BrowsePage, err error) {
	options, err := jsonform.API[api.BrowseOptions](in.BrowseOptions)
	if err != nil {
		return out, err
	}
	page, err := q.Browse(r.Ctx, options)
	out = jsonform.From[jsonform.BrowsePage](page)
	for i := range out.Messages {
		in.Cut(&out.Messages[i].Record)
	}
	return out, err
}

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

// Counted is the answer of a call that may be one step of a search.
type Counted struct {
	Count    int64
	Progress *api.Progress
}

// searching is [counting] for work that updates the progress in its options.
func searching[Options any](work func(api.Queue, context.Context, Options) (int64, error), progress func(Options) *api.Progress) func(*Request, Options) (Counted, error) {
	return func(r *Request, options Options) (Counted, error) {
		count, err := counting(work)(r, options)
		return Counted{count, progress(options)}, err
	}
}
