package broker

import (
	"context"

	"github.com/fanlog/fanlog/api"
)

// MaySee checks that the client may know of a created topic or a schema's
// subject: that it may publish or subscribe to something in it.
func (g Guard) MaySee(topic string) error {
	rights, err := g.enter()
	if err != nil || rights.IsAdmin() {
		return err
	}
	if err := g.n.b.checkName("topic", topic); err != nil {
		return err
	}
	return rights.MaySee(topic)
}

// MayReadLog checks all that a created topic's log can hold.
func (g Guard) MayReadLog(topic string) error {
	rights, err := g.enter()
	if err != nil || rights.ReadsAll() {
		return err
	}
	if err := g.n.b.checkName("topic", topic); err != nil {
		return err
	}
	return rights.MayReadLog(topic)
}

// CreateTopic implements [api.Broker].
func (g Guard) CreateTopic(ctx context.Context, name string, config api.TopicConfig) (api.Topic, error) {
	if err := g.who.Administer("create a topic"); err != nil {
		return nil, err
	}
	t := g.topic(name)
	return t.unless(t.t.create(ctx, config))
}

// EnsureTopic implements [api.Broker].
func (g Guard) EnsureTopic(ctx context.Context, name string, config api.TopicConfig) (api.Topic, error) {
	if err := g.who.Administer("create or ensure a topic"); err != nil {
		return nil, err
	}
	t := g.topic(name)
	return t.unless(t.t.ensure(ctx, config))
}

// Topic implements [api.Broker].
func (g Guard) Topic(ctx context.Context, name string) (api.Topic, error) {
	if err := g.MaySee(name); err != nil {
		return nil, err
	}
	t := g.topic(name)
	_, _, err := t.t.find(ctx)
	return t.unless(err)
}

// Topics implements [api.Broker].
func (g Guard) Topics(ctx context.Context, page api.Page) ([]string, error) {
	return visible(ctx, g, page, g.n.Topics, itself, g.MaySee)
}

// DeleteTopic implements [api.Broker].
func (g Guard) DeleteTopic(ctx context.Context, name string, options api.DeleteTopicOptions) error {
	if err := g.who.Administer("delete a topic"); err != nil {
		return err
	}
	return g.n.DeleteTopic(ctx, name, options)
}

type topicGuard struct {
	g Guard
	t topicHandle
}

func (g Guard) topic(name string) topicGuard { return topicGuard{g, topicHandle{g.n, name}} }

// unless returns the topic, or else the error of opening it.
func (t topicGuard) unless(err error) (api.Topic, error) {
	if err != nil {
		return nil, err
	}
	return t, nil
}

func (t topicGuard) Name() string { return t.t.name }

func (t topicGuard) Info(ctx context.Context) (api.TopicInfo, error) {
	if err := t.g.MaySee(t.t.name); err != nil {
		return api.TopicInfo{}, err
	}
	return t.t.Info(ctx)
}

func (t topicGuard) Alter(ctx context.Context, change func(*api.TopicConfig) error) error {
	if err := t.g.who.Administer("alter a topic"); err != nil {
		return err
	}
	return t.t.Alter(ctx, change)
}

func (t topicGuard) Publish(ctx context.Context, key, value []byte) (api.PublishResult, error) {
	m := api.Message{Topic: t.t.name, Key: key, Value: value}
	if err := t.g.MayPublish(m); err != nil {
		return api.PublishResult{}, err
	}
	if _, _, err := t.t.find(t.t.b.shard.Provisional(ctx)); err != nil {
		return api.PublishResult{}, err
	}
	return t.g.Publish(ctx, m)
}

// Read needs the right to the whole log, or else to all that its filters match.
func (t topicGuard) Read(ctx context.Context, o api.ReadOptions) (page api.ReadPage, err error) {
	judge := func() error {
		err := t.g.MayReadLog(t.t.name)
		if err != nil && len(o.Filters) > 0 && t.g.MaySee(t.t.name) == nil {
			return t.g.MaySubscribe(o.Filters, o.Syntax)
		}
		return err
	}
	err = t.g.during(ctx, o.Wait > 0, judge, func(ctx context.Context) (err error) {
		page, err = t.t.Read(ctx, o)
		return err
	})
	return page, err
}
