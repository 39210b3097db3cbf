package cli

import (
	"github.com/spf13/cobra"

	"github.com/fanlog/fanlog/internal/protocol/admin"
	"github.com/fanlog/fanlog/internal/protocol/jsonform"
)

func queueErrorsCommand() *cobra.Command {
	return command("errors QUEUE", `Count a queue's failed messages by their errors.

A * stands for a word that looks like an id. To act on one group, pass its
line as --error-group to peek, retry, move or purge.

  fanlog queue errors billing
  fanlog queue retry billing --error-group 'order * not found'`, func(s *session, args []string) error {
		return show(s, admin.ListErrorGroups.HTTP(none, args[0]), func(t *table, all jsonform.ErrorGroups) {
			t.row("FAILED", "ERROR")
			for _, group := range all.Groups {
				t.row(group.Count, group.Name)
			}
			if all.Others > 0 {
				t.row(all.Others, "(others)")
			}
		})
	})
}

func addErrorGroupFlag(cmd *cobra.Command, to *string) {
	aText.flag(cmd, to, "error-group", `only failed messages with this error, as "fanlog queue errors" lists it`)
}
