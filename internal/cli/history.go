package cli

import (
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/fanlog/fanlog/internal/protocol/admin"
	"github.com/fanlog/fanlog/internal/protocol/jsonform"
)

func historyCommand() *cobra.Command {
	var query jsonform.HistoryQuery
	cmd := command("history", `Show up to a day of rates, backlog and lag: of a shard, a queue or a group.

A row covers 10s in a span of up to 15 minutes, 1m up to 2 hours, and otherwise 10m.
The history is in memory, for the namespace's shard and its busiest queues and groups.

  fanlog history
  fanlog history --queue billing --span 24h`, func(s *session, _ []string) error {
		return show(s, admin.History.HTTP(query), func(t *table, h jsonform.History) { showHistory(t, query, h) })
	})
	aText.flag(cmd, &query.Queue, "queue,q", "only that queue")
	aText.flag(cmd, &query.Group, "group,g", "only that consumer group")
	cmd.Flags().BoolVar(&query.Sum, "sum", false, "the sum of this namespace's queues and groups that you may use")
	aDuration.flag(cmd, &query.Span, "span", "how far to look back (default 15m)")
	return cmd
}

func showHistory(t *table, query jsonform.HistoryQuery, h jsonform.History) {
	if len(h.Points) == 0 {
		t.say("there is no history yet: a point comes each 10s, and only the busiest queues and groups get any")
		return
	}
	row := func(when, published, received, completed, backlog, lag string) {
		switch {
		case query.Queue != "":
			t.row(when, received, completed, backlog)
		case query.Group != "":
			t.row(when, completed, lag)
		case query.Sum:
			t.row(when, received, completed, backlog, lag)
		default:
			t.row(when, published, received, completed, backlog, lag)
		}
	}
	rate := func(perSecond float64) string { return fmt.Sprintf("%.1f", perSecond) }
	row("TIME", "PUBLISHED/S", "RECEIVED/S", "COMPLETED/S", "BACKLOG", "LAG")
	for _, p := range h.Points {
		row(p.Time.Format(time.RFC3339), rate(p.Published), rate(p.Received), rate(p.Completed), fmt.Sprint(p.Backlog), fmt.Sprint(p.Lag))
	}
}
