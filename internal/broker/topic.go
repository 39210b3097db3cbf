package broker

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/base/plural"
	"github.com/fanlog/fanlog/internal/machine"
	"github.com/fanlog/fanlog/internal/protocol/jsonform"
	"github.com/fanlog/fanlog/internal/rules/setting"
	"github.com/fanlog/fanlog/internal/storage/log"
)

// topicHandle is a client's handle on whichever created topic has a name. Each exported
// method starts by asking the guard.
type topicHandle struct {
	namespace
	guard Guard
	name  string
}

// unless returns the topic, or else the error of opening it.
func (h topicHandle) unless(err error) (api.Topic, error) {
	if err != nil {
		return nil, err
	}
	return h, nil
}

func (h topicHandle) Name() string { return h.name }

func (h topicHandle) Publish(ctx context.Context, key, value []byte) (api.PublishResult, error) {
	m := api.Message{Topic: h.name, Key: key, Value: value}
	if err := h.guard.MayPublish(m); err != nil {
		return api.PublishResult{}, err
	}
	if _, _, err := h.find(h.b.shard.Provisional(ctx)); err != nil {
		return api.PublishResult{}, err
	}
	return h.guard.Publish(ctx, m)
}

func (n namespace) topics(ctx context.Context, page api.Page) ([]string, error) {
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
	if err := h.guard.MaySee(h.name); err != nil {
		return api.TopicInfo{}, err
	}
	return h.describe(ctx)
}

func (h topicHandle) describe(ctx context.Context) (api.TopicInfo, error) {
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
		info.Partitions[i] = api.PartitionInfo{OffsetRange: offsetRange(p), Messages: h.b.shard.CountMessages(p), Bytes: p.Bytes()}
	}
	return info, nil
}

func offsetRange(p *log.Partition) api.OffsetRange {
	return api.OffsetRange{Earliest: int64(p.Start()), Latest: int64(p.End())}
}

func (h topicHandle) delete(ctx context.Context, options api.DeleteTopicOptions) error {
	info, err := h.describe(ctx)
	if err := cmp.Or(err, h.b.checkCondition(options.IfEmpty, options.AtMost)); err != nil {
		return err
	}
	op := &machine.DeleteTopicOp{Namespace: h.namespace.name, Name: h.name, Force: options.Force, IfEmpty: options.IfEmpty}
	if most := options.AtMost; most != nil {
		var messages, offsets int64
		for _, p := range info.Partitions {
			messages, offsets = messages+p.Messages, offsets+p.Latest-p.Earliest
		}
		if messages > *most {
			return api.ErrNotEmpty.Withf("topic %q has %s, and at_most is %d: look at them, or raise at_most", h.name, plural.Count(messages, "message"), *most)
		}
		// Apply cannot count messages, but it can tell that there are still none.
		op.IfEmpty = op.IfEmpty || *most == 0 && offsets == 0
	}
	if err := h.refreshTopics(ctx, h.name); err != nil {
		return err
	}
	if err := h.checkUnneeded(ctx, options); err != nil {
		return err
	}
	ctx = h.audit(ctx, "topic.delete", h.name, describe(jsonform.From[jsonform.DeleteTopicOptions](options)))
	result, err := h.b.define(ctx, op)
	if err != nil {
		return err
	}
	h.b.awaitDropped(ctx, result.Topic)
	return nil
}

// awaitDropped follows the deletion of a topic, which is gone for good. What is left is for queues' counts to show it.
func (b *Broker) awaitDropped(ctx context.Context, t machine.Topic) {
	wake := make(chan struct{}, 1)
	defer b.shard.WatchTopic(t, wake)()
	for b.shard.Partition(t.Source(0)) != nil && b.shard.Running(ctx) == nil {
		select {
		case <-wake:
		case <-ctx.Done():
		case <-b.Done():
		}
	}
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
	config, err = n.b.resolveTopic(config, n.b.options.TopicDefaults, n.b.options.Limits)
	return &machine.CreateTopicOp{Namespace: ref, Name: strings.Clone(name), Config: config}, err
}

func (b *Broker) resolveTopic(config, defaults api.TopicConfig, limits api.Limits) (api.TopicConfig, error) {
	config, err := setting.ResolveTopic(config, setting.WidenTopic(defaults, limits, b.Slice().Width), limits)
	return config, cmp.Or(err, setting.CheckWideTopic(&config, b.Slice().Width))
}

func (h topicHandle) create(ctx context.Context, op *machine.CreateTopicOp) error {
	return h.b.redefine(h.auditSettings(ctx, "topic.create", h.b.options.TopicDefaults, op.Config), op)
}

func (h topicHandle) ensure(ctx context.Context, config api.TopicConfig) error {
	op, err := h.planTopic(h.name, config)
	if err != nil {
		return err
	}
	for {
		_, current, err := h.find(ctx)
		if err == nil {
			return cmp.Or(mismatch("topic", h.name, slices.Sorted(slices.Values(setting.Topic.Contradicted(current, config)))), h.b.awaitDefinitions(ctx))
		}
		if errors.Is(err, api.ErrNotFound) {
			err = h.create(ctx, op)
		}
		if !errors.Is(err, api.ErrExists) {
			return err
		}
	}
}

func (h topicHandle) Alter(ctx context.Context, change func(*api.TopicConfig) error) error {
	if err := h.guard.MayManageTopic(h.name); err != nil {
		return err
	}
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
		op := &machine.AlterTopicOp{Namespace: h.namespace.name, Name: h.name, From: from, To: to}
		if err := h.b.redefine(h.auditSettings(ctx, "topic.alter", from, to), op); !machine.IsStale(err) {
			return err
		}
	}
}
