package cli

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/fanlog/fanlog/internal/protocol/admin"
	"github.com/fanlog/fanlog/internal/protocol/jsonform"
)

func clusterStatusCommand() *cobra.Command {
	return command("status", `Show the nodes, their roles, and how far each is behind.

The node that is asked answers for itself, so this works without a leader too.
APPLIED is the number of a node's last change, and LAG how many it lacks.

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

func describeCluster(t *table, status jsonform.ClusterStatus) {
	switch {
	case status.Node == "":
		t.row(`this broker runs alone: "fanlog serve --help" tells how to form a cluster`)
		return
	case len(status.Members) == 0:
		t.row("node " + status.Node + ` is in no cluster yet: start its peers, or admit it with "fanlog cluster add" at a member`)
		return
	}
	t.row("cluster", status.ID)
	t.row("seen from", status.Node)
	if status.Leader == "" {
		t.row("leader", "none: clients are refused until most of the nodes reach each other")
	} else {
		t.row("leader", status.Leader)
	}
	t.row("format", describeFormat(status))
	t.row()
	t.row("NODE", "ADDRESS", "ROLE", "APPLIED", "LAG", "VERSION", "PROBLEM")
	for _, m := range status.Members {
		if m.Problem != "" {
			t.row(m.ID, m.Address, m.Role, "", "", "", m.Problem)
		} else {
			t.row(m.ID, m.Address, m.Role, m.Applied, m.Lag, m.Version, m.Warning)
		}
	}
}
