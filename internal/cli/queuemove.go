package cli

import (
	"github.com/spf13/cobra"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/protocol/admin"
	"github.com/fanlog/fanlog/internal/protocol/jsonform"
)

func queueMoveCommand() *cobra.Command {
	var options jsonform.MoveOptions
	cmd := command("move QUEUE [ID...]", `Move messages to another queue, where their attempts start again.

Each message is in exactly one of the two queues at every moment. Those that a
consumer holds stay, unless --state names their state.

  fanlog queue move billing-dead --to billing --all
  fanlog queue move billing --to later --where "region = 'eu'" --dry-run`, func(s *session, args []string) (err error) {
		options.IDs, err = parseIDs(args[1:], options.All)
		switch {
		case err != nil:
			return err
		case options.To == "":
			return usagef("say where to move them, with --to QUEUE")
		case len(options.IDs) == 0 && !options.All && options.State == "" && options.ErrorGroup+options.Where == "":
			return usagef("say which messages to move: give their ids, --state, --where or --all")
		}
		options.Progress = new(jsonform.Progress)
		return s.changeBacklog(admin.Move.HTTP(options, args[0]), options.Progress, options.DryRun, "moved", "would move")
	})
	aText.flag(cmd, &options.To, "to", "the queue that gets them")
	cmd.Flags().BoolVar(&options.All, "all", false, "every failed, scheduled and pending message")
	oneOf(api.StateScheduled, api.StatePending, api.StateActive, api.StateDelayed, api.StateFailed).flag(cmd, &options.State, "state", "only that state")
	addErrorGroupFlag(cmd, &options.ErrorGroup)
	addWhereFlag(cmd, &options.Where)
	cmd.Flags().BoolVar(&options.DryRun, "dry-run", false, "only count them")
	return cmd
}
