package httpapi

import (
	"errors"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/jsonform"
	"github.com/fanlog/fanlog/internal/loss"
)

var queueRoutes = []route{
	newRoute("GET /queues", "listQueues", "List the queues", listQueues),
	newRoute("GET /queues/{queue}", "showQueue", "Describe a queue", onQueue(showQueue)),
	newRoute("PUT /queues/{queue}", "putQueue", "Create a queue, or replace its settings", putQueue, answers(http.StatusOK, http.StatusCreated)),
	newRoute("PATCH /queues/{queue}", "alterQueue", "Change some of a queue's settings", onQueue(alterQueue)),
	newRoute("DELETE /queues/{queue}", "deleteQueue", "Delete a queue and its backlog", deleteQueue),
	newRoute("POST /queues/{queue}/filters/add", "addFilter", "Add one filter to a queue's others", amendFilters(api.Queue.AddFilter)),
	newRoute("POST /queues/{queue}/filters/remove", "removeFilter", "Remove one of a queue's filters", amendFilters(api.Queue.RemoveFilter)),
	newRoute("POST /queues/{queue}/pause", "pauseQueue", "Make pulls come back empty", onQueue(pauseQueue)),
	newRoute("POST /queues/{queue}/resume", "resumeQueue", "End a pause", onQueue(resumeQueue)),
}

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

type queueQuery struct {
	jsonform.Page
	Filter string `json:"filter,omitempty" doc:"Only the queues that have exactly this filter."`
}

func listQueues(c *call, in queueQuery) (jsonform.QueueList, error) {
	source := c.broker.Queues
	if in.Filter != "" {
		source = queuesWithFilter(c.broker, in.Filter)
	}
	queues, next, err := listPage(c, in.Page, source, func(q api.QueueInfo) string { return q.Name })
	list := jsonform.FromQueueList(queues)
	list.NextCursor = next
	return list, err
}

func showQueue(c *call, q api.Queue, _ nothing) (jsonform.QueueInfo, error) {
	info, err := q.Info(c.ctx)
	return jsonform.FromQueueInfo(info), err
}

func putQueue(c *call, settings jsonform.QueueReplacement) (out jsonform.QueueInfo, err error) {
	config, err := settings.API()
	if err == nil {
		err = checkUnchanged(c, settings)
	}
	if err != nil {
		return out, err
	}
	q, err := c.broker.CreateQueue(c.ctx, c.param("queue"), config)
	switch {
	case err == nil:
		c.status = http.StatusCreated
		return showQueue(c, q, nothing{})
	case !errors.Is(err, api.ErrExists):
		return out, err
	case c.r.Header.Get("If-None-Match") == "*":
		return out, detailedError{error: err, status: http.StatusPreconditionFailed}
	}
	return onQueue(replaceSettings)(c, settings.QueueConfig)
}

// checkUnchanged refuses a PUT that asks for more than a change of settings.
func checkUnchanged(c *call, in jsonform.QueueReplacement) error {
	if name := c.param("queue"); in.Name != nil && *in.Name != name {
		return api.ErrInvalid.Withf("name is %.200q, but the path has %.200q: leave out name, since a queue cannot be renamed", *in.Name, name)
	}
	if in.Paused == nil {
		return nil
	}
	current, err := onQueue(showQueue)(c, nothing{})
	if err != nil && !errors.Is(err, api.ErrNotFound) {
		return err
	}
	if *in.Paused != current.Paused {
		return api.ErrInvalid.Withf("paused is not a setting: leave it out, and POST to the queue's /pause or /resume")
	}
	return nil
}

func replaceSettings(c *call, q api.Queue, settings jsonform.QueueConfig) (out jsonform.QueueInfo, err error) {
	err = q.Alter(c.ctx, func(config *api.QueueConfig) (err error) {
		if lost := slices.DeleteFunc(loss.Reset(*config, c.door.broker.QueueDefaults()), settings.Gives); len(lost) > 0 {
			return api.ErrInvalid.Withf(`a PUT replaces all settings, and this one would reset %s of queue %q: use PATCH to change only some, or give each of those ("filters": [] erases the filters)`,
				strings.Join(lost, ", "), q.Name())
		}
		*config, err = settings.API()
		config.Since = time.Time{} // the PUT that created the queue must be safe to repeat
		return err
	})
	if err != nil {
		return out, err
	}
	return showQueue(c, q, nothing{})
}

func alterQueue(c *call, q api.Queue, settings jsonform.QueueConfig) (out jsonform.QueueInfo, err error) {
	if !settings.Since.IsZero() {
		return out, api.ErrInvalid.Withf("since counts only when a queue is created: to add history to this one, POST to its /replay")
	}
	if err := q.Alter(c.ctx, settings.Apply); err != nil {
		return out, err
	}
	return showQueue(c, q, nothing{})
}

func deleteQueue(c *call, in jsonform.DeleteQueueOptions) (nothing, error) {
	return nothing{}, c.broker.DeleteQueue(c.ctx, c.param("queue"), in.API())
}

func pauseQueue(c *call, q api.Queue, _ nothing) (jsonform.Count, error) {
	if err := q.Pause(c.ctx); err != nil {
		return jsonform.Count{}, err
	}
	return countPending(c, q)
}

func resumeQueue(c *call, q api.Queue, _ nothing) (jsonform.Count, error) {
	if err := q.Resume(c.ctx); err != nil {
		return jsonform.Count{}, err
	}
	return countPending(c, q)
}

func countPending(c *call, q api.Queue) (jsonform.Count, error) {
	info, err := q.Info(c.ctx)
	return jsonform.Count{Count: info.Counts.Pending}, err
}
