package broker

import (
	"context"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/machine"
	"github.com/fanlog/fanlog/internal/storage/log"
)

// topicHandle is the API's handle on whichever created topic has a name.
type topicHandle struct {
	namespace
	name string
}

func (n namespace) Topic(ctx context.Context, name string) (api.Topic, error) {
	t := topicHandle{n, name}
	if _, _, err := t.find(ctx); err != nil {
		return nil, err
	}
	return t, nil
}

func (n namespace) Topics(ctx context.Context, page api.Page) (names []string, err error) {
	err = n.lookup(ctx, func(s machine.Namespace) error {
		names, err = s.Topics(page)
		return err
	})
	return names, err
}

func (h topicHandle) Name() string { return h.name }

// find returns the topic, and its settings as they are now.
func (h topicHandle) find(ctx context.Context) (t machine.Topic, config api.TopicConfig, err error) {
	err = h.lookup(ctx, func(s machine.Namespace) error {
		t, err = s.Topic(h.name)
		if err == nil {
			config = t.Config()
		}
		return err
	})
	return t, config, err
}

func (h topicHandle) Publish(ctx context.Context, key, value []byte) (api.PublishResult, error) {
	if _, _, err := h.find(h.b.shard.Provisional(ctx)); err != nil {
		return api.PublishResult{}, err
	}
	return h.namespace.Publish(ctx, api.Message{Topic: h.name, Key: key, Value: value})
}

func (h topicHandle) Info(ctx context.Context) (api.TopicInfo, error) {
	t, config, err := h.find(ctx)
	if err != nil {
		return api.TopicInfo{}, err
	}
	info := api.TopicInfo{Name: h.name, Config: config, Partitions: make([]api.PartitionInfo, config.Partitions)}
	for i := range info.Partitions {
		p := h.b.shard.Partition(t.Source(i))
		if p == nil {
			return api.TopicInfo{}, machine.NoTopic(h.name)
		}
		info.Partitions[i] = api.PartitionInfo{OffsetRange: offsetRange(p), Messages: p.Count(0), Bytes: p.Bytes()}
	}
	return info, nil
}

func offsetRange(p *log.Partition) api.OffsetRange {
	return api.OffsetRange{Earliest: int64(p.Start()), Latest: int64(p.End())}
}

func (n namespace) DeleteTopic(ctx context.Context, name string, options api.DeleteTopicOptions) error {
	if _, _, err := (topicHandle{n, name}).find(ctx); err != nil {
		return err
	}
	result, err := n.b.shard.Ask(ctx, &machine.DeleteTopicOp{Namespace: n.name, Name: name, Force: options.Force, IfEmpty: options.IfEmpty})
	if err != nil {
		return err
	}
	// The topic is gone for good. What is left is for queues' counts to show it.
	wake := make(chan struct{}, 1)
	defer n.b.shard.WatchTopic(result.Topic, wake)()
	for n.b.shard.Partition(result.Topic.Source(0)) != nil && n.b.shard.Running(ctx) == nil {
		select {
		case <-wake:
		case <-ctx.Done():
		case <-n.b.Done():
		}
	}
	return nil
}
