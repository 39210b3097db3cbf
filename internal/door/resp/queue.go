package resp

import (
	"context"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/jsonform"
	"github.com/fanlog/fanlog/internal/wire"
)

var queueCommands = []command{
	{usage: "FL.QUEUE.CREATE namespace queue [settings]", run: makeQueue(api.Broker.CreateQueue)},
	{usage: "FL.QUEUE.ENSURE namespace queue [settings]", run: makeQueue(api.Broker.EnsureQueue)},
	{usage: "FL.QUEUE.LIST namespace [page]", run: (*conn).listQueues},
	{usage: "FL.QUEUE.WITHFILTER namespace filter", run: (*conn).listQueuesWithFilter},
	{usage: "FL.QUEUE.OPEN namespace queue", run: onQueue(func(c *conn, _ api.Queue, _ *arguments) error { return c.ok(nil) })},
	{usage: "FL.QUEUE.DELETE namespace queue [options]", run: (*conn).deleteQueue},
	{usage: "FL.QUEUE.INFO namespace queue", run: onQueue((*conn).describeQueue)},
	{usage: "FL.QUEUE.ALTER namespace queue changes", run: onQueue((*conn).alterQueue)},
	{usage: "FL.QUEUE.SWAP namespace queue expected settings", run: onQueue((*conn).swapQueue)},
	{usage: "FL.QUEUE.ADDFILTER namespace queue filter", run: onQueue((*conn).addFilter)},
	{usage: "FL.QUEUE.REMOVEFILTER namespace queue filter", run: onQueue((*conn).removeFilter)},
	{usage: "FL.QUEUE.PAUSE namespace queue", run: onQueue((*conn).pauseQueue)},
	{usage: "FL.QUEUE.RESUME namespace queue", run: onQueue((*conn).resumeQueue)},
	{usage: "FL.QUEUE.BROWSE namespace queue [options]", run: onQueue((*conn).browseQueue)},
	{usage: "FL.QUEUE.RETRY namespace queue options", run: inSteps[jsonform.RetryOptions](api.Queue.Retry)},
	{usage: "FL.QUEUE.PURGE namespace queue options", run: inSteps[jsonform.PurgeOptions](api.Queue.Purge)},
	{usage: "FL.QUEUE.REPLAY namespace queue options", run: inSteps[jsonform.ReplayOptions](api.Queue.Replay)},
}

// onQueue opens the queue that a command's first two arguments name.
func onQueue(run func(*conn, api.Queue, *arguments) error) func(*conn, *arguments) error {
	return func(c *conn, a *arguments) error {
		q, err := c.namespace(a).Queue(c.server.broker.Provisional(c.ctx()), a.string())
		if err != nil {
			return err
		}
		return run(c, q, a)
	}
}

func makeQueue(create func(api.Broker, context.Context, string, api.QueueConfig) (api.Queue, error)) func(*conn, *arguments) error {
	return func(c *conn, a *arguments) error {
		b, name, config := c.namespace(a), a.string(), settings[jsonform.QueueConfig](a)
		if err := a.finish(); err != nil {
			return err
		}
		_, err := create(b, c.ctx(), name, config)
		return c.ok(err)
	}
}

func (c *conn) listQueues(a *arguments) error {
	b := c.namespace(a)
	page, err := lastDocument[jsonform.Page](a)
	if err != nil {
		return err
	}
	queues, err := b.Queues(c.ctx(), page.API())
	return c.json(jsonform.FromQueueList(queues), err)
}

func (c *conn) listQueuesWithFilter(a *arguments) error {
	return c.names(c.namespace(a).QueuesWithFilter(c.ctx(), a.string()))
}

func (c *conn) deleteQueue(a *arguments) error {
	b, name := c.namespace(a), a.string()
	options, err := lastDocument[jsonform.DeleteQueueOptions](a)
	if err != nil {
		return err
	}
	return c.ok(b.DeleteQueue(c.ctx(), name, options.API()))
}

func (c *conn) describeQueue(q api.Queue, _ *arguments) error {
	info, err := q.Info(c.ctx())
	return c.json(jsonform.FromQueueInfo(info), err)
}

func (c *conn) alterQueue(q api.Queue, a *arguments) error {
	changes, err := lastDocument[jsonform.QueueConfig](a)
	if err != nil {
		return err
	}
	return c.ok(q.Alter(c.ctx(), changes.Apply))
}

func (c *conn) swapQueue(q api.Queue, a *arguments) error {
	return swap(c, a, q.Alter, jsonform.FromQueueConfig)
}

func (c *conn) addFilter(q api.Queue, a *arguments) error {
	return c.ok(q.AddFilter(c.ctx(), a.string()))
}

func (c *conn) removeFilter(q api.Queue, a *arguments) error {
	return c.ok(q.RemoveFilter(c.ctx(), a.string()))
}

func (c *conn) pauseQueue(q api.Queue, _ *arguments) error  { return c.ok(q.Pause(c.ctx())) }
func (c *conn) resumeQueue(q api.Queue, _ *arguments) error { return c.ok(q.Resume(c.ctx())) }

func (c *conn) browseQueue(q api.Queue, a *arguments) error {
	options, err := lastDocument[jsonform.BrowseOptions](a)
	if err != nil {
		return err
	}
	page, err := q.Browse(c.ctx(), options.API())
	return c.json(jsonform.FromBrowsePage(page), err)
}

// inSteps makes a command of a call that may take long and counts what it does.
func inSteps[Form interface{ API() Options }, Options any](
	call func(api.Queue, context.Context, Options) (int64, error),
) func(*conn, *arguments) error {
	return onQueue(func(c *conn, q api.Queue, a *arguments) error {
		options, err := lastDocument[Form](a)
		if err != nil {
			return err
		}
		var count int64
		c.watching(func(ctx context.Context) { count, err = call(q, ctx, options.API()) })
		if err != nil {
			return &wire.PartialError{Count: count, Err: err}
		}
		c.reply().Int(count)
		return nil
	})
}
