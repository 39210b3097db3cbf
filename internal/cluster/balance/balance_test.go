package balance

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/machine/table/placement"
)

const gib = 1 << 30

// cluster does at once whatever its map says.
type cluster struct {
	*testing.T
	m      *placement.Map
	survey Survey
	moved  int
}

// newCluster takes a zone for each node, which are named n00, n01…
func newCluster(t *testing.T, zones ...string) *cluster {
	c := &cluster{T: t, m: new(placement.Map).Next(), survey: Survey{map[string]Node{}, map[placement.ShardID]Shard{}}}
	for _, zone := range zones {
		c.m.Shards[0].Nodes = append(c.m.Shards[0].Nodes, c.add(zone))
	}
	c.m.Shards[0].Founder = "n00"
	c.rest()
	return c
}

func (c *cluster) add(zone string) string {
	id := fmt.Sprintf("n%02d", len(c.survey.Nodes))
	c.m.EnsureNode(id).Zone, c.survey.Nodes[id] = zone, Node{Up: true, Steady: true, Free: 1000 * gib, Reserve: gib}
	return id
}

// request keeps the map as it was after a refusal.
func (c *cluster) request(change func(*placement.Map) error) error {
	next := c.m.Next()
	err := change(next)
	if err == nil {
		c.m = next
	}
	return err
}

func (c *cluster) create(count, replicas int) {
	for range count {
		if err := c.request(func(m *placement.Map) error {
			return Create(m, c.survey, fmt.Sprint("ns", m.LastShard), api.Placement{Replicas: replicas})
		}); err != nil {
			c.Fatal(err)
		}
		c.obey()
	}
	c.rest()
}

func (c *cluster) obey() {
	for _, s := range c.m.Shards {
		facts := c.survey.Shards[s.ID]
		if s.Founder != "" {
			facts = Shard{Leader: s.Founder, Voters: s.Nodes, Bytes: gib}
		}
		up := slices.DeleteFunc(slices.Clone(s.Nodes), func(id string) bool { return !c.survey.Nodes[id].Up })
		for _, id := range up {
			if !slices.Contains(facts.Voters, id) {
				c.moved++
			}
		}
		if !slices.Contains(up, facts.Leader) {
			facts.Leader = up[0]
		}
		facts.Voters, facts.Members, facts.Sound, facts.Settled, facts.Calm = s.Nodes, s.Nodes, up, true, true
		c.survey.Shards[s.ID] = facts
	}
}

func (c *cluster) rest() {
	c.Helper()
	for range 10_000 {
		c.obey()
		next := c.m.Next()
		Step(next, c.survey)
		transfers := Transfers(next, c.survey)
		for _, t := range transfers {
			facts := c.survey.Shards[t.Shard]
			facts.Leader = t.To
			c.survey.Shards[t.Shard] = facts
		}
		if next.Equal(c.m) && len(transfers) == 0 {
			return
		}
		c.m = next
	}
	c.Fatal("the cluster never comes to rest")
}

// loads counts the shards beside 0 that each node keeps and leads.
func (c *cluster) loads() (kept, led map[string]int) {
	kept, led = map[string]int{}, map[string]int{}
	for _, n := range c.m.Nodes {
		if n.State == placement.Active && c.survey.Nodes[n.ID].Up {
			kept[n.ID], led[n.ID] = 0, 0
		}
	}
	for _, s := range c.m.Shards[1:] {
		led[c.survey.Shards[s.ID].Leader]++
		for _, id := range s.Nodes {
			kept[id]++
		}
	}
	return kept, led
}

func spread(counts map[string]int) int {
	all := slices.Collect(maps.Values(counts))
	return slices.Max(all) - slices.Min(all)
}

func (c *cluster) expectEven() {
	c.Helper()
	if kept, led := c.loads(); spread(kept) > 1 || spread(led) > 1 {
		c.Fatalf("the nodes keep %v, and lead %v", kept, led)
	}
}

func (c *cluster) expectRefusal(kind error, says string, change func(*placement.Map) error) {
	c.Helper()
	if err := c.request(change); !errors.Is(err, kind) || !strings.Contains(err.Error(), says) {
		c.Errorf("the request gives %v, and not %q", err, says)
	}
}

func TestNodesStayEvenAsTheyComeAndGo(t *testing.T) {
	for seed := range uint64(40) {
		r := rand.New(rand.NewPCG(seed, 0))
		c := newCluster(t, make([]string, 4+r.IntN(8))...)
		c.create(1+r.IntN(40), 0)
		c.expectEven()

		before := c.moved
		newcomer := c.add("")
		forecast := Rebalance(c.m.Next(), c.survey)
		c.rest()
		c.expectEven()
		kept, _ := c.loads()
		if c.m.Shards[0].IsHeldBy(newcomer) {
			kept[newcomer]++
		}
		if moved := c.moved - before; moved != kept[newcomer] || moved != len(forecast) {
			t.Fatalf("seed %d: %d replicas have moved to give a node %d, and %d were foreseen", seed, moved, kept[newcomer], len(forecast))
		}

		drained := c.m.Nodes[r.IntN(len(c.m.Nodes))].ID
		if err := c.request(func(m *placement.Map) error { return Drain(m, c.survey, drained) }); err != nil {
			t.Fatal(err)
		}
		c.rest()
		c.expectEven()
		if slices.ContainsFunc(c.m.Shards, func(s placement.Shard) bool { return s.IsHeldBy(drained) }) {
			t.Fatalf("seed %d: node %s still keeps replicas", seed, drained)
		}
	}
}

