package cluster

import (
	"context"
	"io"
	"net"
	"slices"
	"time"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/client"
	"github.com/fanlog/fanlog/internal/broker"
	"github.com/fanlog/fanlog/internal/broker/auth"
	"github.com/fanlog/fanlog/internal/cluster/balance"
	"github.com/fanlog/fanlog/internal/machine/table/placement"
	"github.com/fanlog/fanlog/internal/protocol/wire"
	"github.com/fanlog/fanlog/internal/rules/access"
)

// These make the node the [broker.Host] of its brokers.

var unusedMap = new(placement.Map)

// Placement returns the newer of those in the node's replica of shard 0 and in its copy of the control state.
func (n *Node) Placement() *placement.Map {
	newest := unusedMap
	for _, b := range [...]*broker.Broker{n.root.broker(), n.control.broker.Load()} {
		if b != nil && b.Shard().Placement().Version > newest.Version {
			newest = b.Shard().Placement()
		}
	}
	return newest
}

// plan is the map if its nodes are this cluster's, and else an unused one.
func (n *Node) plan() *placement.Map {
	if m := n.Placement(); m.IsUsed() && m.Cluster == n.ClusterID() {
		return m
	}
	return unusedMap
}

func nodeIDs(m *placement.Map) (ids []string) {
	for _, node := range m.Nodes {
		ids = append(ids, node.ID)
	}
	return ids
}

// Brokers returns those of all replicas, and that of the control state's copy.
func (n *Node) Brokers() (all []*broker.Broker) {
	for _, g := range n.groups() {
		if b := g.broker(); b != nil {
			all = append(all, b)
		}
	}
	if b := n.ControlCopy(); b != nil {
		all = append(all, b)
	}
	return all
}

// Local has nothing, since any shard's leader may change during a call.
func (*Node) Local(broker.ShardID) (*broker.Broker, error) { return nil, nil }

// Call implements [broker.Host].
func (n *Node) Call(ctx context.Context, to broker.Callee, body []byte) (answer []byte, err error) {
	send := func(ctx context.Context, node string) error {
		resp, err := n.exchange(ctx, node, request{once: to.Once, Call: &brokerCall{to.Shard, to.Node != "", body}})
		answer = resp.Body
		return err
	}
	if to.Node == "" {
		err = n.atLeader(ctx, to.Shard, send)
	} else {
		err = n.tryLeader(ctx, to.Node, send)
	}
	if !isFinal(err) && to.Node != "" {
		err = api.ErrUnavailable.Withf("node %q cannot be reached: %v", to.Node, err)
	}
	return answer, err
}

func (n *Node) answerCall(ctx context.Context, call *brokerCall) ([]byte, error) {
	b := n.group(call.Shard).leading()
	if call.ToNode {
		b = n.ControlCopy()
	}
	if b == nil {
		return nil, errNotLeader
	}
	return b.Answer(ctx, call.Body), nil
}

// Client implements [broker.Host].
func (n *Node) Client(id broker.ShardID, who *access.Voucher) api.Broker {
	connect := func(ctx context.Context, _, _ string) (net.Conn, error) {
		return n.Forward(ctx, Forwarded{Door: "resp", Shard: id, Auth: auth.Off, Origin: access.Origin{Owner: who.Owner, Login: who}})
	}
	// Only its address and its options could be refused.
	c, _ := client.Dial(context.Background(), wire.LeaderAddress, client.ConnectLater(), client.Sharded(), client.RetryFor(forwardTime+time.Second), client.Dialer(connect))
	return c
}

// Snapshot implements [broker.Host].
func (n *Node) Snapshot(ctx context.Context, id broker.ShardID) (io.ReadCloser, int64, error) {
	socket, err := n.connectToLeader(ctx, toBackUp, Forwarded{Shard: id})
	if err != nil {
		return nil, 0, err
	}
	conn := closeWith(ctx, socket)
	h, err := readHandshake(conn)
	switch {
	case err != nil:
		err = api.ErrUnavailable.Withf("the leader of %s has sent no snapshot (%v): try again", n.describe(id), err)
	case h.Refusal != nil:
		err = h.Refusal.err()
	default:
		return conn, h.Size, nil
	}
	conn.Close()
	return nil, 0, err
}

func (n *Node) admitBackup(of *Forwarded) (func(net.Conn), error) {
	var b *broker.Broker
	if of != nil {
		b = n.group(of.Shard).leading()
	}
	if b == nil {
		return nil, errNotLeader
	}
	return func(conn net.Conn) {
		if err := n.sendSnapshot(b, conn); err != nil {
			n.logger.Warn("a shard's part of a backup was cut short", "shard", of.Shard, "error", err)
		}
	}, nil
}

func (n *Node) sendSnapshot(b *broker.Broker, conn net.Conn) error {
	h := n.handshake(b.ID())
	stream, size, err := b.AnswerSnapshot(n.running)
	if err != nil {
		h.Refusal = refuse(err)
		return h.write(conn)
	}
	defer stream.Close()
	h.Size = size
	if err := h.write(conn); err != nil {
		return err
	}
	_, err = io.Copy(conn, stream)
	return err
}

// creationTime is how long a call waits for a new shard's first leader.
const creationTime = 20 * time.Second

// CreateShards implements [broker.Host].
func (n *Node) CreateShards(ctx context.Context, namespace string, where api.Placement) error {
	l, err := n.leadership()
	if err == nil {
		err = l.controller.request(ctx, func(m *placement.Map, s balance.Survey) error { return balance.Create(m, s, namespace, where) })
	}
	if err != nil {
		return err
	}
	isServed := func() bool {
		m := l.broker.Placement()
		return !slices.ContainsFunc(m.ShardsOf(namespace), func(id broker.ShardID) bool { return m.Unserved(id) != nil })
	}
	if !l.controller.await(ctx, creationTime, isServed) {
		return api.ErrOutcomeUnknown.Withf(`namespace %q is created, but not every shard of it has a leader yet: see "fanlog cluster status"`, namespace)
	}
	l.controller.spread(ctx)
	return nil
}

// DeleteShards implements [broker.Host]. Each node drops its replicas once it has the map.
func (n *Node) DeleteShards(ctx context.Context, namespace string) error {
	l, err := n.leadership()
	if err != nil {
		return err
	}
	err = l.controller.edit(ctx, func(m *placement.Map) error {
		before := len(m.Shards)
		m.Shards = slices.DeleteFunc(m.Shards, func(s placement.Shard) bool { return s.ID != placement.Root && s.Namespace == namespace })
		if len(m.Shards) == before {
			return api.ErrNotFound.Withf("the namespace has been deleted meanwhile")
		}
		return nil
	})
	if err == nil {
		l.controller.spread(ctx)
	}
	return err
}

// Spread implements [broker.Host].
func (n *Node) Spread(ctx context.Context) (missed []string) {
	if l, err := n.leadership(); err == nil {
		return l.controller.spread(ctx)
	}
	return nodeIDs(n.plan()) // the next leader tells them, and this node's own copy too
}
