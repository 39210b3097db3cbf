package api

import "context"

// Cluster is the nodes that keep copies of one broker's data. All of it is for
// admins. The status of a broker that runs alone has only its shards, if it has
// any, and it refuses all that is about nodes with [ErrInvalid].
//
// It may gain methods: implement it only by embedding it.
type Cluster interface {
	// Status asks every node how it is.
	Status(ctx context.Context) (ClusterStatus, error)
	// Add admits a running node, given by its id and its --raft address, or gives
	// a member a new address, or ends its drain. A new node is a [NodeLearner] until
	// it has caught up, and is then given its share of the shards.
	Add(ctx context.Context, node, address string) error
	// Remove takes a node out, unless a shard would be left without a majority. Its
	// replicas are then rebuilt on the others.
	Remove(ctx context.Context, node string) error
	// TransferLeader makes a node the leader of shard 0, or with "" the one that is
	// furthest ahead. That shard's clients must then connect again.
	TransferLeader(ctx context.Context, node string) error

	// The calls below return once the cluster has the plan. Status shows its progress.

	// Drain has a node give all its replicas to the others, unless those are too few or lack the room.
	Drain(ctx context.Context, node string) error
	// MoveShard moves one replica, and pins the shard.
	MoveShard(ctx context.Context, shard int, from, to string) error
	// SetReplicas says how many nodes are to keep a shard.
	SetReplicas(ctx context.Context, shard, replicas int) error
	// Rebalance unpins all shards, and returns the moves that will even the nodes out.
	// The cluster makes such moves by itself too.
	Rebalance(ctx context.Context, options RebalanceOptions) ([]ShardMove, error)
}

// ClusterStatus is a cluster as one node sees it.
type ClusterStatus struct {
	// ID is random, and fixed when the cluster is formed.
	ID string
	// Node is who answers. Leader is that of shard 0, and empty while that node knows of none.
	Node, Leader string
	// Format is the active storage format. It rises by itself once every member can run the next.
	Format int
	// Members and Shards are sorted by id.
	Members []ClusterMember
	Shards  []ShardStatus
}

// ClusterMember is one node of a cluster.
type ClusterMember struct {
	ID, Address string
	Role        NodeRole
	// Zone is its --zone. Draining reports that it is to keep no replicas.
	Zone     string
	Draining bool
	// Replicas counts the shards that it keeps, and Leaders those of them that it leads.
	Replicas, Leaders int
	// Problem is why the node cannot be reached. If it is set, the rest is zero.
	Problem string
	// Warning is what is wrong with a node that can be reached, such as a full disk.
	Warning string
	// Applied is the number of shard 0's last change that it has applied, and Lag how
	// many it is behind the node that is furthest ahead.
	Applied, Lag uint64
	// Version is that of its program, and NewestFormat the newest that this can run.
	Version      string
	NewestFormat int
	// Bytes is the size of its replicas, and FreeBytes what its disk has left.
	Bytes, FreeBytes int64
}

// NodeRole is a node's part in its cluster.
type NodeRole string

// The roles of nodes.
const (
	// NodeLeader leads shard 0, and so takes all changes of accounts, namespaces and nodes.
	NodeLeader NodeRole = "leader"
	// NodeFollower is any other that has caught up.
	NodeFollower NodeRole = "follower"
	// NodeLearner is catching up, and becomes a follower by itself.
	NodeLearner NodeRole = "learner"
)
