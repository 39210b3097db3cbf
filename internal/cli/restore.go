package cli

import (
	"time"

	"github.com/spf13/cobra"

	"github.com/fanlog/fanlog/internal/shard/datadir"
)

func restoreCommand() *cobra.Command {
	return folderCommand("restore FILE", "Make a data folder of a backup", `Make a data folder of a backup.

The file is verified first, and the folder must be new or empty. Every queue is
left paused, since what was completed after the backup is pending again.`, "  fanlog restore monday.backup --data /var/lib/fanlog",
		func(cmd *cobra.Command, out *output, data string, args []string) error {
			bar := progress{doing: "restoring"}
			report, err := datadir.Restore(cmd.Context(), args[0], data, bar.show)
			bar.clear()
			if err != nil {
				return err
			}
			return out.say(report, `restored %s as of %s, with %d queues paused: start the broker, and "fanlog queue resume" each`,
				data, report.AsOf.UTC().Format(time.RFC3339), report.Queues)
		})
}
