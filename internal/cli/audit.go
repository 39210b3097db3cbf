package cli

import (
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/fanlog/fanlog/internal/protocol/admin"
	"github.com/fanlog/fanlog/internal/protocol/jsonform"
)

func auditCommand() *cobra.Command {
	var options jsonform.AuditOptions
	limit := 100
	cmd := command("audit", `Show who has changed what, and which logins were refused.

The latest come last.

  fanlog audit
  fanlog audit --since 24h --action user.delete
  fanlog audit --by ana --limit 1000 -o json`, func(s *session, _ []string) error {
		found := jsonform.AuditPage{Events: []jsonform.AuditEvent{}}
		for more := true; more; more = options.Cursor != "" && len(found.Events) < limit {
			options.Limit = min(limit-len(found.Events), readPage)
			page, err := call(s, admin.Audit.HTTP(options))
			if err != nil {
				return err
			}
			found.Events, found.NextCursor, options.Cursor = append(found.Events, page.Events...), page.NextCursor, page.NextCursor
		}
		return s.show(found, func(t *table) { auditTable(t, found.Events) })
	})
	aMoment.flag(cmd, &options.Since, "since", "only events since this time, or since this long ago")
	aText.flag(cmd, &options.User, "by", "only events caused by this user")
	aText.flag(cmd, &options.Action, "action", "only this action, such as user.delete, or all actions on a kind of object, such as user")
	aPositive.flag(cmd, &limit, "limit", "how many of the latest to show (100)")
	return cmd
}

func auditTable(t *table, newestFirst []jsonform.AuditEvent) {
	t.row("TIME", "USER", "PROTOCOL", "FROM", "ACTION", "NAMESPACE", "NAME", "DETAIL")
	for _, e := range slices.Backward(newestFirst) {
		if e.Count > 1 {
			e.Detail = fmt.Sprintf("%d times: %s", e.Count, e.Detail)
		}
		t.row(e.Time.Format(time.RFC3339), e.User, e.Door, e.Remote, e.Action, e.Namespace, e.Name, e.Detail)
	}
}
