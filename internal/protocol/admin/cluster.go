package admin

import (
	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/protocol/jsonform"
)

// The calls on a cluster.
var (
	ShowCluster = declare[Nothing, jsonform.ClusterStatus]("cluster", "Describe the cluster, as this node sees it",
		"GET /cluster", "FL.CLUSTER.STATUS",
		func(r *Request, _ Nothing) (api.ClusterStatus, error) { return r.cluster().Status(r.Ctx) }, Global, Local)

	AddNode = declare[jsonform.NodeAddress, Nothing]("addNode", "Admit a node, or give it a new address",
		"PUT /cluster/nodes/{id}", "FL.CLUSTER.ADD node address",
		func(r *Request, address string) (Nothing, error) {
			return done(r.cluster().Add(r.Ctx, r.name(), address))
		}, Global, Impatient)

	RemoveNode = declare[Nothing, Nothing]("removeNode", "Take a node out of the cluster",
		"DELETE /cluster/nodes/{id}", "FL.CLUSTER.REMOVE node",
		func(r *Request, _ Nothing) (Nothing, error) { return done(r.cluster().Remove(r.Ctx, r.name())) }, Global, Impatient)

	TransferLeader = declare[jsonform.LeaderChoice, Nothing]("transferLeader", "Make another node the leader",
		"POST /cluster/transfer-leader", "FL.CLUSTER.TRANSFER [node]",
		func(r *Request, node string) (Nothing, error) { return done(r.cluster().TransferLeader(r.Ctx, node)) }, Global, Impatient)

	DrainNode = declare[Nothing, Nothing]("drainNode", "Have a node give its replicas to the others",
		"POST /cluster/nodes/{id}/drain", "FL.CLUSTER.DRAIN node",
		func(r *Request, _ Nothing) (Nothing, error) { return done(r.cluster().Drain(r.Ctx, r.name())) }, Global, Impatient)

	Rebalance = declare[jsonform.RebalanceOptions, jsonform.ShardMoves]("rebalance", "Unpin all shards, and tell which moves will even the nodes out",
		"POST /cluster/rebalance", "FL.CLUSTER.REBALANCE [options]",
		func(r *Request, options api.RebalanceOptions) (Moves, error) {
			moves, err := r.cluster().Rebalance(r.Ctx, options)
			return Moves{moves}, err
		}, Global, Impatient)

	MoveShard = declare[jsonform.ReplicaMove, Nothing]("moveShard", "Move a shard's replica to another node",
		"POST /cluster/shards/{shard}/move", "FL.CLUSTER.MOVE shard move",
		onShard(func(r *Request, shard int, move jsonform.ReplicaMove) error {
			return r.cluster().MoveShard(r.Ctx, shard, move.From, move.To)
		}), Global, Impatient)

	SetShard = declare[jsonform.ShardSettings, Nothing]("setShard", "Set how many replicas a shard has",
		"PUT /cluster/shards/{shard}", "FL.CLUSTER.REPLICAS shard settings",
		onShard(func(r *Request, shard int, to jsonform.ShardSettings) error {
			return r.cluster().SetReplicas(r.Ctx, shard, to.Replicas)
		}), Global, Impatient)
)

// Moves is the answer of [Rebalance].
type Moves struct{ Moves []api.ShardMove }

// onShard hands change the shard that the request names.
func onShard[Arg any](change func(r *Request, shard int, arg Arg) error) func(*Request, Arg) (Nothing, error) {
	return func(r *Request, arg Arg) (Nothing, error) {
		shard, err := r.Number("shard", r.name())
		if err != nil {
			return done(err)
		}
		return done(change(r, shard, arg))
	}
}
