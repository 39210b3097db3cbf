package broker

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"strconv"
	"time"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/broker/auth"
)

// clusterHandle is the API's handle on the cluster, for one caller. It needs nothing of the
// machine, so it works on a follower, and while a transfer closes the broker.
type clusterHandle struct {
	nodes api.Cluster
	who   *auth.Identity
	b     *Broker
}

// Cluster implements [api.Broker].
func (g Guard) Cluster() api.Cluster { return clusterHandle{g.n.b.options.Cluster, g.who, g.n.b} }

func (h clusterHandle) Status(ctx context.Context) (api.ClusterStatus, error) {
	if err := h.who.Monitor("see the cluster"); err != nil {
		return api.ClusterStatus{}, err
	}
	return h.nodes.Status(ctx)
}

func (h clusterHandle) Add(ctx context.Context, node, address string) error {
	return h.change(ctx, api.AuditEvent{Action: "cluster.add", Name: node, Detail: address}, func() error { return h.nodes.Add(ctx, node, address) })
}

func (h clusterHandle) Remove(ctx context.Context, node string) error {
	return h.change(ctx, api.AuditEvent{Action: "cluster.remove", Name: node}, func() error { return h.nodes.Remove(ctx, node) })
}

func (h clusterHandle) TransferLeader(ctx context.Context, node string) error {
	return h.change(ctx, api.AuditEvent{Action: "cluster.transfer", Name: node}, func() error { return h.nodes.TransferLeader(ctx, node) })
}

func (h clusterHandle) Drain(ctx context.Context, node string) error {
	if err := h.admit(); err != nil {
		return err
	}
	return h.nodes.Drain(h.audit(ctx, "cluster.drain", node, ""), node)
}

func (h clusterHandle) MoveShard(ctx context.Context, shard int, from, to string) error {
	if err := cmp.Or(h.admit(), checkShardID(shard)); err != nil {
		return err
	}
	return h.nodes.MoveShard(h.audit(ctx, "shard.move", strconv.Itoa(shard), fmt.Sprintf("from %.64q to %.64q", from, to)), shard, from, to)
}

func (h clusterHandle) SetReplicas(ctx context.Context, shard, replicas int) error {
	if err := cmp.Or(h.admit(), checkShardID(shard), checkReplicas(replicas)); err != nil {
		return err
	}
	return h.nodes.SetReplicas(h.audit(ctx, "shard.set", strconv.Itoa(shard), fmt.Sprint("replicas=", replicas)), shard, replicas)
}

func (h clusterHandle) Rebalance(ctx context.Context, options api.RebalanceOptions) ([]api.ShardMove, error) {
	if err := h.admit(); err != nil {
		return nil, err
	}
	return h.nodes.Rebalance(h.audit(ctx, "cluster.rebalance", "", ""), options)
}

func checkShardID(shard int) error {
	if shard < 0 || int64(shard) > math.MaxUint32 {
		return errNoShard(shard)
	}
	return nil
}

func (h clusterHandle) admit() error {
	return cmp.Or(h.who.Administer("change the cluster"), h.b.checkRoot())
}

func (h clusterHandle) audit(ctx context.Context, action, name, detail string) context.Context {
	return h.b.audit(ctx, h.who, api.AuditEvent{Action: action, Name: clip(name, h.b.options.Limits.NameBytes), Detail: detail})
}

// change is for what may change Raft's members or leader. It records its event first, since it is no operation and may end this node's lead. It goes on
// without a record, since it may be the cure for a cluster that cannot write.
func (h clusterHandle) change(ctx context.Context, e api.AuditEvent, change func() error) error {
	if err := h.admit(); err != nil {
		return err
	}
	if _, alone := h.nodes.(*aloneHost); alone {
		return errAlone
	}
	e.Name = clip(e.Name, h.b.options.Limits.NameBytes)
	h.record(ctx, e)
	err := change()
	if err != nil {
		e.Action, e.Detail = e.Action+".fail", err.Error()
		h.record(ctx, e)
	}
	return err
}

func (h clusterHandle) record(ctx context.Context, e api.AuditEvent) {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	if err := h.b.shard.Record(h.b.audit(ctx, h.who, e)); err != nil {
		h.b.options.Logger.Warn("cannot record a change of the cluster", "action", e.Action, "node", e.Name, "user", h.who.User(), "error", err)
	}
}
