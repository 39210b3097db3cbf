package resp

import (
	"context"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/jsonform"
)

var topicCommands = []command{
	{usage: "FL.TOPIC.CREATE namespace topic [settings]", run: makeTopic(api.Broker.CreateTopic)},
	{usage: "FL.TOPIC.ENSURE namespace topic [settings]", run: makeTopic(api.Broker.EnsureTopic)},
	{usage: "FL.TOPIC.LIST namespace [page]", run: (*conn).listTopics},
	{usage: "FL.TOPIC.DELETE namespace topic [options]", run: (*conn).deleteTopic},
	{usage: "FL.TOPIC.INFO namespace topic", run: onTopic((*conn).describeTopic)},
	{usage: "FL.TOPIC.ALTER namespace topic changes", run: onTopic((*conn).alterTopic)},
	{usage: "FL.TOPIC.SWAP namespace topic expected settings", run: onTopic((*conn).swapTopic)},
	{usage: "FL.TOPIC.READ namespace topic [options]", run: onTopic((*conn).readTopic)},
}

// onTopic opens the topic that a command's first two arguments name.
func onTopic(run func(*conn, api.Topic, *arguments) error) func(*conn, *arguments) error {
	return func(c *conn, a *arguments) error {
		t, err := c.namespace(a).Topic(c.server.broker.Provisional(c.ctx()), a.string())
		if err != nil {
			return err
		}
		return run(c, t, a)
	}
}

func makeTopic(create func(api.Broker, context.Context, string, api.TopicConfig) (api.Topic, error)) func(*conn, *arguments) error {
	return func(c *conn, a *arguments) error {
		b, name, config := c.namespace(a), a.string(), settings[jsonform.TopicConfig](a)
		if err := a.finish(); err != nil {
			return err
		}
		_, err := create(b, c.ctx(), name, config)
		return c.ok(err)
	}
}

func (c *conn) listTopics(a *arguments) error {
	b := c.namespace(a)
	page, err := lastDocument[jsonform.Page](a)
	if err != nil {
		return err
	}
	return c.names(b.Topics(c.ctx(), page.API()))
}

func (c *conn) deleteTopic(a *arguments) error {
	b, name := c.namespace(a), a.string()
	options, err := lastDocument[jsonform.DeleteTopicOptions](a)
	if err != nil {
		return err
	}
	return c.ok(b.DeleteTopic(c.ctx(), name, options.API()))
}

func (c *conn) describeTopic(t api.Topic, _ *arguments) error {
	info, err := t.Info(c.ctx())
	return c.json(jsonform.FromTopicInfo(info), err)
}

func (c *conn) alterTopic(t api.Topic, a *arguments) error {
	changes, err := lastDocument[jsonform.TopicConfig](a)
	if err != nil {
		return err
	}
	return c.ok(t.Alter(c.ctx(), changes.Apply))
}

func (c *conn) swapTopic(t api.Topic, a *arguments) error {
	return swap(c, a, t.Alter, jsonform.FromTopicConfig)
}

func (c *conn) readTopic(t api.Topic, a *arguments) error {
	form, err := lastDocument[jsonform.ReadOptions](a)
	if err != nil {
		return err
	}
	options := form.API()
	var page api.ReadPage
	c.waiting(options.Wait, func(ctx context.Context) { page, err = t.Read(ctx, options) })
	if err != nil {
		return err
	}
	w := c.reply()
	w.Array(2)
	w.Records(page.Messages)
	w.Int(page.NextOffset)
	return nil
}
