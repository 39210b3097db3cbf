package cli

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/base/plural"
	"github.com/fanlog/fanlog/internal/protocol/admin"
	"github.com/fanlog/fanlog/internal/protocol/jsonform"
	"github.com/fanlog/fanlog/internal/rules/setting"
)

func topicCommand() *cobra.Command {
	return family("topic", "Manage created topics: partitioned logs that can be read again",
		topicCreateCommand(), topicListCommand(), topicShowCommand(), topicAlterCommand(), topicReadCommand(), topicGetCommand(), topicDeleteCommand())
}

func (s *session) topic(name string) (jsonform.TopicInfo, error) {
	return call(s, admin.ShowTopic.HTTP(none, name))
}

func addTopicFlags(cmd *cobra.Command, c *jsonform.TopicConfig) {
	for i, slot := range c.Slots() {
		addSettingFlag(cmd, &setting.Topic[i], slot)
	}
}

func topicCreateCommand() *cobra.Command {
	var config jsonform.TopicConfig
	cmd := command("create NAME", `Give a topic, and every topic under it, a partitioned log from now on.

Publishing needs no created topic. Create one to read its messages again, to
replay them into queues, or to share them in a consumer group.

  fanlog topic create orders --partitions 6
  fanlog topic create metrics --retention 24h --compression lz4 --key-level 2
  fanlog topic create prices --cleanup compact`, func(s *session, args []string) error {
		return show(s, admin.PostTopic.HTTP(jsonform.NewTopic{Name: args[0], TopicConfig: config}), func(t *table, info jsonform.TopicInfo) {
			t.say("created topic %q with %s", info.Name, plural.Count(len(info.PartitionOffsets), "partition"))
		})
	})
	addTopicFlags(cmd, &config)
	return cmd
}

func topicAlterCommand() *cobra.Command {
	var config jsonform.TopicConfig
	cmd := command("alter TOPIC", `Change the settings that are given, and keep the rest.

More partitions move keys: a key's new messages may be read before its old ones.
If a shorter retention or compaction would discard messages, it asks first.

  fanlog topic alter orders --partitions 12
  fanlog topic alter orders --retention 30d --compression zstd`, func(s *session, args []string) error {
		if isZero(config) {
			return usagef("nothing to change: give a setting, such as --retention 30d")
		}
		if err := s.confirmTopicChange(args[0], config); err != nil {
			return err
		}
		info, err := call(s, admin.PatchTopic.HTTP(jsonform.TopicChange{TopicConfig: config}, args[0]))
		if err != nil {
			return err
		}
		if info.Warning != "" {
			note("warning: %s", info.Warning)
		}
		return s.say(info, "altered topic %q", info.Name)
	})
	addTopicFlags(cmd, &config)
	return confirming(cmd)
}

func topicListCommand() *cobra.Command {
	return command("list [PREFIX]", `List the created topics.

  fanlog topic list`, func(s *session, args []string) error {
		list, err := listAll(s, admin.ListTopics.HTTP, args...)
		if err != nil {
			return err
		}
		return s.showEach(list, list.Topics, func(name string) ([]any, error) {
			t, err := s.topic(name)
			return []any{t.Name, len(t.PartitionOffsets), t.TotalMessages, roughSize(t.TotalSizeBytes), retentionText(t.TopicConfig)}, err
		}, "NAME", "PARTITIONS", "MESSAGES", "SIZE", "RETENTION")
	})
}

// retentionText is how long a topic keeps its messages.
func retentionText(c jsonform.TopicConfig) string {
	retention := valueOr(c.Retention, "for ever")
	switch cleanup := api.Cleanup(valueOr(c.Cleanup, "")); {
	case !cleanup.Deletes():
		return "compacted"
	case cleanup.Compacts():
		return retention + ", compacted"
	}
	return retention
}

func topicGetCommand() *cobra.Command {
	cmd := command("get TOPIC KEY", `Print a key's latest value in a compacted topic.
It fails if the key has none, or has been deleted. With -o json it prints the whole message.

  fanlog pub prices 1.25 --key apple
  fanlog topic get prices apple
  fanlog pub prices --key apple --null`, func(s *session, args []string) error {
		r, err := call(s, admin.GetKey.HTTP(none, args[0], args[1]))
		switch {
		case err != nil:
			return err
		case s.format == formatJSON:
			return s.json(s.decoded(r))
		}
		return s.value(s.decoded(r).ValueBytes())
	})
	cmd.Annotations = printsValues
	return cmd
}

func topicShowCommand() *cobra.Command {
	return command("show TOPIC", `Show a topic's settings, and the offsets of its partitions.

  fanlog topic show orders`, func(s *session, args []string) error {
		return show(s, admin.ShowTopic.HTTP(none, args[0]), func(t *table, info jsonform.TopicInfo) {
			t.row("name", info.Name)
			t.row("stored", plural.Count(info.TotalMessages, "message")+", "+roughSize(info.TotalSizeBytes))
			for i, slot := range info.Slots() {
				showSetting(t, &setting.Topic[i], slot)
			}
			t.row()
			t.row("PARTITION", "EARLIEST", "LATEST", "MESSAGES", "SIZE")
			for i := range len(info.PartitionOffsets) {
				p := info.PartitionOffsets[i]
				t.row(i, p.Earliest, p.Latest, p.Messages, roughSize(p.SizeBytes))
			}
		})
	})
}

func topicDeleteCommand() *cobra.Command {
	cmd := confirming(command("delete TOPIC", `Delete a topic's log, and the offsets committed on it. If it has messages, ask first.

While queues still need its messages, this is refused without --force.

  fanlog topic delete orders
  fanlog topic delete orders --yes`, func(s *session, args []string) error {
		force := s.flagIsOn("force")
		request := func(ifEmpty bool, atMost *int64) admin.HTTPRequest[admin.Nothing] {
			return admin.DeleteTopic.HTTP(jsonform.DeleteTopicOptions{Force: force, IfEmpty: ifEmpty && !force, AtMost: atMost}, args[0])
		}
		err := s.removeWithCare("topic", args[0], "message", request, func() (int64, error) {
			info, err := s.topic(args[0])
			return info.TotalMessages, err
		})
		if refusal, ok := errors.AsType[*api.Error](err); ok && refusal.Is(api.ErrTopicInUse) {
			return fmt.Errorf("queues %q still need messages of topic %q: finish those, or pass --force to purge them", refusal.Queues, args[0])
		}
		return err
	}))
	cmd.Flags().Bool("force", false, "as --yes, and also purge its messages from the queues that still need them")
	return cmd
}
