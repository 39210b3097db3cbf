package cli

import (
	"cmp"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/fanlog/fanlog/internal/base/plural"
	"github.com/fanlog/fanlog/internal/shard/repair"
	"github.com/fanlog/fanlog/server"
)

func checkCommand() *cobra.Command {
	var mend bool
	cmd := folderCommand("check", "Verify a data folder, or repair it", `Verify every checksum and cross-reference of a data folder that no broker has open.

Nothing is changed without --repair, and the exit status is 1 if there is damage.
A repair keeps what is intact, copies bad bytes to DATA/set-aside, and says what
is lost. It can be interrupted and run again.`, `  fanlog check --data /var/lib/fanlog
  fanlog check --data /var/lib/fanlog --repair`,
		func(cmd *cobra.Command, out *output, data string, _ []string) error {
			bar := progress{doing: "checking"}
			report, err := repair.Check(cmd.Context(), data, repair.Options{Repair: mend, Progress: bar.show})
			bar.clear()
			if err != nil && len(report.Damage) == 0 {
				return err
			}
			return cmp.Or(err, out.show(report, func(t *table) { describeCheck(t, data, report, err) }))
		})
	cmd.Flags().BoolVar(&mend, "repair", false, "mend what is damaged")
	return cmd
}

func describeCheck(t *table, data string, r repair.Report, failure error) {
	for _, line := range r.Lines() {
		t.row(line)
	}
	switch {
	case failure != nil:
	case r.SetAside != "":
		t.row(fmt.Sprintf("%s is repaired; the bad bytes and this report are in %s", data, r.SetAside))
	default:
		t.row(fmt.Sprintf("%s is sound: %s, %s, %s to replay (the first two as of the last checkpoint)", data, plural.Count(r.Queues, "queue"), plural.Count(r.Messages, "stored message"), plural.Count(r.Entries, "journal entry")))
	}
}

// folderCommand returns a command that works on a data folder, and not on a broker.
func folderCommand(use, short, long, example string, run func(cmd *cobra.Command, out *output, data string, args []string) error) *cobra.Command {
	var data string
	cmd := &cobra.Command{
		Use: use, Short: short, Long: long, Example: example, Args: arguments, DisableFlagsInUseLine: true,
		RunE: func(cmd *cobra.Command, args []string) error {
			out, err := newOutput(cmd, os.Stdout)
			if err := cmp.Or(err, readVariables(cmd.Flags(), "data")); err != nil {
				return err
			}
			if data == "" {
				return usagef("--data is empty: name a folder")
			}
			return run(cmd, out, data, args)
		},
	}
	cmd.Flags().StringVar(&data, "data", server.DefaultData, "the data `folder`; or set FANLOG_DATA")
	addOutputFlag(cmd)
	return cmd
}
