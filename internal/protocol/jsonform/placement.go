package jsonform

// Placement is the shape of [api.Placement].
type Placement struct {
	Shards   int `json:"shards,omitempty" doc:"1 for a shard of its own, or up to 256 for a wide namespace. By default it shares shard 0. It is fixed at creation."`
	Replicas int `json:"replicas,omitempty" doc:"How many nodes keep that shard (3). Giving it implies a shard."`
}

// NamespaceInfo is the shape of [api.NamespaceInfo].
type NamespaceInfo struct {
	Name string `json:"name"`
	Placement
	ShardIDs []int `json:"shard_ids" doc:"The shards that keep it."`
}

// ShardStatus is the shape of [api.ShardStatus].
type ShardStatus struct {
	ID             int         `json:"id"`
	Namespace      string      `json:"namespace" doc:"Empty for shard 0, which has the accounts and all namespaces without a shard of their own."`
	Leader         string      `json:"leader" doc:"Empty while it has none, and on a broker that runs alone."`
	Replicas       []string    `json:"replicas" doc:"The nodes that keep it and vote."`
	WantedReplicas int         `json:"wanted_replicas"`
	Bytes          int64       `json:"bytes" doc:"The size of one copy."`
	Moves          []ShardMove `json:"moves" doc:"Those that are under way."`
	Pinned         bool        `json:"pinned" doc:"It has been moved by hand, so balancing leaves its replicas alone."`
	Problem        string      `json:"problem" doc:"Why it is not served, or has fewer sound replicas than it should, or empty."`
}

// ShardMove is the shape of [api.ShardMove].
type ShardMove struct {
	Shard       int    `json:"shard"`
	Namespace   string `json:"namespace"`
	From        string `json:"from" doc:"Empty if the shard gains a replica."`
	To          string `json:"to" doc:"Empty if it loses one."`
	CopiedBytes int64  `json:"copied_bytes"`
	Bytes       int64  `json:"bytes"`
}

// ReplicaMove says which replica of a shard is to move.
type ReplicaMove struct {
	From string `json:"from" missing:"name the node that has the replica"`
	To   string `json:"to" missing:"name the node that is to get it"`
}

// ShardSettings are those that can be changed.
type ShardSettings struct {
	Replicas int `json:"replicas" missing:"say how many nodes are to keep the shard"`
}

// RebalanceOptions is the shape of [api.RebalanceOptions].
type RebalanceOptions struct {
	DryRun bool `json:"dry_run,omitempty" doc:"Only tell what would move."`
}

// ShardMoves is a list of them.
type ShardMoves struct {
	Moves []ShardMove `json:"moves"`
}
