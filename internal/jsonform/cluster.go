package jsonform

import "github.com/fanlog/fanlog/api"

// ClusterStatus is the shape of [api.ClusterStatus].
type ClusterStatus struct {
	Node    string          `json:"node" doc:"Who answers. Empty on a broker that runs alone."`
	Leader  string          `json:"leader" doc:"Empty while that node knows of none."`
	Nodes   []string        `json:"nodes" doc:"The members' ids."`
	ID      string          `json:"id" doc:"Fixed when the cluster is formed."`
	Format  int             `json:"format" doc:"The active storage format, which rises once every member can run the next."`
	Members []ClusterMember `json:"members"`
}

// ClusterMember is the shape of [api.ClusterMember].
type ClusterMember struct {
	ID           string       `json:"id"`
	Address      string       `json:"address" doc:"Where the other nodes reach it."`
	Role         api.NodeRole `json:"role" doc:"leader, follower or learner."`
	Problem      string       `json:"problem" doc:"Why it cannot be reached, or empty."`
	Warning      string       `json:"warning" doc:"What is wrong with it although it can be reached, or empty."`
	Applied      uint64       `json:"applied" doc:"The number of the last change that it has applied."`
	Lag          uint64       `json:"lag" doc:"How many changes it is behind the node that is furthest ahead."`
	Version      string       `json:"version"`
	NewestFormat int          `json:"newest_format" doc:"The newest storage format that it can run."`
}

// FromClusterStatus returns the shape of s.
func FromClusterStatus(s api.ClusterStatus) ClusterStatus {
	return ClusterStatus{
		Node: s.Node, Leader: s.Leader, ID: s.ID, Format: s.Format,
		Nodes:   each(s.Members, func(m api.ClusterMember) string { return m.ID }),
		Members: each(s.Members, func(m api.ClusterMember) ClusterMember { return ClusterMember(m) }),
	}
}

// API returns the status.
func (s ClusterStatus) API() api.ClusterStatus {
	status := api.ClusterStatus{ID: s.ID, Node: s.Node, Leader: s.Leader, Format: s.Format}
	for _, m := range s.Members {
		status.Members = append(status.Members, api.ClusterMember(m))
	}
	return status
}

// NodeAddress says where a node is.
type NodeAddress struct {
	Address string `json:"address" doc:"The node's --raft address."`
}

// LeaderChoice says who is to lead.
type LeaderChoice struct {
	Node string `json:"node,omitempty" doc:"By default, the follower that is furthest ahead."`
}
