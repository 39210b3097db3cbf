package broker

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/machine"
	"github.com/fanlog/fanlog/internal/rules/setting"
	"github.com/fanlog/fanlog/internal/storage/log"
)

// topicHandle is the handle on whichever created topic has a name.
type topicHandle struct {
	namespace
	name string
}

func (n namespace) Topics(ctx context.Context, page api.Page) ([]string, error) {
	return fromCatalog(ctx, n, func(s machine.Namespace) ([]string, error) { return s.Topics(page) })
}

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

func (n namespace) planTopic(name string, config api.TopicConfig) (*machine.CreateTopicOp, error) {
	ref, err := n.ref()
	if err != nil {
		return nil, err
	}
	if first, _, found := strings.Cut(name, "/"); found && first != "" {
		return nil, api.ErrInvalid.Withf("a created topic has one level, and %.256q has more: create %.256q, which stores every topic under it too", name, first)
	}
	if err := n.b.checkPlainName("topic", name); err != nil {
		return nil, err
	}
	config, err = setting.ResolveTopic(config, n.b.options.TopicDefaults, n.b.options.Limits)
	return &machine.CreateTopicOp{Namespace: ref, Name: strings.Clone(name), Config: config}, err
}

func (h topicHandle) create(ctx context.Context, config api.TopicConfig) error {
	op, err := h.planTopic(h.name, config)
	if err != nil {
		return err
	}
	return h.b.shard.Do(ctx, op)
}

func (h topicHandle) ensure(ctx context.Context, config api.TopicConfig) error {
	op, err := h.planTopic(h.name, config)
	if err != nil {
		return err
	}
	for {
		_, current, err := h.find(ctx)
		if err == nil {
			return mismatch("topic", h.name, slices.Sorted(slices.Values(setting.Topic.Contradicted(current, config))))
		}
		if errors.Is(err, api.ErrNotFound) {
			err = h.b.shard.Do(ctx, op)
		}
		if !errors.Is(err, api.ErrExists) {
			return err
		}
	}
}

func (h topicHandle) Alter(ctx context.Context, change func(*api.TopicConfig) error) error {
	for {
		_, from, err := h.find(ctx)
		if err != nil {
			return err
		}
		to := from
		if err := change(&to); err != nil {
			return err
		}
		to, err = h.b.ResolveTopic(h.name, from, to)
		if err != nil {
			return err
		}
		if err := h.b.shard.Do(ctx, &machine.AlterTopicOp{Namespace: h.namespace.name, Name: h.name, From: from, To: to}); !machine.IsStale(err) {
			return err
		}
	}
}
