package cluster

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/cluster/balance"
	"github.com/fanlog/fanlog/internal/machine/table/placement"
	"github.com/fanlog/fanlog/internal/storage/format"
)

// Status implements [api.Cluster], on any node.
func (n *Node) Status(ctx context.Context) (api.ClusterStatus, error) {
	mine := n.root.handshake()
	status := api.ClusterStatus{ID: mine.Cluster, Node: n.config.ID, Format: int(mine.activeFormat())}
	if plan := n.plan(); plan.IsUsed() {
		status.Format = max(status.Format, int(format.V2)) // a node without shard 0 has no data that would say
		n.describeByPlan(ctx, plan, &status)
	} else {
		n.root.describeMembers(ctx, &status)
	}
	var furthest uint64
	for _, member := range status.Members {
		furthest = max(furthest, member.Applied)
	}
	for i := range status.Members {
		member := &status.Members[i]
		if member.ID == status.Leader {
			member.Role = api.NodeLeader
		}
		if member.Problem == "" && (member.Applied > 0 || member.Role == api.NodeLearner || slices.Contains(status.Shards[0].Replicas, member.ID)) {
			member.Lag = furthest - member.Applied
		}
		for _, s := range status.Shards {
			if slices.Contains(s.Replicas, member.ID) {
				member.Replicas++
			}
			if s.Leader == member.ID {
				member.Leaders++
			}
		}
	}
	return status, ctx.Err()
}

// describeMembers is for a cluster whose nodes are shard 0's members, some of which may know only format 1.
func (g *group) describeMembers(ctx context.Context, status *api.ClusterStatus) {
	addresses, answers := g.addresses(), g.askMembers(ctx)
	status.Leader = g.leaders.current().leader
	only := api.ShardStatus{Leader: status.Leader, Replicas: slices.Sorted(slices.Values(voters(g.servers()))), WantedReplicas: len(addresses)}
	for _, id := range slices.Sorted(maps.Keys(addresses)) {
		member, a := api.ClusterMember{ID: id, Address: addresses[id], Role: api.NodeFollower}, answers[id]
		if !g.votes(id) {
			member.Role = api.NodeLearner
		}
		if a.err != nil {
			member.Problem = a.err.Error()
		} else {
			member.Applied, member.Version, member.Zone = uint64(a.Applied), a.Version, a.Zone
			member.Warning, member.NewestFormat = a.Problem, int(a.newestFormat())
		}
		if a.err == nil && a.Disk != nil {
			member.Bytes, member.FreeBytes, only.Bytes = a.Disk.Logs, a.Disk.Free, max(only.Bytes, a.Disk.Logs)
		}
		status.Members = append(status.Members, member)
	}
	if only.Leader == "" {
		only.Problem = g.leaderless().Error()
	}
	status.Shards = []api.ShardStatus{only}
}

func (n *Node) describeByPlan(ctx context.Context, plan *placement.Map, status *api.ClusterStatus) {
	answers := n.askNodes(ctx, nodeIDs(plan))
	survey := surveyOf(plan, answers)
	for i := range plan.Shards {
		status.Shards = append(status.Shards, describeShard(plan, &plan.Shards[i], survey, answers))
	}
	root := status.Shards[0]
	status.Leader = root.Leader
	for _, node := range plan.Nodes {
		member := api.ClusterMember{ID: node.ID, Address: n.config.resolve(node.ID, node.Address), Role: api.NodeFollower, Zone: node.Zone, Draining: node.State != placement.Active}
		a := answers[node.ID]
		if a.report == nil {
			member.Problem = a.err.Error()
		} else {
			describeNode(&member, a.report, plan, survey)
		}
		awaitsRoot := slices.Contains(plan.Shards[0].Nodes, node.ID) || len(plan.Shards[0].Nodes) < root.WantedReplicas && !member.Draining
		if (awaitsRoot && !slices.Contains(root.Replicas, node.ID)) || (a.report != nil && a.Control == 0) {
			member.Role = api.NodeLearner
		}
		status.Members = append(status.Members, member)
	}
}

func describeNode(member *api.ClusterMember, r *report, plan *placement.Map, survey balance.Survey) {
	member.Version, member.NewestFormat, member.FreeBytes, member.Warning = r.Version, int(r.NewestFormat), r.Free, r.Problem
	member.Applied = uint64(r.replica(placement.Root).Applied)
	for _, replica := range r.Replicas {
		member.Bytes += replica.Bytes
		switch s := plan.Shard(replica.Shard); {
		case member.Warning != "":
		case replica.OwnData && (s == nil || survey.Shards[s.ID].Leader != ""):
			member.Warning = fmt.Sprintf("its folder shards/%d has data that is not the cluster's, and is left alone: move it away", replica.Shard)
		case replica.OwnData && !slices.Contains(survey.Shards[s.ID].OwnData, member.ID):
			member.Warning = fmt.Sprintf(`its folder shards/%d has data that is not the cluster's: if that is to replace the lost replicas, %s`, s.ID, howToFound(s.ID))
		case s != nil && s.IsHeldBy(member.ID) && !isIncoming(s, survey, member.ID):
			member.Warning = replica.Problem
		}
	}
}

// isIncoming reports whether a node is being given a replica, which is no trouble although it is not whole.
func isIncoming(s *placement.Shard, survey balance.Survey, node string) bool {
	facts := survey.Shards[s.ID]
	return s.State == placement.Creating || (facts.Leader != "" && !slices.Contains(facts.Voters, node))
}

func describeShard(plan *placement.Map, s *placement.Shard, survey balance.Survey, answers map[string]nodeAnswer) api.ShardStatus {
	facts := survey.Shards[s.ID]
	described := api.ShardStatus{
		ID: int(s.ID), Namespace: s.Namespace, Leader: facts.Leader, Replicas: facts.Voters, WantedReplicas: balance.Wanted(plan, s),
		Bytes: facts.Bytes, Moves: balance.Moves(s, facts), Pinned: s.Pinned,
	}
	if facts.Leader == "" {
		described.Replicas = slices.Sorted(slices.Values(s.Holders()))
	}
	for i, move := range described.Moves {
		if a := answers[move.To]; a.report != nil {
			described.Moves[i].CopiedBytes = min(a.replica(s.ID).Bytes, move.Bytes)
		}
	}

	var trouble string
	for _, id := range described.Replicas {
		if a := answers[id]; a.report == nil {
			trouble = cmp.Or(trouble, fmt.Sprintf("node %q cannot be reached", id))
		} else if !slices.Contains(facts.Sound, id) {
			trouble = cmp.Or(trouble, a.replica(s.ID).Problem)
		}
	}
	switch {
	case s.State == placement.Creating:
		described.Problem = "it is being created"
	case len(s.Nodes) == 0 && len(facts.OwnData) == 0:
		described.Problem = fmt.Sprintf("no node has its data: stop a node, put it in shards/%d of its folder and start it again, or delete the namespace", s.ID)
	case facts.Leader == "":
		described.Problem = "it has no leader: " + cmp.Or(trouble, "its nodes are electing one")
	case trouble != "":
		described.Problem = trouble
	case len(described.Moves) == 0 && len(facts.Voters) < described.WantedReplicas:
		described.Problem = fmt.Sprintf("it has %d of its %d replicas, and waits for a node that is up and has the room", len(facts.Voters), described.WantedReplicas)
	}
	return described
}
