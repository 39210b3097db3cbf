package metrics

import "github.com/fanlog/fanlog/api"

var (
	clusterIsLeader  = gauge("cluster_is_leader", "1 if this node leads its cluster.")
	clusterHasLeader = gauge("cluster_has_leader", "1 if this node knows of a leader.")
	clusterApplied   = gauge("cluster_applied_index", "The number of the last change that this node has applied.")
	clusterLag       = gauge("cluster_lag_changes", "Changes that this node is behind the one that is furthest ahead.")
	clusterMembers   = gauge("cluster_members", "Members, by whether this node reaches them.", "state")
	clusterWarned    = gauge("cluster_members_in_trouble", "Members that this node reaches, and that have a warning in the cluster's status.")
	clusterFormat    = gauge("cluster_format", "The active storage format.")
)

func (s scrape) cluster(status api.ClusterStatus) {
	unreachable, warned := 0, 0
	for _, m := range status.Members {
		if m.Warning != "" {
			warned++
		}
		if m.Problem != "" {
			unreachable++
		} else if m.ID == status.Node {
			s.send(clusterApplied, float64(m.Applied))
			s.send(clusterLag, float64(m.Lag))
		}
	}
	s.send(clusterWarned, float64(warned))
	s.send(clusterFormat, float64(status.Format))
	s.send(clusterIsLeader, oneIf(status.Leader == status.Node))
	s.send(clusterHasLeader, oneIf(status.Leader != ""))
	s.send(clusterMembers, float64(len(status.Members)-unreachable), "reachable")
	s.send(clusterMembers, float64(unreachable), "unreachable")
}
