package cli

import (
	"strings"

	"github.com/spf13/cobra"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/base/plural"
	"github.com/fanlog/fanlog/internal/protocol/admin"
	"github.com/fanlog/fanlog/internal/protocol/jsonform"
)

func retainedCommand() *cobra.Command {
	cmd := family("retained", "Manage retained messages: the last value of each topic", retainedListCommand(), retainedDeleteCommand())
	cmd.Example = `  fanlog pub rooms/1/lamp on --retain
  fanlog retained list 'rooms/#'`
	return cmd
}

func retainedListCommand() *cobra.Command {
	var options jsonform.RetainedOptions
	var limit int
	cmd := command("list [FILTER]", `Print the retained message of each topic, or of those that a filter matches.

  fanlog retained list
  fanlog retained list 'rooms/+/temperature' -o json`, func(s *session, args []string) error {
		options.Filter = strings.Join(args, "")
		for printed, more := 0, true; more; more = options.Cursor != "" && printed != limit {
			options.Limit = readPage
			if limit > 0 {
				options.Limit = min(limit-printed, readPage)
			}
			page, err := call(s, admin.GetRetained.HTTP(jsonform.RetainedQuery{RetainedOptions: options}))
			for i := 0; err == nil && i < len(page.Messages); i++ {
				err = s.message(page.Messages[i])
			}
			if err != nil {
				return err
			}
			options.Cursor, printed = page.NextCursor, printed+len(page.Messages)
		}
		return nil
	})
	cmd.Annotations = printsValues
	addSyntaxFlag(cmd, &options.Syntax)
	aPositive.flag(cmd, &limit, "limit", "the most messages to print")
	return cmd
}

func addSyntaxFlag(cmd *cobra.Command, to *api.Syntax) {
	aSyntax.flag(cmd, to, "syntax", "which characters of a filter are wildcards")
}

func retainedDeleteCommand() *cobra.Command {
	var options jsonform.DeleteRetainedOptions
	cmd := command("delete FILTER", `Delete the retained message of a topic, or of those that a filter matches.

Nothing is published. It asks first if there is more than one.

  fanlog retained delete rooms/1/lamp
  fanlog retained delete 'rooms/#' --yes`, func(s *session, args []string) error {
		options.Filter = args[0]
		if !options.DryRun && !s.flagIsOn("yes") {
			trial := options
			trial.DryRun = true
			found, err := call(s, admin.DeleteRetained.HTTP(trial))
			if err == nil && found.Count > 1 {
				err = s.confirm("this deletes %s", plural.Count(found.Count, "retained message"))
			}
			if err != nil {
				return err
			}
		}
		return s.changeBacklog(admin.DeleteRetained.HTTP(options), nil, options.DryRun, "deleted", "would delete")
	})
	addSyntaxFlag(cmd, &options.Syntax)
	cmd.Flags().BoolVar(&options.DryRun, "dry-run", false, "only count them")
	return confirming(cmd)
}
