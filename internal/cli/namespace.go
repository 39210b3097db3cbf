package cli

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/base/plural"
	"github.com/fanlog/fanlog/internal/cli/remote"
	"github.com/fanlog/fanlog/internal/protocol/admin"
	"github.com/fanlog/fanlog/internal/protocol/jsonform"
)

func namespaceCommand() *cobra.Command {
	cmd := family("namespace", "Manage namespaces: isolated sets of topics, queues, groups and schemas",
		namespaceCreateCommand(), namespaceListCommand(), namespaceDeleteCommand())
	cmd.Long = cmd.Short + ".\n\nA namespace appears on its first write, in shard 0. Create it to give it a shard of its own."
	cmd.Example = `  fanlog queue create billing 'orders/#' --namespace staging
  fanlog namespace create acme
  fanlog namespace list`
	return cmd
}

func namespaceCreateCommand() *cobra.Command {
	where := jsonform.Placement{Shards: 1}
	cmd := command("create NAME", `Create a namespace, by default with a shard of its own.

Such a shard has its own journal, and in a cluster its own leader and replicas,
so it waits for no other namespace. With several shards the namespace is wide: each
of its topics and queues is spread over them. The number cannot be changed.

  fanlog namespace create acme
  fanlog namespace create events --shards 6
  fanlog namespace create acme --replicas 5
  fanlog namespace create staging --shards 0`, func(s *session, args []string) error {
		if where.Shards == 0 && where.Replicas != 0 {
			return usagef(`--replicas is for a shard of its own: leave out --shards 0, or change shard 0 with "fanlog shard set"`)
		}
		return show(s, admin.PutNamespace.HTTP(where, args[0]), func(t *table, info jsonform.NamespaceInfo) {
			noun := "shard"
			if len(info.ShardIDs) > 1 {
				noun = "shards"
			}
			t.say("created namespace %q in %s %s", info.Name, noun, joinNumbers(info.ShardIDs))
		}, remote.OnlyCreate)
	})
	aNumber.flag(cmd, &where.Shards, "shards", "1 for a shard of its own, more for a wide namespace, or 0 to share shard 0 (default 1)")
	aPositive.flag(cmd, &where.Replicas, "replicas", "how many nodes hold a copy of each shard (default 3, or all if there are fewer)")
	return cmd
}

func namespaceListCommand() *cobra.Command {
	return command("list [PREFIX]", `List the namespaces, with their shards.

REPLICAS is how many nodes should hold a copy of a namespace's own shard.

  fanlog namespace list`, func(s *session, args []string) error {
		list, err := listAll(s, admin.ListNamespaces.HTTP, args...)
		if err != nil {
			return err
		}
		return s.showEach(list, list.Namespaces, func(name string) ([]any, error) {
			info, err := call(s, admin.ShowNamespace.HTTP(none, name))
			if errors.Is(err, api.ErrNotFound) || errors.Is(err, api.ErrInvalid) { // a node of the first release cannot tell
				err = nil
			}
			return []any{name, joinNumbers(info.ShardIDs), valueOr(&info.Replicas, "")}, err
		}, "NAME", "SHARD", "REPLICAS")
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
	if errors.Is(err, api.ErrUnavailable) { // one whose shard is lost must still be deletable
		return s.confirm("namespace %q does not answer, and deleting it discards whatever it holds", name)
	}
	if err != nil {
		return err
	}
	err = s.confirm("deleting namespace %q discards all of its topics, queues, groups and schemas (%s, %s, %s stored)",
		name, plural.Count(agreed.queues, "queue"), plural.Count(agreed.messages, "unfinished message"), roughSize(agreed.bytes))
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
