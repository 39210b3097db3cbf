package cli

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/protocol/admin"
	"github.com/fanlog/fanlog/internal/protocol/jsonform"
)

func queueTopCommand() *cobra.Command {
	var options jsonform.QueueRankOptions
	cmd := command("top [TEXT]", `List the queues that have the most backlog, age, failures or traffic.

The broker sorts them all, or those whose name contains TEXT. Rates are measured
since the last such listing, so only --by rate is sure to show them.

  fanlog queue top
  fanlog queue top eu- --by age --limit 5`, func(s *session, args []string) error {
		options.Contains = strings.Join(args, "")
		return show(s, admin.RankQueues.HTTP(options), func(t *table, ranking jsonform.QueueRanking) {
			t.row("NAME", "BACKLOG", "FAILED", "OLDEST", "CONSUMERS", "RECEIVED/S", "COMPLETED/S")
			for _, r := range ranking.Queues {
				q := r.Queue
				t.row(q.Name, unfinished(q.Counts), q.Counts.Failed, roughAge(q.OldestPendingAge), q.Consumers,
					rateOver(ranking.Window, r.Received), rateOver(ranking.Window, r.Completed))
			}
		})
	})
	oneOf(api.ByBacklog, api.ByAge, api.ByFailed, api.ByRate, api.ByName).flag(cmd, &options.By, "by", "what to sort by (default backlog)")
	oneOf("dead_letter", "push", "fair_by").flag(cmd, &options.With, "with", "only those that have this setting")
	aPositive.flag(cmd, &options.Limit, "limit", "the most queues to list (default 20)")
	return cmd
}

func groupTopCommand() *cobra.Command {
	var options jsonform.GroupRankOptions
	cmd := command("top [TEXT]", `List the groups that have the most lag or traffic.

The broker sorts them all, or those whose name contains TEXT. Rates are measured
since the last such listing, so only --by rate is sure to show them.

  fanlog group top
  fanlog group top --topic orders --by rate`, func(s *session, args []string) error {
		options.Contains = strings.Join(args, "")
		return show(s, admin.RankGroups.HTTP(options), func(t *table, ranking jsonform.GroupRanking) {
			t.row("NAME", "MEMBERS", "LAG", "MISSED", "COMMITTED/S", "TOPICS")
			for _, g := range ranking.Groups {
				t.row(g.Name, g.Members, g.Lag, g.Missed, rateOver(ranking.Window, g.Committed), clip(strings.Join(g.Topics, " ")))
			}
		})
	})
	oneOf(api.ByLag, api.ByRate, api.ByName).flag(cmd, &options.By, "by", "what to sort by (default lag)")
	aText.flag(cmd, &options.Topic, "topic,t", "only those that read this topic, with their lag in it")
	aPositive.flag(cmd, &options.Limit, "limit", "the most groups to list (default 20)")
	return cmd
}

// rateOver is empty if nothing was measured, which differs from a rate of 0.
func rateOver(window jsonform.Duration, perSecond float64) string {
	if window == 0 {
		return ""
	}
	return fmt.Sprintf("%.1f", perSecond)
}
