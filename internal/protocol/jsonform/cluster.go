package jsonform

import "github.com/fanlog/fanlog/api"

// ClusterStatus is the shape of [api.ClusterStatus].
type ClusterStatus struct {
	Node    string          `json:"node" doc:"Who answers. Empty on a broker that runs alone."`
	Leader  string          `json:"leader" doc:"That of shard 0. Empty while that node knows of none."`
	Nodes   []string        `json:"nodes" doc:"The members' ids."`
	ID      string          `json:"id" doc:"Fixed when the cluster is formed."`
	Format  int             `json:"format" doc:"The active storage format, which rises once every member can run the next."`
	Members []ClusterMember `json:"members"`
	Shards  []ShardStatus   `json:"shards"`
}

func (s *ClusterStatus) derive() {
	s.Nodes = each(s.Members, func(m ClusterMember) string { return m.ID })
}

// ClusterMember is the shape of [api.ClusterMember].
type ClusterMember struct {
	ID           string       `json:"id"`
	Address      string       `json:"address" doc:"Where the other nodes reach it."`
	Role         api.NodeRole `json:"role" doc:"leader, follower or learner."`
	Zone         string       `json:"zone" doc:"Its --zone, or empty."`
	Draining     bool         `json:"draining" doc:"It is to keep no replicas."`
	Replicas     int          `json:"replicas" doc:"How many shards it keeps."`
	Leaders      int          `json:"leaders" doc:"How many of those it leads."`
	Bytes        int64        `json:"bytes" doc:"The size of its replicas."`
	FreeBytes    int64        `json:"free_bytes" doc:"What its disk has left."`
	Problem      string       `json:"problem" doc:"Why it cannot be reached, or empty."`
	Warning      string       `json:"warning" doc:"What is wrong with it although it can be reached, or empty."`
	Applied      uint64       `json:"applied" doc:"The number of the last change that it has applied."`
	Lag          uint64       `json:"lag" doc:"How many changes it is behind the node that is furthest ahead."`
	Version      string       `json:"version"`
	NewestFormat int          `json:"newest_format" doc:"The newest storage format that it can run."`
}

// NodeAddress says where a node is.
type NodeAddress struct {
	Address string `json:"address" doc:"The node's --raft address." missing:"send {\"address\": \"HOST:PORT\"}, the node's --raft address"`
}

// LeaderChoice says who is to lead.
type LeaderChoice struct {
	Node string `json:"node,omitempty" doc:"By default, the follower that is furthest ahead."`
}
