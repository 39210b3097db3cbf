package cli

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/base/plural"
	"github.com/fanlog/fanlog/internal/cli/remote"
	"github.com/fanlog/fanlog/internal/protocol/admin"
	"github.com/fanlog/fanlog/internal/protocol/jsonform"
)

func queueCommand() *cobra.Command {
	return family("queue", "Manage queues: durable mailboxes for the messages that their filters match",
		queueCreateCommand(), queueListCommand(), queueTopCommand(), queueShowCommand(), queueAlterCommand(), queuePeekCommand(), queueTenantsCommand(), queueErrorsCommand(),
		queueRetryCommand(), queueMoveCommand(), queuePurgeCommand(), queueReplayCommand(), queuePauseCommand(), queueResumeCommand(),
		queueAddFilterCommand(), queueRemoveFilterCommand(), queueDeleteCommand())
}

func (s *session) queue(name string) (jsonform.QueueInfo, error) {
	return call(s, admin.ShowQueue.HTTP(none, name))
}

func unfinished(c jsonform.Counts) int64 { return api.Counts(c).Unfinished() }

func queueCreateCommand() *cobra.Command {
	var settings queueSettings
	cmd := command("create NAME [FILTER...]", `Create a queue.

From now on it keeps each message that a filter matches, until that is completed.
In a filter, * or + is one level, a last # is any number of them, and a first !
excludes. With no filter, it gets only what "fanlog pub --queue" sends it.

  fanlog queue create billing 'orders/#'
  fanlog queue create audit '#' '!logs/#' --max-bytes 1GiB --overflow drop_oldest
  fanlog queue create ledger 'orders/#' --order key --since 24h`, func(s *session, args []string) error {
		config, err := settings.config(args[1:])
		if err != nil {
			return err
		}
		request := admin.PutQueue.HTTP(jsonform.QueueReplacement{QueueConfig: config}, args[0])
		return show(s, request, func(t *table, info jsonform.QueueInfo) {
			if len(info.Filters) == 0 {
				t.say("created queue %q, with no filter", info.Name)
			} else {
				t.say("created queue %q for %s", info.Name, strings.Join(info.Filters, " "))
			}
		}, remote.OnlyCreate)
	})
	settings.addFlags(cmd)
	aMoment.flag(cmd, &settings.Since, "since", "start with what created topics have stored since a time, or a duration ago")
	return cmd
}

func queueAlterCommand() *cobra.Command {
	var settings queueSettings
	cmd := command("alter QUEUE [FILTER...]", `Change the settings that are given, and keep the rest and the backlog.

Filters replace those that the queue has; --filter '' removes them all, and
--header '' the header conditions. If messages would go, it asks first.

  fanlog queue alter billing --lease 2m --max-attempts 10
  fanlog queue alter billing 'orders/#' 'refunds/#'`, func(s *session, args []string) error {
		config, err := settings.config(args[1:])
		if err != nil {
			return err
		}
		if isZero(config) {
			return usagef("nothing to change: give filters, or a setting such as --lease 1m")
		}
		if err := s.confirmQueueChange(args[0], config); err != nil {
			return err
		}
		return say(s, admin.PatchQueue.HTTP(config, args[0]), "altered queue %q", args[0])
	})
	settings.addFlags(cmd)
	return confirming(cmd)
}

func queueListCommand() *cobra.Command {
	var filter string
	cmd := command("list [PREFIX]", `List the queues, with their counts.

  fanlog queue list
  fanlog queue list jobs- -o json
  fanlog queue list --filter 'orders/#'`, func(s *session, args []string) error {
		return showAll(s, queuesWith(filter), args, func(t *table, list jsonform.QueueList) {
			t.row("NAME", "PENDING", "ACTIVE", "DELAYED", "SCHEDULED", "FAILED", "CONSUMERS", "OLDEST", "FILTERS")
			for _, q := range list.Queues {
				if q.Paused {
					q.Name += " (paused)"
				}
				c := q.Counts
				t.row(q.Name, c.Pending, c.Active, c.Delayed, c.Scheduled, c.Failed, q.Consumers,
					roughAge(q.OldestPendingAge), clip(strings.Join(q.Filters, " ")))
			}
		})
	})
	aText.flag(cmd, &filter, "filter", "only the queues that have exactly this filter")
	return cmd
}

