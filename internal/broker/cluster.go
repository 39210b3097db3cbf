package broker

import (
	"context"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/broker/auth"
)

var errAlone = api.ErrInvalid.Withf(`this broker runs alone: to form a cluster, start each node with "fanlog serve --node ID --raft ADDRESS --peers ID=ADDRESS,..."`)

// clusterHandle is the API's handle on the cluster, for one caller. It leaves the
// machine alone, so it works on a follower, and while a transfer closes the broker.
type clusterHandle struct {
	nodes api.Cluster // nil if the broker runs alone
	who   *auth.Identity
}

// Cluster implements [api.Broker].
func (g Guard) Cluster() api.Cluster { return clusterHandle{g.n.b.options.Cluster, g.who} }

func (h clusterHandle) Status(ctx context.Context) (api.ClusterStatus, error) {
	if err := h.who.Monitor("see the cluster"); err != nil || h.nodes == nil {
		return api.ClusterStatus{}, err
	}
	return h.nodes.Status(ctx)
}

func (h clusterHandle) Add(ctx context.Context, node, address string) error {
	if err := h.mayChange(); err != nil {
		return err
	}
	return h.nodes.Add(ctx, node, address)
}

func (h clusterHandle) Remove(ctx context.Context, node string) error {
	if err := h.mayChange(); err != nil {
		return err
	}
	return h.nodes.Remove(ctx, node)
}

func (h clusterHandle) TransferLeader(ctx context.Context, node string) error {
	if err := h.mayChange(); err != nil {
		return err
	}
	return h.nodes.TransferLeader(ctx, node)
}

func (h clusterHandle) mayChange() error {
	if err := h.who.Administer("change the cluster"); err != nil || h.nodes != nil {
		return err
	}
	return errAlone
}
