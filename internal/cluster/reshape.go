package cluster

import (
	"context"
	"io"
	"slices"
	"sync"
	"time"

	"github.com/hashicorp/raft"

	"github.com/fanlog/fanlog/internal/base/backoff"
	"github.com/fanlog/fanlog/internal/cluster/balance"
	"github.com/fanlog/fanlog/internal/machine/table/placement"
)

// A shard's leader brings its members in line with the map, a step at a time: add a learner, copy, promote
// (monitor.go), hand over if it is leaving itself, remove (removal.go). Each step follows a confirmation of the map, and
// depends only on that and on Raft's members, so any later leader goes on with it.

// order has a leader take the next step.
type order struct {
	given time.Time
	// successor, unless empty, is to lead.
	successor string
}

// orderTime is how long an order stands.
const orderTime = 3 * time.Second

// passOrder does nothing unless the group leads, and has a step to take.
func (g *group) passOrder(s *placement.Shard, transfers []balance.Transfer) {
	l := g.serving.Load()
	if l == nil || s.Generation != g.generation {
		return
	}
	o := order{given: time.Now()}
	if i := slices.IndexFunc(transfers, func(t balance.Transfer) bool { return t.Shard == g.shard }); i >= 0 {
		o.successor = transfers[i].To
	}
	members := servers(l.raft)
	if o.successor == "" && len(members) == len(s.Nodes) && slices.Equal(slices.Sorted(slices.Values(voters(members))), s.Nodes) {
		return
	}
	select {
	case g.orders <- o:
	default: // the controller repeats it
	}
}

func (l *leadership) obey(o order, answers map[string]answer) {
	g, plan := l.group, l.group.node.plan()
	s := plan.Shard(g.shard)
	if s == nil || time.Since(o.given) > orderTime || !g.changing.TryLock() {
		return
	}
	defer g.changing.Unlock()
	if l.addLearner(plan, s, answers) || l.removeMember(plan, s, answers) {
		return
	}
	// A leader that is leaving goes on until the move's copy has arrived, which a new one would have to begin again.
	if o.successor != "" && (len(voters(servers(l.raft))) == len(servers(l.raft)) || isRemoving(plan, g.config.ID)) {
		g.logger.Info("handing over the lead, as the cluster's plan says", "successor", o.successor)
		if err := l.transfer(o.successor, answers); err != nil {
			g.logger.Warn("the hand-over has failed, or is not confirmed yet", "error", err)
		}
	}
}

func isRemoving(plan *placement.Map, id string) bool {
	node := plan.Node(id)
	return node == nil || node.State == placement.Removing
}

// addLearner reports whether there was one to add.
func (l *leadership) addLearner(plan *placement.Map, s *placement.Shard, answers map[string]answer) bool {
	members, name := l.group.addresses(), l.member.meta.read().cluster
	for _, id := range s.Nodes {
		if a, asked := answers[id]; members[id] == "" && asked && a.err == nil && a.Cluster == name {
			if l.await(l.raft.AddNonvoter(raft.ServerID(id), raft.ServerAddress(plan.Node(id).Address), 0, enqueueTime)) == nil {
				l.group.logger.Info("a node is getting a replica", "peer", id)
			}
			return true
		}
	}
	return false
}

// removeMember reports whether there was one to remove. A voter goes once all who are to stay vote, and most of the rest are sound.
func (l *leadership) removeMember(plan *placement.Map, s *placement.Shard, answers map[string]answer) bool {
	g, members := l.group, servers(l.raft)
	voting := voters(members)
	allVote := !slices.ContainsFunc(s.Nodes, func(id string) bool { return !slices.Contains(voting, id) })
	for _, member := range members {
		id := string(member.ID)
		if id == g.config.ID || slices.Contains(s.Nodes, id) {
			continue
		}
		rest, sound := l.votersWithout(id, answers)
		if member.Suffrage == raft.Voter && (sound < majority(rest) || (!allVote && !isRemoving(plan, id))) {
			continue
		}
		if l.removeServer(id) == nil {
			g.logger.Info("a node has given up its replica", "peer", id)
		}
		return true
	}
	return false
}

const defaultMoveRate = 64 << 20

// pacer holds all the copies that a node sends for moves to one rate, so that clients keep most of its disk and network.
type pacer struct {
	rate int64 // bytes a second

	mu sync.Mutex
	// paid is when all that has been sent will have been within the rate.
	paid time.Time
}

func (p *pacer) pace(ctx context.Context, r io.Reader) io.Reader { return pacedReader{ctx, p, r} }

type pacedReader struct {
	ctx context.Context
	*pacer
	from io.Reader
}

func (r pacedReader) Read(bytes []byte) (int, error) {
	// Small reads keep the pauses far below the receiver's patience.
	n, err := r.from.Read(bytes[:min(int64(len(bytes)), max(r.rate/16, 1))])
	r.mu.Lock()
	if earliest := time.Now().Add(-pollInterval); r.paid.Before(earliest) {
		r.paid = earliest
	}
	r.paid = r.paid.Add(time.Duration(n) * time.Second / time.Duration(r.rate))
	wait := time.Until(r.paid)
	r.mu.Unlock()
	if wait > 0 && !backoff.Sleep(r.ctx, wait) {
		return n, r.ctx.Err()
	}
	return n, err
}
