package cli

import (
	"errors"
	"strings"

	"github.com/spf13/cobra"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/protocol/admin"
	"github.com/fanlog/fanlog/internal/protocol/jsonform"
)

func roleTryCommand() *cobra.Command {
	var query jsonform.AccessQuery
	cmd := command("try ROLE ACTION [NAME]", `Tell whether a role may do something in the namespace, and fail if not.

The actions are enter, publish, subscribe, consume, manage_queue, use_group,
read_topic, create_topic, manage_topic, declare_exchange, publish_exchange,
bind_exchange, monitor and administer. Without a name, it asks whether the role
has that right for any name at all.

  fanlog role try billing consume invoices
  fanlog role try device publish devices/d1/state --as d1`, func(s *session, args []string) error {
		query.Role, query.Namespace = args[0], s.cmd.Flag("namespace").Value.String()
		query.Checks = []jsonform.AccessCheck{{Action: api.Action(args[1]), Name: strings.Join(args[2:], "")}}
		report, err := call(s, admin.CheckAccess.HTTP(query))
		if err != nil {
			return err
		}
		if result := report.Results[0]; !result.Allowed {
			return errors.New(result.Reason)
		}
		return s.show(report, func(t *table) { t.say("role %q may do that", query.Role) })
	})
	aText.flag(cmd, &query.User, "as", "the name that $user stands for")
	aText.flag(cmd, &query.Client, "client-id", "the id that $client stands for")
	return cmd
}
