package cluster

import (
	"context"
	"maps"
	"slices"

	"github.com/hashicorp/raft"

	"github.com/fanlog/fanlog/api"
)

// Status implements [api.Cluster], on any node.
func (n *Node) Status(ctx context.Context) (api.ClusterStatus, error) {
	addresses, answers := n.addresses(), n.askMembers(ctx)
	mine := n.handshake()
	status := api.ClusterStatus{ID: mine.Cluster, Node: n.config.ID, Leader: n.leaders.current().leader, Format: int(mine.activeFormat())}
	var furthest uint64
	for _, id := range slices.Sorted(maps.Keys(addresses)) {
		member := api.ClusterMember{ID: id, Address: addresses[id], Role: api.NodeFollower}
		if id == status.Leader {
			member.Role = api.NodeLeader
		} else if !n.votes(id) {
			member.Role = api.NodeLearner
		}
		if a := answers[id]; a.err != nil {
			member.Problem = a.err.Error()
		} else {
			member.Applied, member.Version = uint64(a.Applied), a.Version
			member.Warning, member.NewestFormat = a.Problem, int(a.newestFormat())
		}
		status.Members, furthest = append(status.Members, member), max(furthest, member.Applied)
	}
	for i := range status.Members {
		if member := &status.Members[i]; member.Problem == "" {
			member.Lag = furthest - member.Applied
		}
	}
	return status, ctx.Err()
}

func (n *Node) votes(id string) bool { return slices.Contains(voters(n.servers()), id) }

// Add implements [api.Cluster], on the leader.
func (n *Node) Add(ctx context.Context, id, address string) error {
	l := n.serving.Load()
	if l == nil {
		return errNotLeader
	}
	if err := n.config.checkPeer(id, address); err != nil {
		return err
	}
	n.changing.Lock()
	defer n.changing.Unlock()
	mine, newcomer := n.handshake(), n.ask(ctx, id, address)
	if newcomer.err != nil {
		return api.ErrInvalid.Withf("cannot add node %q, which must be running first: %v", id, newcomer.err)
	}
	if err := mine.incompatibility(newcomer.handshake); err != nil {
		return err
	}
	if old, member := n.addresses()[id]; member && (old == address || n.ask(ctx, id, old).err == nil) {
		return api.ErrExists.Withf("node %q is a member already, at %s: give the new node another id", id, old)
	}
	if newcomer.Cluster == "" && !sharesKey(newcomer.Peers, n.addresses()) {
		return api.ErrInvalid.Withf("node %q knows no member of this cluster: start it with them in its --peers", id)
	}
	// A voter keeps its vote, and only moves.
	return l.changed(l.raft.AddNonvoter(raft.ServerID(id), raft.ServerAddress(addedPrefix+address), 0, enqueueTime))
}

func sharesKey(a, b map[string]string) bool {
	return slices.ContainsFunc(slices.Collect(maps.Keys(a)), func(key string) bool { return b[key] != "" })
}

func (l *leadership) changed(future raft.Future) error {
	if err := l.await(future); err != nil {
		return api.ErrOutcomeUnknown.Withf(`the members may or may not have changed (%v): see "fanlog cluster status"`, err)
	}
	return nil
}

// Remove implements [api.Cluster], on the leader.
func (n *Node) Remove(ctx context.Context, id string) error {
	l := n.serving.Load()
	if l == nil {
		return errNotLeader
	}
	n.changing.Lock()
	defer n.changing.Unlock()
	if _, member := n.addresses()[id]; !member {
		return noMember(id)
	}
	rest, reached := 0, 0
	for other, a := range n.askMembers(ctx) {
		if other != id && n.votes(other) {
			rest++
			if a.err == nil && !a.Unfit {
				reached++
			}
		}
	}
	if reached < majority(rest) {
		return api.ErrInvalid.Withf("without node %q, %d of %d voting nodes could be reached and are sound, which is no majority: bring back, add or remove others first", id, reached, rest)
	}
	return l.changed(l.raft.RemoveServer(raft.ServerID(id), 0, enqueueTime))
}

func noMember(id string) error {
	return api.ErrNotFound.Withf(`node %.80q is not a member: see "fanlog cluster status"`, id)
}

// TransferLeader implements [api.Cluster], on the leader.
func (n *Node) TransferLeader(ctx context.Context, id string) error {
	l := n.serving.Load()
	if l == nil {
		return errNotLeader
	}
	if id == n.config.ID {
		return nil
	}
	return l.transfer(id, n.askMembers(ctx))
}
