package cli

import (
	"github.com/spf13/cobra"

	"github.com/fanlog/fanlog/internal/cli/remote"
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
	return confirming(command("delete NAMESPACE", `Delete a namespace and all that is in it, after asking.

  fanlog namespace delete staging --yes`, func(s *session, args []string) error {
		if err := s.confirmNamespace(args[0]); err != nil {
			return err
		}
		return s.remove(admin.DeleteNamespace.HTTP(none, args[0]), "namespace", args[0])
	}))
}

// confirmNamespace tells what a namespace holds, and counts again after the answer.
func (s *session) confirmNamespace(name string) error {
	if s.flagIsOn("yes") {
		return nil
	}
	agreed, err := s.holdings(name)
	if err != nil {
		return err
	}
	err = s.confirm("deleting namespace %q discards all of its topics, queues, groups and schemas (%s, %s, %s stored)",
		name, count(agreed.queues, "queue"), count(agreed.messages, "unfinished message"), roughSize(agreed.bytes))
	if err != nil {
		return err
	}
	now, err := s.holdings(name)
	if err == nil && (now.queues > agreed.queues || now.messages > agreed.messages || now.bytes > agreed.bytes) {
		return errGrown("namespace", name)
	}
	return err
}

// holdings is what a namespace holds. Its bytes are those of topics, queues and retained messages.
type holdings struct{ queues, messages, bytes int64 }

func (s *session) holdings(namespace string) (holdings, error) {
	status, err := call(s, admin.Status.HTTP(none), remote.In(namespace))
	if err != nil {
		return holdings{}, err
	}
	quotas, err := call(s, admin.ShowQuotas.HTTP(none), remote.In(namespace))
	return holdings{int64(status.Queues), unfinished(status.Counts), quotas.Used.StoredBytes}, err
}
