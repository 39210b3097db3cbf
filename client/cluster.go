package client

import (
	"context"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/protocol/admin"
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
