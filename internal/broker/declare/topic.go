package declare

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/protocol/jsonform"
	"github.com/fanlog/fanlog/internal/rules/loss"
	"github.com/fanlog/fanlog/internal/rules/setting"
)

func topicSettings(c api.TopicConfig) settings { return settingsOf(jsonform.FromTopicConfig(c)) }

func (p *planner) planTopic(ctx context.Context, t Topic) error {
	it, space := t.item(topicKind), p.broker.Space(t.Namespace)
	own, width := topicSettings(t.Config), p.width(t.Namespace)
	given := topicSettings(setting.WidenTopic(p.Lists.TopicDefaults, p.broker.Limits(), width)).with(own, own.names())
	wanted, err := configOf[api.TopicConfig, jsonform.TopicConfig](given)
	if err != nil {
		return err
	}
	// More partitions move keys, so a topic that exists gets them only from its own entry.
	given = given.with(own, []string{"partitions"})
	changed := slices.DeleteFunc(p.say(it, given), func(name string) bool { return name == "partitions" && own[name] == "" })

	info, err := topicInfo(ctx, space, t.Name)
	if errors.Is(err, api.ErrNotFound) {
		if p.creates(it, len(changed) > 0) {
			p.partitions[it] = cmp.Or(wanted.Partitions, setting.WidenTopic(p.broker.TopicDefaults(), p.broker.Limits(), width).Partitions)
			p.step(func(ctx context.Context) error {
				_, err := space.CreateTopic(ctx, t.Name, wanted)
				return t.blame(topicKind, unless(api.ErrExists, err))
			})
			return cmp.Or(space.CheckNewTopic(t.Name, wanted), setting.CheckWideTopic(&wanted, width))
		}
		return nil
	} else if err != nil {
		return err
	}

	changed = slices.DeleteFunc(changed, func(name string) bool {
		return name == listed || (p.isFirst() && !loss.KeepsMore(setting.Topic, name, info.Config, wanted))
	})
	change := func(c *api.TopicConfig) (err error) {
		*c, err = configOf[api.TopicConfig, jsonform.TopicConfig](topicSettings(*c).with(given, changed))
		return err
	}
	to := info.Config
	if err := change(&to); err != nil {
		return err
	}
	to, err = p.broker.ResolveTopic(t.Name, info.Config, to)
	if err := cmp.Or(err, setting.CheckWideTopic(&to, width)); err != nil {
		return err
	}
	p.partitions[it] = to.Partitions
	will := topicSettings(to)
	if p.alters(it, topicSettings(info.Config), will) {
		p.discards(it, topicSettings(info.Config), will, loss.OfTopic(info, to))
		if err := space.MayManageTopic(t.Name); err != nil {
			return err
		}
		p.step(func(ctx context.Context) error {
			topic, err := space.Topic(ctx, t.Name)
			if err == nil {
				err = topic.Alter(ctx, change)
			}
			return t.blame(topicKind, err)
		})
	}
	p.compare(it, will, will.with(given, given.names()))
	return nil
}

func topicInfo(ctx context.Context, space api.Broker, name string) (api.TopicInfo, error) {
	topic, err := space.Topic(ctx, name)
	if err != nil {
		return api.TopicInfo{}, err
	}
	return topic.Info(ctx)
}

// pruneTopic deletes none of the messages that a queue still needs, or that come after a plan which found none.
func (p *planner) pruneTopic(ctx context.Context, it item) error {
	_, namespace, name := it.parts()
	space := p.broker.Space(namespace)
	info, err := topicInfo(ctx, space, name)
	if prune, err := p.prunes(it, err); !prune {
		return err
	}
	lost := loss.OfDeletedTopic(info)
	if lost == "" && space.Shards() > 1 {
		lost = loss.OfWideDeletion("topic", name)
	}
	p.deletes(it)
	p.discards(it, settings{listed: "true"}, nil, lost)
	p.step(func(ctx context.Context) error {
		err := space.DeleteTopic(ctx, name, api.DeleteTopicOptions{IfEmpty: lost == ""})
		if errors.Is(err, api.ErrTopicInUse) {
			p.keeps(it, "queues still need its messages")
			return nil
		}
		return it.blame(unless(api.ErrNotFound, err))
	})
	return space.MayManageTopic(name)
}
