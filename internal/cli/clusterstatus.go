package cli

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/protocol/admin"
	"github.com/fanlog/fanlog/internal/protocol/jsonform"
)

// mostShardsShown keeps a status short. "fanlog shard list" has all.
const mostShardsShown = 20

func clusterStatusCommand() *cobra.Command {
	return command("status", `Show the nodes, their roles, how far each is behind, and the shards.

The node that is asked answers for itself, so this works without a leader too.
APPLIED is the number of a node's last change in shard 0, and LAG how many it lacks.
Of more than 20 shards, only those that have a problem or are moving are listed.

  fanlog cluster status
  fanlog cluster status --server a:8080,b:8080,c:8080 -o json`, func(s *session, _ []string) error {
		return show(s, admin.ShowCluster.HTTP(none), describeCluster)
	})
}

// describeFormat names the nodes that an upgrade is waiting for.
func describeFormat(status jsonform.ClusterStatus) string {
	if status.Format == 0 { // the first release does not say
		return "1, until the upgrade is finished on " + status.Node + " at least"
	}
	var behind []string
	for _, m := range status.Members {
		if m.NewestFormat <= status.Format {
			behind = append(behind, m.ID)
		}
	}
	if len(behind) == 0 || len(behind) == len(status.Members) {
		return strconv.Itoa(status.Format)
	}
	return fmt.Sprintf("%d, until the upgrade is finished on %s", status.Format, strings.Join(behind, ", "))
}

// isPlaced is false while there is only shard 0, on every node that has caught up, and no node is set apart.
func isPlaced(status jsonform.ClusterStatus) bool {
	for _, s := range status.Shards {
		lacks := func(m jsonform.ClusterMember) bool {
			return m.Role != api.NodeLearner && !slices.Contains(s.Replicas, m.ID)
		}
		if s.ID != 0 || slices.ContainsFunc(status.Members, lacks) {
			return true
		}
	}
	return slices.ContainsFunc(status.Members, func(m jsonform.ClusterMember) bool { return m.Zone != "" || m.Draining })
}

func describeCluster(t *table, status jsonform.ClusterStatus) {
	placed := isPlaced(status)
	switch {
	case status.Node == "":
		t.row(`this broker runs alone: "fanlog serve --help" tells how to form a cluster`)
		if placed {
			t.row()
			describeSomeShards(t, status)
		}
		return
	case len(status.Members) == 0:
		t.row("node " + status.Node + ` is in no cluster yet: start its peers, or admit it with "fanlog cluster add" at a member`)
		return
	}
	t.row("cluster", status.ID)
	t.row("seen from", status.Node)
	switch {
	case status.Leader != "":
		t.row("leader", status.Leader)
	case placed:
		t.row("leader", "none: shard 0 refuses its clients, and changes of accounts, namespaces and nodes, until most of its nodes reach each other")
	default:
		t.row("leader", "none: clients are refused until most of the nodes reach each other")
	}
	t.row("format", describeFormat(status))
	if !placed {
		t.row()
		describeNodes(t, status.Members)
		return
	}
	t.row("shards", sumUpShards(status.Shards))
	t.row()
	describePlacedNodes(t, status.Members)
	t.row()
	describeSomeShards(t, status)
}

func describeNodes(t *table, members []jsonform.ClusterMember) {
	t.row("NODE", "ADDRESS", "ROLE", "APPLIED", "LAG", "VERSION", "PROBLEM")
	for _, m := range members {
		if m.Problem != "" {
			t.row(m.ID, m.Address, m.Role, "", "", "", m.Problem)
		} else {
			t.row(m.ID, m.Address, m.Role, m.Applied, m.Lag, m.Version, m.Warning)
		}
	}
}

func describePlacedNodes(t *table, members []jsonform.ClusterMember) {
	t.row("NODE", "ADDRESS", "ZONE", "ROLE", "REPLICAS", "LEADERS", "DATA", "FREE", "LAG", "VERSION", "PROBLEM")
	for _, m := range members {
		role := string(m.Role)
		if m.Draining {
			role += ", draining"
		}
		if m.Problem != "" {
			t.row(m.ID, m.Address, m.Zone, role, m.Replicas, "", "", "", "", "", m.Problem)
		} else {
			t.row(m.ID, m.Address, m.Zone, role, m.Replicas, m.Leaders, roughSize(m.Bytes), roughSize(m.FreeBytes), m.Lag, m.Version, m.Warning)
		}
	}
}

func sumUpShards(shards []jsonform.ShardStatus) string {
	var bytes int64
	var moving, troubled int
	for _, s := range shards {
		bytes += s.Bytes
		moving += min(len(s.Moves), 1)
		troubled += min(len(s.Problem), 1)
	}
	return fmt.Sprintf("%d, of %s in all; %d moving, %d with a problem", len(shards), roughSize(bytes), moving, troubled)
}

// describeSomeShards lists all of a few. Of many it lists those that have a problem, and then those that move.
func describeSomeShards(t *table, status jsonform.ClusterStatus) {
	all := status.Shards
	if len(all) > mostShardsShown {
		troubled := slices.DeleteFunc(slices.Clone(all), func(s jsonform.ShardStatus) bool { return s.Problem == "" })
		moving := slices.DeleteFunc(slices.Clone(all), func(s jsonform.ShardStatus) bool { return s.Problem != "" || len(s.Moves) == 0 })
		notable := slices.Concat(troubled, moving)
		status.Shards = notable[:min(len(notable), mostShardsShown)]
	}
	if len(status.Shards) > 0 {
		describeShards(t, status)
	}
	if len(status.Shards) < len(all) {
		t.say(`%d of %d shards are left out: "fanlog shard list" has all`, len(all)-len(status.Shards), len(all))
	}
}
