package cli

import (
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/fanlog/fanlog/internal/base/plural"
	"github.com/fanlog/fanlog/internal/shard/datadir"
)

func backupCommand() *cobra.Command {
	cmd := command("backup FILE", `Save all of a running broker to a new file.

It holds every namespace, and all that was acknowledged before it began. The file
appears only once it is whole and verified. With - for FILE it goes to stdout.

  fanlog backup monday.backup
  fanlog backup - | zstd -o monday.backup.zst`, backup)
	cmd.ValidArgsFunction = nil // so that a shell offers files
	return cmd
}

func backup(s *session, args []string) error {
	name := args[0]
	if name == "-" {
		if isTerminal(os.Stdout) {
			return usagef("a backup is not text: name a file, or add a pipe")
		}
		_, err := download(s, os.Stdout)
		return err
	}
	var size int64
	err := writeNewFile(name, func(f *os.File) (err error) {
		size, err = download(s, f)
		return err
	})
	if err != nil {
		return err
	}
	return s.say(struct {
		File  string `json:"file"`
		Bytes int64  `json:"bytes"`
	}{name, size}, "saved %s, of %d bytes", name, size)
}

func download(s *session, to io.Writer) (size int64, err error) {
	body, size, err := s.client.Backup(s.ctx)
	if err != nil {
		return 0, err
	}
	defer body.Close()
	t := tally{bar: progress{doing: "saving"}, total: size}
	defer t.bar.clear()
	err = datadir.VerifyBackup("what the server sent", io.TeeReader(body, io.MultiWriter(to, &t)))
	if errors.Is(err, io.ErrUnexpectedEOF) {
		err = fmt.Errorf("the server broke off the backup after %d bytes: %w", t.done, whyBrokenOff(s))
	}
	return t.done, err
}

// whyBrokenOff begins another backup, which a server refuses for any damage that it has met.
func whyBrokenOff(s *session) error {
	body, _, err := s.client.Backup(s.ctx)
	if err != nil {
		return err
	}
	body.Close()
	return errors.New("its log says why, and it is ready to try again")
}

// tally counts the bytes written to it, and shows them.
type tally struct {
	bar         progress
	done, total int64
}

func (t *tally) Write(p []byte) (int, error) {
	t.done += int64(len(p))
	t.bar.show(t.done, t.total)
	return len(p), nil
}

func restoreCommand() *cobra.Command {
	return folderCommand("restore FILE", "Create a data folder from a backup", `Create a data folder from a backup.

The file is verified first, and the folder must be new or empty. Every queue is
left paused, since what was completed after the backup is pending again.`, "  fanlog restore monday.backup --data /var/lib/fanlog",
		func(cmd *cobra.Command, out *output, data string, args []string) error {
			bar := progress{doing: "restoring"}
			report, err := datadir.Restore(cmd.Context(), args[0], data, bar.show)
			bar.clear()
			if err != nil {
				return err
			}
			return out.say(report, `restored %s as of %s, with %s paused: start the broker, and "fanlog queue resume" each`,
				data, report.AsOf.UTC().Format(time.RFC3339), plural.Count(report.Queues, "queue"))
		})
}
