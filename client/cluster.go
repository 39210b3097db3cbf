package client

import (
	"context"
	"strconv"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/protocol/admin"
	"github.com/fanlog/fanlog/internal/protocol/jsonform"
)

type cluster struct{ remote }

func (r remote) Cluster() api.Cluster { return cluster{r} }

func (c cluster) Status(ctx context.Context) (api.ClusterStatus, error) {
	return fetch(ctx, c.remote, admin.ShowCluster.RESP(none))
}

func (c cluster) Add(ctx context.Context, node, address string) error {
	return c.run(ctx, admin.AddNode.RESP(address, node))
}

func (c cluster) Remove(ctx context.Context, node string) error {
	return c.run(ctx, admin.RemoveNode.RESP(none, node))
}

func (c cluster) TransferLeader(ctx context.Context, node string) error {
	return c.run(ctx, admin.TransferLeader.RESP(node))
}

func (c cluster) Drain(ctx context.Context, node string) error {
	return c.run(ctx, admin.DrainNode.RESP(none, node))
}

func (c cluster) MoveShard(ctx context.Context, shard int, from, to string) error {
	return c.run(ctx, admin.MoveShard.RESP(jsonform.ReplicaMove{From: from, To: to}, strconv.Itoa(shard)))
}

func (c cluster) SetReplicas(ctx context.Context, shard, replicas int) error {
	return c.run(ctx, admin.SetShard.RESP(jsonform.ShardSettings{Replicas: replicas}, strconv.Itoa(shard)))
}

func (c cluster) Rebalance(ctx context.Context, options api.RebalanceOptions) ([]api.ShardMove, error) {
	answer, err := fetch(ctx, c.remote, admin.Rebalance.RESP(options))
	return answer.Moves, err
}
