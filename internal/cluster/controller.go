package cluster

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/base/backoff"
	"github.com/fanlog/fanlog/internal/base/lock"
	"github.com/fanlog/fanlog/internal/cluster/balance"
	"github.com/fanlog/fanlog/internal/machine"
	"github.com/fanlog/fanlog/internal/machine/table/placement"
	"github.com/fanlog/fanlog/internal/storage/format"
)

const (
	// steadyAfter is how long a node must have been up before it is given what no shard needs to give it.
	steadyAfter = 3 * time.Second
	// calmAfter is how long a shard keeps a leader before balancing may ask for another.
	calmAfter = 5 * time.Second
	// transferTime is how long the nodes get to show that a leader has handed over.
	transferTime = 2 * time.Second
	// removalTime is how long a call waits for a node to give up its replicas.
	removalTime = 10 * time.Second
)

// controller runs on shard 0's leader, once the placement map is used. It keeps every node's copy of the
// control state up to date, hears how the nodes are, and stores what package balance makes of that. All
// that it must not forget is in the map, so the next leader's goes on where it has stopped.
type controller struct {
	*leadership
	ctx context.Context // ends with the leadership
	// wake holds one token, which tells it to plan again.
	wake chan struct{}
	// progress tells of each answer of a node, and each new map.
	progress signal
	// planning is held from a survey to the map that is made of it.
	planning lock.Mutex

	mu      sync.Mutex
	links   map[string]*link
	control machine.Control
	// accounts is the version that control has.
	accounts uint64
	// isBusy reports that something is under way, so that nodes are asked more often.
	isBusy bool
	leads  map[placement.ShardID]lead
}

// lead is who has led a shard since when.
type lead struct {
	node  string
	since time.Time
	// ordered is when it was last told to hand over.
	ordered time.Time
}

func newController(ctx context.Context, l *leadership) *controller {
	return &controller{leadership: l, ctx: ctx, wake: make(chan struct{}, 1), links: map[string]*link{}, leads: map[placement.ShardID]lead{}}
}

func (c *controller) run() {
	var linking sync.WaitGroup
	defer linking.Wait()
	for c.ctx.Err() == nil {
		if m := c.broker.Placement(); m.IsUsed() {
			c.linkNodes(m, &linking)
			if err := c.plan(); err != nil && c.ctx.Err() == nil && c.isCurrent() {
				c.group.waitWarning.report(c.group.logger, "cannot store the placement map; trying again", err)
				backoff.Sleep(c.ctx, 2*electionTimeout)
				nudge(c.wake)
			}
		}
		// The answers of one round of the nodes share a plan.
		if backoff.Sleep(c.ctx, pollInterval/5) {
			select {
			case <-c.wake:
			case <-c.ctx.Done():
			}
		}
	}
}

// plan takes one step, once every node has answered or failed to.
func (c *controller) plan() error {
	c.planning.Lock()
	defer c.planning.Unlock()
	if c.broker.Placement().Cluster != c.group.node.ClusterID() { // the folder that has founded the cluster had shards
		return c.edit(c.ctx, func(*placement.Map) error { return nil })
	}
	answers, complete := c.answers()
	if !complete {
		return nil
	}
	var survey balance.Survey
	err := c.edit(c.ctx, func(m *placement.Map) error {
		survey = c.survey(m, answers)
		balance.Step(m, survey)
		return nil
	})
	if err == nil {
		c.order(c.broker.Placement(), survey)
	}
	return err
}

// survey notes the nodes' zones in the map, and adds what only the controller can know: for how long things have been so.
func (c *controller) survey(m *placement.Map, answers map[string]nodeAnswer) balance.Survey {
	for i := range m.Nodes {
		if a := answers[m.Nodes[i].ID]; a.report != nil {
			m.Nodes[i].Zone = a.Zone
		}
	}
	survey := surveyOf(m, answers)
	c.mu.Lock()
	defer c.mu.Unlock()
	for id, n := range survey.Nodes {
		var since time.Duration
		if l := c.links[id]; l != nil && (l.answer.report != nil) == n.Up {
			since = time.Since(l.since)
		}
		n.Steady = n.Steady && since >= steadyAfter
		if !n.Up {
			n.Absent = since
		}
		if after := c.group.config.RebuildAfter; after > 0 && n.Absent >= after {
			n.Absent = balance.RebuildAfter
		}
		survey.Nodes[id] = n
	}
	for id, s := range survey.Shards {
		l, known := c.leads[id]
		if !known || l.node != s.Leader {
			l = lead{node: s.Leader, since: time.Now()}
		}
		if s.Leader == "" {
			s.Leaderless = time.Since(l.since)
		}
		s.Calm = time.Since(l.since) >= calmAfter && time.Since(l.ordered) >= 4*calmAfter
		c.leads[id], survey.Shards[id] = l, s
	}
	return survey
}

