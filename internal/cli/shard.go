package cli

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/fanlog/fanlog/internal/base/plural"
	"github.com/fanlog/fanlog/internal/protocol/admin"
	"github.com/fanlog/fanlog/internal/protocol/jsonform"
)

func shardCommand() *cobra.Command {
	cmd := family("shard", "List the shards, move their replicas, and set how many each has",
		shardListCommand(), shardMoveCommand(), shardSetCommand())
	cmd.Long = cmd.Short + `.

Shard 0 has the accounts, and every namespace without a shard of its own.
"fanlog namespace create" makes the others.`
	return cmd
}

func shardListCommand() *cobra.Command {
	var node string
	cmd := command("list [PREFIX]", `List the shards, or those whose namespace starts with a prefix.

SIZE is that of one replica. A pinned shard has been moved by hand, and balancing
leaves it alone until "fanlog cluster rebalance".

  fanlog shard list
  fanlog shard list --node b`, func(s *session, args []string) error {
		status, err := call(s, admin.ShowCluster.HTTP(none))
		if err != nil {
			return err
		}
		if node != "" && findMember(status, node) == nil {
			return fmt.Errorf(`node %q is not a member: see "fanlog cluster status"`, node)
		}
		status.Shards = slices.DeleteFunc(status.Shards, func(shard jsonform.ShardStatus) bool {
			return !strings.HasPrefix(shard.Namespace, strings.Join(args, "")) || node != "" && !involves(shard, node)
		})
		return s.show(struct {
			Shards []jsonform.ShardStatus `json:"shards"`
		}{jsonform.List(status.Shards)}, func(t *table) { describeShards(t, status) })
	})
	aText.flag(cmd, &node, "node", "only those that this node keeps, or is getting")
	return cmd
}

// involves reports whether a node has a replica of the shard, or one is on its way to it or from it.
func involves(shard jsonform.ShardStatus, node string) bool {
	return slices.Contains(shard.Replicas, node) ||
		slices.ContainsFunc(shard.Moves, func(m jsonform.ShardMove) bool { return m.From == node || m.To == node })
}

func describeShards(t *table, status jsonform.ClusterStatus) {
	row := func(id, namespace, leader, replicas, size, moves, problem string) {
		if status.Node == "" {
			t.row(id, namespace, size, problem)
		} else {
			t.row(id, namespace, leader, replicas, size, moves, problem)
		}
	}
	row("SHARD", "NAMESPACE", "LEADER", "REPLICAS", "SIZE", "MOVES", "PROBLEM")
	for _, s := range status.Shards {
		replicas := strings.Join(s.Replicas, ",")
		if s.WantedReplicas != 0 && s.WantedReplicas != len(s.Replicas) {
			replicas += fmt.Sprintf(" (wants %d)", s.WantedReplicas)
		}
		if s.Pinned {
			replicas += " (pinned)"
		}
		var moves []string
		for _, m := range s.Moves {
			moves = append(moves, describeMove(m))
		}
		row(fmt.Sprint(s.ID), cmp.Or(s.Namespace, sharedShard), s.Leader, strings.TrimSpace(replicas), roughSize(s.Bytes), strings.Join(moves, "; "), s.Problem)
	}
}

// sharedShard stands in place of a namespace for shard 0.
const sharedShard = "(all others)"

// describeMove is such as "a to d, 40%".
func describeMove(m jsonform.ShardMove) string {
	if m.To == "" {
		return "off " + m.From
	}
	route := strings.TrimSpace(m.From + " to " + m.To)
	if m.Bytes == 0 {
		return route
	}
	return fmt.Sprintf("%s, %d%%", route, min(100*m.CopiedBytes/m.Bytes, 100))
}

func checkShardID(text string) error {
	if _, err := parseNumber[int](text); err != nil {
		return usagef(`%.64q is not a shard's id: write its number, which "fanlog shard list" shows`, text)
	}
	return nil
}

func shardMoveCommand() *cobra.Command {
	var move jsonform.ReplicaMove
	cmd := command("move ID", `Move one of a shard's replicas to another node, and pin the shard.

The new replica is copied before the old one goes. This returns once the move is
planned. Balancing leaves a pinned shard alone until "fanlog cluster rebalance".

  fanlog shard move 4 --from a --to d`, func(s *session, args []string) error {
		if err := checkShardID(args[0]); err != nil {
			return err
		}
		if move.From == "" || move.To == "" {
			return usagef("name both nodes: fanlog shard move ID --from NODE --to NODE")
		}
		return say(s, admin.MoveShard.HTTP(move, args[0]), `moving shard %s from %q to %q: "fanlog shard list" shows the progress`, args[0], move.From, move.To)
	})
	aText.flag(cmd, &move.From, "from", "the node that has the replica")
	aText.flag(cmd, &move.To, "to", "the node that is to get it")
	return cmd
}

func shardSetCommand() *cobra.Command {
	var settings jsonform.ShardSettings
	cmd := command("set ID", `Set how many replicas a shard has.

Three replicas survive the loss of one node, and five that of two. The cluster
then adds or removes replicas. A broker that runs alone only remembers the number.

  fanlog shard set 4 --replicas 5`, func(s *session, args []string) error {
		if err := checkShardID(args[0]); err != nil {
			return err
		}
		if settings.Replicas == 0 {
			return usagef("say how many replicas the shard should have, as with --replicas 3")
		}
		return say(s, admin.SetShard.HTTP(settings, args[0]), "shard %s is to have %s", args[0], plural.Count(settings.Replicas, "replica"))
	})
	aPositive.flag(cmd, &settings.Replicas, "replicas", "how many nodes should hold a copy of the shard")
	return cmd
}