func TestReplicasGoToDifferentZonesWhereTheyCan(t *testing.T) {
	c := newCluster(t, "east", "east", "east", "west", "west")
	c.create(10, 3)
	for _, zones := range []int{2, 3} {
		for _, s := range c.m.Shards {
			used := map[string]bool{}
			for _, id := range s.Nodes {
				used[c.m.Node(id).Zone] = true
			}
			if len(used) != zones {
				t.Errorf("shard %d is on %q, in %d zones of %d", s.ID, s.Nodes, len(used), zones)
			}
		}
		c.add("north")
		c.rest()
	}
}

func TestTheReplicasOfANodeAreRebuiltOnlyOnceItIsLongGone(t *testing.T) {
	c := newCluster(t, "", "", "", "")
	c.create(8, 3)
	for absent, want := range map[time.Duration]int{RebuildAfter - time.Second: 6, RebuildAfter: 0} {
		c := *c
		c.survey = Survey{maps.Clone(c.survey.Nodes), maps.Clone(c.survey.Shards)}
		c.survey.Nodes["n01"] = Node{Absent: absent}
		c.rest()
		if kept, _ := c.loads(); kept["n01"] != want {
			t.Errorf("after %v it has %d replicas", absent, kept["n01"])
		}
	}
}

func TestAMoveByHandStandsUntilARebalance(t *testing.T) {
	c := newCluster(t, "", "", "")
	c.create(3, 1)
	s := c.m.Shards[1]
	to := c.m.Shards[2].Nodes[0]
	if err := c.request(func(m *placement.Map) error { return Move(m, c.survey, s.ID, s.Nodes[0], to) }); err != nil {
		t.Fatal(err)
	}
	c.rest()
	if now := c.m.Shard(s.ID); !slices.Equal(now.Nodes, []string{to}) {
		t.Errorf("the shard is on %q", now.Nodes)
	}
	Rebalance(c.m, c.survey)
	if c.m.Shard(s.ID).Pinned {
		t.Error("it is still pinned")
	}
}

func TestAMoveToANodeThatHasGoneIsCalledOff(t *testing.T) {
	c := newCluster(t, "", "", "", "")
	c.create(1, 3)
	before := c.m.Shards[1].Nodes
	if err := c.request(func(m *placement.Map) error { return Move(m, c.survey, 1, before[1], "n03") }); err != nil {
		t.Fatal(err)
	}
	c.survey.Nodes["n03"] = Node{Absent: abandonAfter}
	Step(c.m, c.survey)
	if s := c.m.Shard(1); !slices.Equal(s.Holders(), before) {
		t.Errorf("the shard is %+v", s)
	}
}

func TestARequestThatWouldDoHarmIsRefusedByName(t *testing.T) {
	c := newCluster(t, "", "", "", "")
	c.create(1, 3) // on the first three
	c.survey.Nodes["n03"] = Node{Up: true, Free: gib + 1, Reserve: gib}
	c.expectRefusal(api.ErrDiskFull, `disk of node "n03"`, func(m *placement.Map) error { return Move(m, c.survey, 1, "n00", "n03") })
	c.expectRefusal(api.ErrDiskFull, `shard 1 (namespace "ns0")`, func(m *placement.Map) error { return Drain(m, c.survey, "n00") })
	c.expectRefusal(api.ErrDiskFull, `disk of node "n03"`, func(m *placement.Map) error { return SetReplicas(m, c.survey, 1, 4) })
	c.expectRefusal(api.ErrInvalid, "has it already", func(m *placement.Map) error { return Move(m, c.survey, 1, "n00", "n01") })
	c.expectRefusal(api.ErrNotFound, "no shard 9", func(m *placement.Map) error { return Move(m, c.survey, 9, "n00", "n03") })
	c.expectRefusal(api.ErrNotFound, `"x" is not a member`, func(m *placement.Map) error { return Drain(m, c.survey, "x") })

	c.survey.Nodes["n02"] = Node{}
	c.obey()
	c.expectRefusal(api.ErrInvalid, `shard 1 (namespace "ns0") could be reached and are sound, which is no majority`, func(m *placement.Map) error { return Remove(m, c.survey, "n01") })
	c.survey.Nodes["n01"], c.survey.Nodes["n03"] = Node{}, Node{}
	c.expectRefusal(api.ErrUnavailable, `node "n01" cannot be reached`, func(m *placement.Map) error { return Create(m, c.survey, "more", api.Placement{Replicas: 3}) })
}
