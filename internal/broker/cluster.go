package broker

import (
	"context"
	"time"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/broker/auth"
)

var errAlone = api.ErrInvalid.Withf(`this broker runs alone: to form a cluster, start each node with "fanlog serve --node ID --raft ADDRESS --peers ID=ADDRESS,..."`)

// clusterHandle is the API's handle on the cluster, for one caller. It needs nothing of the
// machine, so it works on a follower, and while a transfer closes the broker.
type clusterHandle struct {
	nodes api.Cluster // nil if the broker runs alone
	who   *auth.Identity
	b     *Broker
}

// Cluster implements [api.Broker].
func (g Guard) Cluster() api.Cluster { return clusterHandle{g.n.b.options.Cluster, g.who, g.n.b} }

func (h clusterHandle) Status(ctx context.Context) (api.ClusterStatus, error) {
	if err := h.who.Monitor("see the cluster"); err != nil || h.nodes == nil {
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

// change records its event first, since it is no operation and may end this node's lead. It goes on
// without a record, since it may be the cure for a cluster that cannot write.
func (h clusterHandle) change(ctx context.Context, e api.AuditEvent, change func() error) error {
	if err := h.who.Administer("change the cluster"); err != nil {
		return err
	}
	if h.nodes == nil {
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
