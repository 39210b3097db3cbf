package broker

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/fanlog/fanlog/api"
)

// Each authority lists its own connections. In a cluster with shards that is shard 0's, and each
// node's for all the others. Their ids then start with the node's and a colon.

// nodeAnswerTime is how long a list waits for a node. The connections of one that is down have ended anyway.
const nodeAnswerTime = 2 * time.Second

var (
	callConnections = declareCall("connections", func(_ context.Context, g Guard, page api.Page) ([]api.Connection, error) {
		return g.n.b.auth.Connections(page)
	})
	callCloseConnection = declareCall("close connection", func(_ context.Context, g Guard, id string) (api.Connection, error) {
		return g.n.b.auth.CloseConnection(id)
	})
)

func (h accountsHandle) Connections(ctx context.Context, page api.Page) ([]api.Connection, error) {
	if err := cmp.Or(h.b.shard.Leads(ctx), h.admit()); err != nil {
		return nil, err
	}
	all, err := h.b.auth.Connections(page)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, nodeAnswerTime)
	defer cancel()
	nodes := h.b.clusterNodes()
	ofNodes := make([][]api.Connection, len(nodes))
	var asking sync.WaitGroup
	for i, node := range nodes {
		asking.Go(func() { ofNodes[i], _ = callConnections.in(ctx, Callee{Node: node}, h.b.Guard(h.who, ""), page) })
	}
	asking.Wait()
	all = append(all, slices.Concat(ofNodes...)...)
	slices.SortFunc(all, func(a, b api.Connection) int { return cmp.Compare(a.ID, b.ID) })
	if page.Limit > 0 {
		all = all[:min(len(all), page.Limit)]
	}
	return all, nil
}

// clusterNodes are those of the map, unless the broker runs alone.
func (b *Broker) clusterNodes() (ids []string) {
	for _, n := range b.Placement().Nodes {
		if b.shard.IsReplica() {
			ids = append(ids, n.ID)
		}
	}
	return ids
}

func (h accountsHandle) CloseConnection(ctx context.Context, id string) error {
	if err := cmp.Or(h.b.shard.Leads(ctx), h.admit()); err != nil {
		return err
	}
	var callee Callee
	if node, _, named := strings.Cut(id, ":"); named && slices.Contains(h.b.clusterNodes(), node) {
		callee.Node = node
	}
	ctx = context.WithoutCancel(ctx) // the connection may be the caller's own
	closed, err := callCloseConnection.in(ctx, callee, h.b.Guard(h.who, ""), id)
	if err != nil {
		return err
	}
	detail := fmt.Sprintf("%s from %s, user %q", closed.Door, closed.Remote, closed.User)
	return h.b.shard.Record(h.audit(ctx, "connection.close", id, detail))
}