func queueShowCommand() *cobra.Command {
	return command("show QUEUE", `Show a queue's counts and settings.

  fanlog queue show billing
  fanlog queue show billing -o json | jq .counts.pending`, func(s *session, args []string) error {
		return show(s, admin.ShowQueue.HTTP(none, args[0]), func(t *table, q jsonform.QueueInfo) {
			c := q.Counts
			t.row("name", q.Name)
			t.row("paused", q.Paused)
			t.row("consumers", q.Consumers)
			t.row("unfinished", plural.Count(unfinished(c), "message")+", "+roughSize(q.PinnedBytes))
			t.row("oldest pending", roughAge(q.OldestPendingAge))
			t.row("ever", fmt.Sprintf("%d received, %d completed, %d expired, %d dropped, %d purged",
				c.TotalReceived, c.TotalCompleted, c.Expired, c.Dropped, c.Purged))
			if c.DeadLettered+c.Moved > 0 {
				t.row("sent on", fmt.Sprintf("%s, %d moved", plural.Count(c.DeadLettered, "dead letter"), c.Moved))
			}
			t.row()
			t.row("SCHEDULED", "PENDING", "(BLOCKED)", "ACTIVE", "DELAYED", "FAILED", "COMPLETED")
			t.row(c.Scheduled, c.Pending, c.Blocked, c.Active, c.Delayed, c.Failed, c.Completed)
			t.row()
			showQueueSettings(t, q.QueueConfig)
			showPushStatus(t, q.PushStatus)
		})
	})
}

func queuePauseCommand() *cobra.Command {
	return command("pause QUEUE", `Stop handing out a queue's messages. New ones still arrive.

  fanlog queue pause billing`, func(s *session, args []string) error {
		return s.switchQueue(admin.PauseQueue.HTTP(none, args[0]), "paused", args[0])
	})
}

func queueResumeCommand() *cobra.Command {
	return command("resume QUEUE", `Hand out a paused queue's messages again.

  fanlog queue resume billing`, func(s *session, args []string) error {
		return s.switchQueue(admin.ResumeQueue.HTTP(none, args[0]), "resumed", args[0])
	})
}

func (s *session) switchQueue(request admin.HTTPRequest[jsonform.Count], did, name string) error {
	return show(s, request, func(t *table, pending jsonform.Count) {
		t.say("%s queue %q, with %s", did, name, plural.Count(pending.Count, "pending message"))
	})
}

func queueDeleteCommand() *cobra.Command {
	return confirming(command("delete QUEUE", `Delete a queue. If it has unfinished messages, ask first.

  fanlog queue delete billing
  fanlog queue delete billing --yes`, func(s *session, args []string) error {
		request := func(ifEmpty bool, atMost *int64) admin.HTTPRequest[admin.Nothing] {
			return admin.DeleteQueue.HTTP(jsonform.DeleteQueueOptions{IfEmpty: ifEmpty, AtMost: atMost}, args[0])
		}
		return s.removeWithCare("queue", args[0], "unfinished message", request, func() (int64, error) {
			info, err := s.queue(args[0])
			return unfinished(info.Counts), err
		})
	}))
}

func queueAddFilterCommand() *cobra.Command {
	return command("add-filter QUEUE FILTER", `Add one filter to those that a queue has. A repeat changes nothing.

Exclusions, and an endpoint's filter, are set with "fanlog queue alter".

  fanlog queue add-filter billing 'refunds/#'`, amendFilters(admin.AddFilter.HTTP, "queue %q has the filter %s"))
}

func queueRemoveFilterCommand() *cobra.Command {
	return command("remove-filter QUEUE FILTER", `Remove one of a queue's filters, and keep the backlog. A repeat changes nothing.

  fanlog queue remove-filter billing 'refunds/#'`, amendFilters(admin.RemoveFilter.HTTP, "queue %q is without the filter %s"))
}

func amendFilters(amend func(jsonform.QueueFilter, ...string) admin.HTTPRequest[admin.Nothing], outcome string) func(*session, []string) error {
	return func(s *session, args []string) error {
		name, filter := args[0], args[1]
		if err := checkText(filter); err != nil {
			return err
		}
		return say(s, amend(jsonform.QueueFilter{Filter: filter}, name), outcome, name, filter)
	}
}
