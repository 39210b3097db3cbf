package api

// Placement says where a namespace is kept. Its zero value is shard 0, which all namespaces
// share that appear on their first write.
type Placement struct {
	// Shards is 1 for a shard of its own: a journal, state and logs that no other namespace
	// waits for, with a leader of its own in a cluster. With more, up to 256, the namespace is
	// wide: its messages and queues are spread over them. The number is fixed at creation.
	Shards int
	// Replicas is how many nodes keep a copy of each shard: 3, or all if there are fewer.
	// Giving it implies a shard. A broker that runs alone only remembers it.
	Replicas int
}

// UndeliveredQueue appears in a wide namespace when one shard refuses a message that another has
// accepted for it, such as the result of [Queue.CompleteAndPublish]. It keeps those, as failed.
const UndeliveredQueue = "fanlog-undelivered"

// HeaderUndeliveredTo has the queue that such a message was addressed to, if any.
const HeaderUndeliveredTo = "fanlog-undelivered-to"

// NamespaceInfo describes a namespace.
type NamespaceInfo struct {
	Name string
	Placement
	// ShardIDs are those of the shards that keep it.
	ShardIDs []int
}

// ShardStatus describes one shard.
type ShardStatus struct {
	ID int
	// Namespace is empty for shard 0, which has the accounts and all namespaces without a shard of their own.
	Namespace string
	// Leader is empty while it has none, and on a broker that runs alone.
	Leader string
	// Replicas are the nodes that keep it and vote, sorted. WantedReplicas is how many there should be.
	Replicas       []string
	WantedReplicas int
	// Bytes is the size of one copy's messages and state.
	Bytes int64
	// Moves are under way.
	Moves []ShardMove
	// Pinned reports that [Cluster.MoveShard] has placed it, so that balancing leaves its replicas alone.
	Pinned bool
	// Problem is why it is not served, or has fewer sound replicas than it should.
	Problem string
}

// ShardMove is a replica on its way from one node to another. Without From, the shard gains
// a replica, and without To it loses one.
type ShardMove struct {
	Shard     int
	Namespace string
	From, To  string
	// CopiedBytes of about Bytes have arrived.
	CopiedBytes, Bytes int64
}

// RebalanceOptions says how to rebalance.
type RebalanceOptions struct {
	// DryRun returns the moves, and starts none.
	DryRun bool
}
