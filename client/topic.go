package client

import (
	"context"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/protocol/admin"
	"github.com/fanlog/fanlog/internal/protocol/jsonform"
)

type topic struct {
	remote
	name string
}

func (r remote) CreateTopic(ctx context.Context, name string, config api.TopicConfig) (api.Topic, error) {
	return r.openTopic(ctx, name, admin.CreateTopic.RESP(config, name))
}

func (r remote) EnsureTopic(ctx context.Context, name string, config api.TopicConfig) (api.Topic, error) {
	return r.openTopic(ctx, name, admin.EnsureTopic.RESP(config, name))
}

func (r remote) Topic(ctx context.Context, name string) (api.Topic, error) {
	t := topic{r, name}
	if _, err := t.Info(ctx); err != nil {
		return nil, err
	}
	return t, nil
}

func (r remote) openTopic(ctx context.Context, name string, opening admin.RESPRequest[admin.Nothing]) (api.Topic, error) {
	if err := r.run(ctx, opening); err != nil {
		return nil, err
	}
	return topic{r, name}, nil
}

func (r remote) Topics(ctx context.Context, page api.Page) ([]string, error) {
	return fetch(ctx, r, admin.ListTopics.RESP(page))
}

func (r remote) DeleteTopic(ctx context.Context, name string, options api.DeleteTopicOptions) error {
	return r.run(ctx, admin.DeleteTopic.RESP(options, name))
}

func (t topic) Name() string { return t.name }

func (t topic) Info(ctx context.Context) (api.TopicInfo, error) {
	return fetch(ctx, t.remote, admin.ShowTopic.RESP(none, t.name))
}

func (t topic) Alter(ctx context.Context, edit func(*api.TopicConfig) error) error {
	return alter[jsonform.TopicConfig](ctx, t.remote, "FL.TOPIC.SWAP", t.name, func() (api.TopicConfig, error) {
		info, err := t.Info(ctx)
		return info.Config, err
	}, edit)
}

func (t topic) Publish(ctx context.Context, key, value []byte) (api.PublishResult, error) {
	return t.remote.Publish(ctx, api.Message{Topic: t.name, Key: key, Value: value})
}

func (t topic) Read(ctx context.Context, options api.ReadOptions) (api.ReadPage, error) {
	switch whole, isWide, err := t.widened(ctx); {
	case err != nil:
		return api.ReadPage{}, err
	case isWide:
		return whole.TopicNamed(t.name).Read(ctx, options)
	}
	r := command("FL.TOPIC.READ", t.namespace, t.name).with(jsonform.From[jsonform.ReadOptions](options))
	reply, err := t.ask(ctx, r.waiting(options.Wait > 0))
	if err != nil {
		return api.ReadPage{}, err
	}
	records, next, err := recordsAnd(nil, reply)
	return api.ReadPage{Messages: records, NextOffset: next.Int}, err
}

func (t topic) Get(ctx context.Context, key []byte) (api.Record, error) {
	return fetch(ctx, t.remote, admin.GetKey.RESP(none, t.name, string(key)))
}
