package cli

import (
	"github.com/spf13/cobra"

	"github.com/fanlog/fanlog/internal/protocol/admin"
)

func clusterRemoveCommand() *cobra.Command {
	return command("remove ID", `Take a node out of the cluster. Its data folder is left as it is.

This is refused if too few of the other nodes are reachable to go on.

  fanlog cluster remove c`, func(s *session, args []string) error {
		return say(s, admin.RemoveNode.HTTP(none, args[0]), "removed node %q", args[0])
	})
}
