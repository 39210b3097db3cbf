package cluster

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/hashicorp/raft"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/cluster/balance"
	"github.com/fanlog/fanlog/internal/machine/table/placement"
	"github.com/fanlog/fanlog/internal/storage/format"
)

func (g *group) votes(id string) bool { return slices.Contains(voters(g.servers()), id) }

// leadership returns that of shard 0, which all changes of the cluster need.
func (n *Node) leadership() (*leadership, error) {
	if l := n.root.serving.Load(); l != nil {
		return l, nil
	}
	return nil, errNotLeader
}

// Add implements [api.Cluster], on the leader. Until the placement map is used, the nodes are shard 0's members.
func (n *Node) Add(ctx context.Context, id, address string) error {
	l, err := n.leadership()
	if err := cmp.Or(err, n.config.checkPeer(id, address)); err != nil {
		return err
	}
	g := n.root
	g.changing.Lock()
	defer g.changing.Unlock()
	members := g.addresses()
	if n.Placement().IsUsed() {
		members = n.addressesOf(nodeIDs(n.plan()))
	}
	listed := n.plan().Node(id)
	if err := g.checkNewcomer(ctx, id, address, members, listed != nil && listed.State != placement.Active); err != nil {
		return err
	}
	isSixth := members[id] == "" && len(members) >= placement.RootReplicas && l.broker.Shard().Format() > format.V1
	if isSixth || n.Placement().IsUsed() {
		err := l.controller.edit(ctx, func(m *placement.Map) error {
			node := m.EnsureNode(id)
			node.Address, node.State = addedPrefix+address, placement.Active
			return nil
		})
		if err != nil || !slices.ContainsFunc(servers(l.raft), func(s raft.Server) bool { return string(s.ID) == id }) {
			return err
		}
	}
	// A voter keeps its vote, and only moves.
	return judgeChange(l.await(l.raft.AddNonvoter(raft.ServerID(id), raft.ServerAddress(addedPrefix+address), 0, enqueueTime)))
}

// checkNewcomer lets a member through only with a new address, or if it is draining.
func (g *group) checkNewcomer(ctx context.Context, id, address string, members map[string]string, draining bool) error {
	mine, newcomer := g.handshake(), g.ask(ctx, id, address)
	if newcomer.err != nil {
		return api.ErrInvalid.Withf("cannot add node %q, which must be running first: %v", id, newcomer.err)
	}
	if err := mine.incompatibility(newcomer.handshake); err != nil {
		return err
	}
	if old, member := members[id]; member && (!draining || old != address) && (old == address || g.ask(ctx, id, old).err == nil) {
		return api.ErrExists.Withf("node %q is a member already, at %s: give the new node another id", id, old)
	}
	if newcomer.Cluster == "" && !sharesKey(newcomer.Peers, members) {
		return api.ErrInvalid.Withf("node %q knows no member of this cluster: start it with them in its --peers", id)
	}
	return nil
}

func sharesKey(a, b map[string]string) bool {
	return slices.ContainsFunc(slices.Collect(maps.Keys(a)), func(key string) bool { return b[key] != "" })
}

// judgeChange words the result of a change of members for an operator.
func judgeChange(err error) error {
	if err != nil {
		return api.ErrOutcomeUnknown.Withf(`the members may or may not have changed (%v): see "fanlog cluster status"`, err)
	}
	return nil
}

// Remove implements [api.Cluster], on the leader.
func (n *Node) Remove(ctx context.Context, id string) error {
	l, err := n.leadership()
	if err != nil {
		return err
	}
	g := n.root
	g.changing.Lock()
	if n.Placement().IsUsed() {
		g.changing.Unlock()
		return l.controller.remove(ctx, id)
	}
	defer g.changing.Unlock()
	if _, member := g.addresses()[id]; !member {
		return noMember(id)
	}
	rest, reached := l.votersWithout(id, g.askMembers(ctx))
	if reached < majority(rest) {
		return api.ErrInvalid.Withf("without node %q, %d of %d voting nodes could be reached and are sound, which is no majority: bring back, add or remove others first", id, reached, rest)
	}
	return judgeChange(l.removeServer(id))
}

func noMember(id string) error {
	return api.ErrNotFound.Withf(`node %.80q is not a member: see "fanlog cluster status"`, id)
}

// TransferLeader implements [api.Cluster], on the leader.
func (n *Node) TransferLeader(ctx context.Context, id string) error {
	l, err := n.leadership()
	if err != nil || id == n.config.ID {
		return err
	}
	if plan := n.plan(); plan.Node(id) != nil && !slices.Contains(plan.Shard(placement.Root).Nodes, id) {
		return api.ErrInvalid.Withf("node %q does not keep shard 0, so it cannot lead it: choose one of %q", id, plan.Shard(placement.Root).Nodes)
	}
	return l.transfer(id, n.root.askMembers(ctx))
}

// Drain implements [api.Cluster], on the leader.
func (n *Node) Drain(ctx context.Context, id string) error {
	return n.request(ctx, func(m *placement.Map, s balance.Survey) error { return balance.Drain(m, s, id) })
}

// MoveShard implements [api.Cluster], on the leader.
func (n *Node) MoveShard(ctx context.Context, shard int, from, to string) error {
	return n.request(ctx, func(m *placement.Map, s balance.Survey) error {
		return balance.Move(m, s, placement.ShardID(shard), from, to)
	})
}

// SetReplicas implements [api.Cluster], on the leader.
func (n *Node) SetReplicas(ctx context.Context, shard, replicas int) error {
	return n.request(ctx, func(m *placement.Map, s balance.Survey) error {
		return balance.SetReplicas(m, s, placement.ShardID(shard), replicas)
	})
}

// errOnlyLooking ends a request that is to change nothing.
var errOnlyLooking = errors.New("a dry run")

// Rebalance implements [api.Cluster], on the leader.
func (n *Node) Rebalance(ctx context.Context, options api.RebalanceOptions) (moves []api.ShardMove, err error) {
	err = n.request(ctx, func(m *placement.Map, s balance.Survey) error {
		moves = balance.Rebalance(m, s)
		if options.DryRun || (len(moves) == 0 && !n.Placement().IsUsed()) {
			return errOnlyLooking
		}
		return nil
	})
	if errors.Is(err, errOnlyLooking) {
		err = nil
	}
	return moves, err
}

func (n *Node) request(ctx context.Context, change func(*placement.Map, balance.Survey) error) error {
	l, err := n.leadership()
	if err != nil {
		return err
	}
	return l.controller.request(ctx, change)
}
