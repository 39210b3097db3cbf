package api

import "context"

// Cluster is the nodes that keep copies of one broker's data. All of it is for
// admins. A broker that runs alone has an empty status, and refuses changes with
// [ErrInvalid].
//
// It may gain methods: implement it only by embedding it.
type Cluster interface {
	// Status asks every node how it is.
	Status(ctx context.Context) (ClusterStatus, error)
	// Add admits a running node, given by its id and its --raft address, or gives
	// a member a new address. A new node is a [NodeLearner] until it has caught up.
	Add(ctx context.Context, node, address string) error
	// Remove takes a node out, unless too few of the others are reachable to go on.
	Remove(ctx context.Context, node string) error
	// TransferLeader makes a node the leader, or with "" the one that is furthest
	// ahead. Clients must then connect again, as after any change of leader.
	TransferLeader(ctx context.Context, node string) error
}

// ClusterStatus is a cluster as one node sees it.
type ClusterStatus struct {
	// ID is random, and fixed when the cluster is formed.
	ID string
	// Node is who answers. Leader is empty while that node knows of none.
	Node, Leader string
	// Format is the active storage format. It rises by itself once every member can run the next.
	Format int
	// Members are sorted by id.
	Members []ClusterMember
}

// ClusterMember is one node of a cluster.
type ClusterMember struct {
	ID, Address string
	Role        NodeRole
	// Problem is why the node cannot be reached. If it is set, the rest is zero.
	Problem string
	// Warning is what is wrong with a node that can be reached, such as a full disk.
	Warning string
	// Applied is the number of the last change that it has applied, and Lag how
	// many it is behind the node that is furthest ahead.
	Applied, Lag uint64
	// Version is that of its program, and NewestFormat the newest that this can run.
	Version      string
	NewestFormat int
}

// NodeRole is a node's part in its cluster.
type NodeRole string

// The roles of nodes.
const (
	// NodeLeader serves all clients, whichever node they connect to.
	NodeLeader NodeRole = "leader"
	// NodeFollower keeps a copy, and votes.
	NodeFollower NodeRole = "follower"
	// NodeLearner is catching up, and becomes a follower by itself.
	NodeLearner NodeRole = "learner"
)
