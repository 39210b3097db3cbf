package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/hashicorp/raft"

	"github.com/fanlog/fanlog/internal/cluster/balance"
	"github.com/fanlog/fanlog/internal/machine/table/placement"
	"github.com/fanlog/fanlog/internal/storage/format"
	"github.com/fanlog/fanlog/internal/storage/journal"
)

// report is what a node says of itself and all its replicas.
type report struct {
	Version      string         `json:"version"`
	NewestFormat format.Version `json:"newest_format"`
	Zone         string         `json:"zone,omitempty"`
	// Control is the index of its copy of the control state.
	Control journal.Index `json:"control"`
	// Opened reports that it has tried to start its replicas.
	Opened  bool  `json:"opened,omitempty"`
	Free    int64 `json:"free"`
	Reserve int64 `json:"reserve"`
	// Unsteady reports that its disk hangs, or is full or slow.
	Unsteady bool `json:"unsteady,omitempty"`
	// Problem is about its copy of the control state.
	Problem  string          `json:"problem,omitempty"`
	Replicas []replicaReport `json:"replicas"`
}

type replicaReport struct {
	Shard      placement.ShardID `json:"shard"`
	Generation uint32            `json:"generation,omitempty"`
	// OwnData and Offered are as in [parkedFolder]. Sound reports that it has joined its group, and is fit to lead.
	OwnData bool          `json:"own_data,omitempty"`
	Offered bool          `json:"offered,omitempty"`
	Sound   bool          `json:"sound,omitempty"`
	Problem string        `json:"problem,omitempty"`
	Applied journal.Index `json:"applied,omitempty"`
	// Barred is as in [barredError].
	Barred bool `json:"barred,omitempty"`
	// Bytes is its size, or how much of a copy has arrived.
	Bytes int64 `json:"bytes,omitempty"`
	// Leads is nil unless it serves.
	Leads *leaderReport `json:"leads,omitempty"`
}

// leaderReport is as in [balance.Shard].
type leaderReport struct {
	Term     uint64   `json:"term"`
	Voters   []string `json:"voters"`
	Learners []string `json:"learners,omitempty"`
	Settled  bool     `json:"settled,omitempty"`
}

func (n *Node) report() *report {
	c := &n.config
	r := &report{Version: c.Version, NewestFormat: c.newestFormat(), Zone: c.Zone, Control: journal.Index(n.control.index.Load()), Opened: n.keeper.opened.Load()}
	var use *diskUse
	if m := n.root.member.Load(); m != nil {
		use, r.Reserve = m.diskUse(), m.replica.Reserve()
	}
	if use != nil {
		r.Free = use.Free
	}
	if trouble := n.control.trouble.Load(); trouble != nil {
		r.Problem = fmt.Sprintf("node %q cannot store a change of the accounts or the placement map: %v", c.ID, *trouble)
	} else if err := n.takesLogins(); err != nil && n.ControlCopy() != nil {
		r.Problem = err.Error()
	}
	for _, g := range n.groups() {
		if g.broker() == nil && g.isElsewhere() {
			continue // nothing is written for it, so what it knows of the disk is old
		}
		if m := g.member.Load(); m != nil && (m.replica.Watch().Hangs() || m.isFull() || m.logs.syncs.isSlow()) {
			r.Unsteady = true
		}
		r.Replicas = append(r.Replicas, g.reportReplica(use))
	}
	parked := n.keeper.parkedFolders()
	for _, id := range slices.Sorted(maps.Keys(parked)) {
		switch folder := parked[id]; {
		case folder.ownData:
			r.Replicas = append(r.Replicas, replicaReport{Shard: id, OwnData: true, Offered: folder.offered})
		case folder.problem != nil:
			r.Replicas = append(r.Replicas, replicaReport{Shard: id, Problem: fmt.Sprintf("on node %q, %v", c.ID, folder.problem)})
		}
	}
	return r
}

