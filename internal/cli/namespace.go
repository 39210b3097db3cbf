package cli

import (
	"github.com/spf13/cobra"

	"github.com/fanlog/fanlog/internal/protocol/admin"
	"github.com/fanlog/fanlog/internal/protocol/jsonform"
)

func namespaceCommand() *cobra.Command {
	cmd := family("namespace", "Manage namespaces: isolated sets of topics, queues, groups and schemas",
		namespaceListCommand(), namespaceDeleteCommand())
	cmd.Long = cmd.Short + ".\n\nA namespace needs no creating: it appears on its first write."
	cmd.Example = `  fanlog queue create billing 'orders/#' --namespace staging
  fanlog namespace list`
	return cmd
}

func namespaceListCommand() *cobra.Command {
	return command("list [PREFIX]", `List the namespaces.

  fanlog namespace list`, func(s *session, args []string) error {
		return showAll(s, admin.ListNamespaces.HTTP, args, func(t *table, list jsonform.NamespaceList) {
			t.row("NAME")
			for _, name := range list.Namespaces {
				t.row(name)
			}
		})
	})
}

func namespaceDeleteCommand() *cobra.Command {
	return deleteCommand("namespace", "all of its topics, queues, groups and schemas", `Delete a namespace and all that is in it, after asking.

  fanlog namespace delete staging --yes`, admin.DeleteNamespace.HTTP)
}
