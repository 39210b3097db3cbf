package cli

import (
	"time"

	"github.com/spf13/cobra"

	"github.com/fanlog/fanlog/internal/protocol/admin"
	"github.com/fanlog/fanlog/internal/protocol/jsonform"
)

func connectionCommand() *cobra.Command {
	return family("connection", "See who is connected, and close a connection", connectionListCommand(), connectionCloseCommand())
}

func connectionListCommand() *cobra.Command {
	return command("list", `List the connections. For HTTP, only subscriptions and long polls are listed.

  fanlog connection list`, func(s *session, _ []string) error {
		return showAll(s, admin.ListConnections.HTTP, nil, func(t *table, list jsonform.ConnectionList) {
			t.row("ID", "PROTOCOL", "TLS", "REMOTE", "USER", "CLIENT", "SINCE")
			for _, c := range list.Connections {
				t.row(c.ID, c.Door, c.TLS, c.Remote, c.User, c.Client, c.Since.Format(time.RFC3339))
			}
		})
	})
}

func connectionCloseCommand() *cobra.Command {
	return command("close ID", `Close a connection. To keep its client out, delete its user or revoke its token.

  fanlog connection close 000000002a`, func(s *session, args []string) error {
		return say(s, admin.CloseConnection.HTTP(none, args[0]), "closed connection %q", args[0])
	})
}
