package cli

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/base/plural"
	"github.com/fanlog/fanlog/internal/delivery/consume"
	"github.com/fanlog/fanlog/internal/protocol/admin"
	"github.com/fanlog/fanlog/internal/protocol/jsonform"
)

func groupCommand() *cobra.Command {
	return family("group", "Manage consumer groups: members that share a topic's partitions and its offsets",
		groupListCommand(), groupTopCommand(), groupShowCommand(), groupConsumeCommand(), groupResetCommand(), groupDeleteCommand())
}

func (s *session) group(name string) (jsonform.GroupInfo, error) {
	return call(s, admin.ShowGroup.HTTP(none, name))
}

func groupListCommand() *cobra.Command {
	return command("list [PREFIX]", `List the groups, with their lag.

  fanlog group list`, func(s *session, args []string) error {
		list, err := listAll(s, admin.ListGroups.HTTP, args...)
		if err != nil {
			return err
		}
		return s.showEach(list, list.Groups, func(name string) ([]any, error) {
			g, err := s.group(name)
			return []any{g.Name, len(g.Members), g.Lag, g.Missed}, err
		}, "NAME", "MEMBERS", "LAG", "MISSED")
	})
}

func groupShowCommand() *cobra.Command {
	return command("show GROUP", `Show a group's members, and its lag in each partition.

Lag that is far higher in one partition than in the rest is the sign of a hot key.
"missed" counts all that retention has removed before the group committed it, and
GAP the part of that which the group has not yet moved past.

  fanlog group show reports`, func(s *session, args []string) error {
		return show(s, admin.ShowGroup.HTTP(none, args[0]), func(t *table, g jsonform.GroupInfo) {
			t.row("name", g.Name)
			t.row("generation", g.Generation)
			t.row("lag", g.Lag)
			t.row("missed", g.Missed)
			for _, p := range g.Partitions {
				if p.Unreachable {
					t.row("unreachable", fmt.Sprintf("partition %d of %s, which is shown as it was last heard of", p.Partition, p.Topic))
				}
			}
			t.row("members", len(g.Members))
			for _, m := range g.Members {
				t.row("member", m.MemberID, m.ClientID)
			}
			t.row()
			t.row("TOPIC", "PARTITION", "COMMITTED", "LATEST", "LAG", "GAP", "MEMBER")
			for _, p := range g.Partitions {
				committed := ""
				if p.Committed != nil {
					committed = strconv.FormatInt(*p.Committed, 10)
				}
				t.row(p.Topic, p.Partition, committed, p.Latest, p.Lag, p.Gap, p.MemberID)
			}
		})
	})
}

func groupConsumeCommand() *cobra.Command {
	var options api.JoinOptions
	var timeout jsonform.Duration
	var limit int
	var selection jsonform.Selection
	cmd := command("consume GROUP TOPIC...", `Join a group, print this member's share of the messages, and commit them once printed.

The group appears on its first use. Run this again to continue where it stopped,
or run several at once to share the partitions.

  fanlog group consume reports orders
  fanlog group consume big-eu orders --filter 'orders/eu/#' --where 'amount > 100'
  fanlog group consume reports orders refunds --from-latest -o json`, func(s *session, args []string) error {
		match, err := jsonform.ParseHeaderMatch(selection.Headers)
		if err != nil {
			return err
		}
		options.Filters, options.Syntax, options.MatchHeaders, options.Where = selection.Filters, selection.Syntax, match, selection.Where
		options.Topics, options.SessionTimeout = args[1:], time.Duration(timeout)
		// Once it runs, a member waits for a server that is away. At the start, that is likelier a mistake.
		if _, err := s.topic(args[1]); err != nil {
			return err
		}
		ctx, stop := context.WithCancel(s.ctx)
		defer stop()
		printed := 0
		options.OnGap = func(_ context.Context, gap api.Gap) error {
			note("warning: %v", gap)
			return nil
		}
		return consume.Group(ctx, s.client.Group(args[0]), options, func(_ context.Context, r api.Record) error {
			printed++
			if printed == limit {
				stop()
			}
			return s.message(jsonform.FromRecord(r))
		})
	})
	cmd.Annotations = printsValues
	cmd.Flags().BoolVar(&options.FromLatest, "from-latest", false, "if the group is new, start at the ends of the topics")
	aText.list(cmd, &selection.Filters, "filter", "only messages whose topic matches this pattern")
	addSelectionFlags(cmd, &selection)
	aText.flag(cmd, &options.ClientID, "client-id", `a label for "fanlog group show"`)
	aDuration.flag(cmd, &timeout, "session-timeout", "how long the group waits for this member if it dies (30s)")
	aNumber.flag(cmd, &limit, "limit", "exit after so many messages")
	return cmd
}

func groupResetCommand() *cobra.Command {
	var options jsonform.ResetOptions
	cmd := command("reset GROUP [TOPIC...]", `Move the offsets of a group that has no members.

Without topics, it moves those of every topic that the group has read.

  fanlog group reset reports --to earliest
  fanlog group reset reports orders --since 2h`, func(s *session, args []string) error {
		if (options.To == 0) == options.Since.IsZero() {
			return usagef("say where to, with one of --to earliest, --to latest and --since TIME")
		}
		options.Topics = args[1:]
		// No message is deleted, and another reset undoes it, so a script is not held up.
		if g, err := s.group(args[0]); err == nil && !options.DryRun && g.Lag > 0 && options.To != api.Earliest && canAsk() {
			if err := s.confirm("group %q has %s to read, which a reset may skip", g.Name, plural.Count(g.Lag, "message")); err != nil {
				return err
			}
		}
		return show(s, admin.ResetOffsets.HTTP(options, args[0]), func(t *table, moved jsonform.Offsets) {
			t.row("TOPIC", "PARTITION", "COMMITTED")
			for _, topic := range slices.Sorted(maps.Keys(moved.Offsets)) {
				for _, partition := range slices.Sorted(maps.Keys(moved.Offsets[topic])) {
					t.row(topic, partition, moved.Offsets[topic][partition])
				}
			}
		})
	})
	ends := map[string]jsonform.Offset{"earliest": api.Earliest, "latest": api.Latest}
	oneOf("earliest", "latest").add(cmd, "to", "an end of each partition", func(end string) { options.To = ends[end] })
	aMoment.flag(cmd, &options.Since, "since", "a time, or a duration ago")
	cmd.Flags().BoolVar(&options.DryRun, "dry-run", false, "only show where they would go")
	return confirming(cmd)
}

func groupDeleteCommand() *cobra.Command {
	return confirming(command("delete GROUP", `Delete a group that has no members. If it has committed offsets, ask first.

  fanlog group delete reports --yes`, func(s *session, args []string) error {
		g, err := s.group(args[0])
		if err != nil {
			return err
		}
		if slices.ContainsFunc(g.Partitions, func(p jsonform.GroupPartition) bool { return p.Committed != nil }) {
			if err := s.confirm("deleting group %q forgets how far it has read", g.Name); err != nil {
				return err
			}
		}
		return s.remove(admin.DeleteGroup.HTTP(none, args[0]), "group", args[0])
	}))
}
