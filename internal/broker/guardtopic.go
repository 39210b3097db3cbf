package broker

import (
	"cmp"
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

// MayCreateTopic checks a topic's name, whether or not it exists.
func (g Guard) MayCreateTopic(name string) error {
	rights, err := g.enter()
	if err != nil {
		return err
	}
	return cmp.Or(g.n.mayWrite(), rights.CreateTopic(name))
}

// MayManageTopic checks that the client may alter, empty and delete a topic.
func (g Guard) MayManageTopic(name string) error {
	rights, err := g.enter()
	if err != nil {
		return err
	}
	return cmp.Or(g.n.mayWrite(), rights.ManageTopic(name))
}

// CreateTopic implements [api.Broker].
func (g Guard) CreateTopic(ctx context.Context, name string, config api.TopicConfig) (api.Topic, error) {
	if err := g.MayCreateTopic(name); err != nil {
		return nil, err
	}
	op, err := g.n.planTopic(name, config)
	if err == nil {
		err = g.topic(name).create(ctx, op)
	}
	return g.topic(name).unless(err)
}

// EnsureTopic implements [api.Broker].
func (g Guard) EnsureTopic(ctx context.Context, name string, config api.TopicConfig) (api.Topic, error) {
	if err := g.MayCreateTopic(name); err != nil {
		return nil, err
	}
	t := g.topic(name)
	return t.unless(t.ensure(ctx, config))
}

// Topic implements [api.Broker].
func (g Guard) Topic(ctx context.Context, name string) (api.Topic, error) {
	if err := g.MaySee(name); err != nil {
		return nil, err
	}
	t := g.topic(name)
	_, _, err := t.find(ctx)
	return t.unless(err)
}

// Topics implements [api.Broker].
func (g Guard) Topics(ctx context.Context, page api.Page) ([]string, error) {
	return visible(ctx, g, page, g.n.topics, itself, g.MaySee)
}

// DeleteTopic implements [api.Broker].
func (g Guard) DeleteTopic(ctx context.Context, name string, options api.DeleteTopicOptions) error {
	if err := g.MayManageTopic(name); err != nil {
		return err
	}
	if options.Force { // which takes messages from others' queues
		if err := g.who.Administer("delete a topic by force"); err != nil {
			return err
		}
	}
	return g.topic(name).delete(ctx, options)
}

func (g Guard) topic(name string) topicHandle { return topicHandle{g.n, g, name} }