func (g *group) reportReplica(use *diskUse) replicaReport {
	r, m := replicaReport{Shard: g.shard, Generation: g.generation}, g.member.Load()
	if m == nil {
		if awaits := g.awaitsVoters.Load(); awaits != nil {
			r.Problem = fmt.Sprintf("node %q cannot join %s yet: %v", g.config.ID, g.node.describe(g.shard), *awaits)
			_, r.Barred = errors.AsType[barredError](*awaits)
		}
		return r
	}
	r.Applied, r.Problem, r.Bytes = m.replica.Applied(), g.warning(m, use), m.copied.Load()
	if r.Applied > 0 {
		r.Sound, r.Bytes = g.unfit(m) == nil, m.replica.Shard().Bytes()
	}
	if l := g.serving.Load(); l != nil {
		// A leader that serves has committed all changes of members but the one that it may be making.
		r.Leads = &leaderReport{Term: l.term, Settled: g.changing.TryLock()}
		for _, s := range servers(l.raft) {
			if s.Suffrage == raft.Voter {
				r.Leads.Voters = append(r.Leads.Voters, string(s.ID))
			} else {
				r.Leads.Learners = append(r.Leads.Learners, string(s.ID))
			}
		}
		if r.Leads.Settled {
			r.Leads.Settled = l.isCurrent()
			g.changing.Unlock()
		}
	}
	return r
}

func (r *report) replica(id placement.ShardID) replicaReport {
	if i := slices.IndexFunc(r.Replicas, func(one replicaReport) bool { return one.Shard == id }); i >= 0 {
		return r.Replicas[i]
	}
	return replicaReport{}
}

// nodeAnswer is a node's report, or why there is none.
type nodeAnswer struct {
	*report
	err error
}

func reportIn(resp response, err error) nodeAnswer {
	if err == nil && resp.Report == nil {
		err = errors.New("it has sent no report")
	}
	if err != nil {
		return nodeAnswer{err: err}
	}
	return nodeAnswer{report: resp.Report}
}

// askNodes asks them at once, and waits only as long as a sound one takes.
func (n *Node) askNodes(ctx context.Context, ids []string) map[string]nodeAnswer {
	ctx, cancel := context.WithTimeout(ctx, 2*electionTimeout)
	defer cancel()
	list := make([]nodeAnswer, len(ids))
	var asking sync.WaitGroup
	for i, id := range ids {
		asking.Go(func() { list[i] = reportIn(n.exchange(ctx, id, request{Report: true})) })
	}
	asking.Wait()
	answers := map[string]nodeAnswer{}
	for i, id := range ids {
		answers[id] = list[i]
	}
	return answers
}

// surveyOf sums up the answers, as far as that needs no memory of earlier ones.
func surveyOf(m *placement.Map, answers map[string]nodeAnswer) balance.Survey {
	survey := balance.Survey{Nodes: map[string]balance.Node{}, Shards: map[placement.ShardID]balance.Shard{}}
	terms := map[placement.ShardID]uint64{}
	for _, id := range nodeIDs(m) {
		a := answers[id]
		if a.report == nil {
			survey.Nodes[id] = balance.Node{}
			continue
		}
		survey.Nodes[id] = balance.Node{Up: true, Steady: !a.Unsteady && a.Problem == "", Free: a.Free, Reserve: a.Reserve}
		for _, r := range a.Replicas {
			s, facts := m.Shard(r.Shard), survey.Shards[r.Shard]
			switch {
			case s == nil:
				continue
			case r.OwnData && (r.Offered || len(s.Nodes) == 0):
				facts.OwnData = append(facts.OwnData, id)
			case r.OwnData:
			case r.Generation != s.Generation:
			case r.Barred:
				facts.Barred = true
			case r.Sound && s.IsHeldBy(id):
				facts.Sound = append(facts.Sound, id)
			}
			if l := r.Leads; l != nil && r.Generation == s.Generation && l.Term > terms[r.Shard] {
				facts.Leader, facts.Settled, facts.Bytes, terms[r.Shard] = id, l.Settled, r.Bytes, l.Term
				facts.Voters, facts.Members = slices.Sorted(slices.Values(l.Voters)), slices.Concat(l.Voters, l.Learners)
			}
			facts.Bytes = cmp.Or(facts.Bytes, r.Bytes)
			survey.Shards[r.Shard] = facts
		}
	}
	return survey
}
