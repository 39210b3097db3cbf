package server

import (
	"context"
	"net"

	"github.com/fanlog/fanlog/internal/broker"
	"github.com/fanlog/fanlog/internal/broker/auth"
	"github.com/fanlog/fanlog/internal/cluster"
	"github.com/fanlog/fanlog/internal/door/handover"
	"github.com/fanlog/fanlog/internal/rules/access"
)

// nodeRouter is the [handover.Router] of a node's doors.
type nodeRouter struct{ *node }

func (r nodeRouter) Reach(ctx context.Context, to broker.ShardID, door string, origin access.Origin) (func(net.Conn), error) {
	if s := r.serviceOf(to); s != nil {
		return s.taker(door, origin), nil
	}
	leader, err := r.dialLeader(ctx, to, door, origin)
	if err != nil {
		return nil, err
	}
	return func(socket net.Conn) { r.join(ctx, socket, leader) }, nil
}

func (r nodeRouter) Dial(ctx context.Context, to broker.ShardID, door string, origin access.Origin) (net.Conn, error) {
	if s := r.serviceOf(to); s != nil {
		return piped(s.taker(door, origin)), nil
	}
	return r.dialLeader(ctx, to, door, origin)
}

func (n *node) dialLeader(ctx context.Context, to broker.ShardID, door string, origin access.Origin) (net.Conn, error) {
	if origin.Node == "" {
		origin.Advertise = n.config.KafkaAdvertise
	}
	return n.forwardClient(ctx, cluster.Forwarded{Door: door, Shard: to, Auth: auth.Mode(n.config.Auth), Origin: origin})
}

func (r nodeRouter) Leader(ctx context.Context, of broker.ShardID) (handover.Leader, error) {
	if r.serviceOf(of) != nil {
		return r.Self(), nil
	}
	id, address, err := r.Node.Leader(ctx, of)
	return handover.Leader{Cluster: r.ClusterID(), Node: id, Address: address}, err
}

func (r nodeRouter) Self() handover.Leader {
	return handover.Leader{Cluster: r.ClusterID(), Node: r.config.Node}
}