// order passes on the transfers that are due. Balancing makes one at a time, as each changes what the next should be.
func (c *controller) order(m *placement.Map, survey balance.Survey) {
	transfers := balance.Transfers(m, survey)
	c.mu.Lock()
	defer c.mu.Unlock()
	underWay := false
	for id, l := range c.leads {
		if m.Shard(id) == nil {
			delete(c.leads, id)
		}
		underWay = underWay || time.Since(l.ordered) < transferTime || (l.node == "" && time.Since(l.since) < transferTime)
	}
	for _, t := range transfers {
		l, link := c.leads[t.Shard], c.links[t.From]
		if link == nil || (underWay && !slices.Contains(m.Shard(t.Shard).Leaving, t.From)) {
			continue
		}
		link.transfers = append(slices.DeleteFunc(link.transfers, func(other balance.Transfer) bool { return other.Shard == t.Shard }), t)
		l.ordered = time.Now()
		c.leads[t.Shard] = l
	}
	wasBusy := c.isBusy
	c.isBusy = underWay || len(transfers) > 0 || slices.ContainsFunc(m.Shards, func(s placement.Shard) bool {
		facts := survey.Shards[s.ID]
		return s.Founder != "" || len(balance.Moves(&s, facts)) > 0
	})
	if c.isBusy && !wasBusy {
		c.wakeLinks()
	}
}

// edit is [broker.Broker.ChangePlacement] for a map that has this cluster's nodes. The first change makes shard 0's
// members those. The caller of that one must hold the group's lock on changes, unless the map is already used.
func (c *controller) edit(ctx context.Context, edit func(*placement.Map) error) error {
	before := c.broker.Placement()
	err := c.broker.ChangePlacement(ctx, func(m *placement.Map) error {
		c.enlist(m)
		return edit(m)
	})
	if c.broker.Placement() != before {
		c.mu.Lock()
		c.wakeLinks()
		c.mu.Unlock()
		c.progress.raise()
		nudge(c.wake)
	}
	return err
}

func (c *controller) enlist(m *placement.Map) {
	if m.Cluster == c.group.node.ClusterID() {
		return
	}
	m.Cluster, m.Nodes = c.group.node.ClusterID(), nil
	m.Shards = slices.DeleteFunc(m.Shards, func(s placement.Shard) bool { return s.State == placement.Deleting })
	for i := range m.Shards {
		s := &m.Shards[i]
		s.Nodes, s.Leaving, s.Founder, s.Pinned = nil, nil, "", false
	}
	for _, member := range servers(c.raft) {
		m.EnsureNode(string(member.ID)).Address = string(member.Address)
	}
	m.Shard(placement.Root).Nodes = nodeIDs(m)
}

// request makes an operator's change, by a fresh survey. One that is refused leaves an unused map so.
func (c *controller) request(ctx context.Context, change func(*placement.Map, balance.Survey) error) error {
	if active := c.broker.Shard().Format(); active < format.V2 {
		return api.ErrInvalid.Withf(`shards need %v, which some nodes of the cluster cannot run yet: finish the upgrade ("fanlog cluster status" shows each node's version)`, format.V2)
	}
	c.planning.Lock()
	defer c.planning.Unlock()
	draft := c.broker.Placement().Next()
	c.enlist(draft)
	answers := c.group.node.askNodes(ctx, c.withoutAbsent(nodeIDs(draft)))
	for start := time.Now(); c.isElecting(draft, answers) && time.Since(start) < transferTime && backoff.Sleep(ctx, pollInterval); {
		answers = c.group.node.askNodes(ctx, c.withoutAbsent(nodeIDs(draft)))
	}
	if !c.broker.Placement().IsUsed() {
		c.group.changing.Lock()
		defer c.group.changing.Unlock()
	}
	return c.edit(ctx, func(m *placement.Map) error {
		return change(m, c.survey(m, answers))
	})
}

// isElecting reports whether a shard has only just lost its leader, as in a hand-over, which is no reason to refuse a request.
func (c *controller) isElecting(m *placement.Map, answers map[string]nodeAnswer) bool {
	survey := surveyOf(m, answers)
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.ContainsFunc(m.Shards, func(s placement.Shard) bool {
		l := c.leads[s.ID]
		return s.State == placement.Ready && survey.Shards[s.ID].Leader == "" && (l.node != "" || time.Since(l.since) < transferTime)
	})
}

// remove returns once the node is gone or, if that takes long, once it is sure to go.
func (c *controller) remove(ctx context.Context, id string) error {
	err := c.request(ctx, func(m *placement.Map, s balance.Survey) error { return balance.Remove(m, s, id) })
	if err == nil {
		c.await(ctx, removalTime, func() bool { return c.broker.Placement().Node(id) == nil })
		c.spread(ctx)
	}
	return err
}

// await reports whether a condition on the map or the nodes has come true in time.
func (c *controller) await(ctx context.Context, limit time.Duration, isMet func() bool) bool {
	timeout := time.NewTimer(limit)
	defer timeout.Stop()
	for {
		progress := c.progress.await()
		if isMet() {
			return true
		}
		select {
		case <-progress:
		case <-timeout.C:
			return false
		case <-ctx.Done():
			return false
		case <-c.ctx.Done():
			return false
		}
	}
}
