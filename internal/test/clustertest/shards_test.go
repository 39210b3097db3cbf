package clustertest

import (
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"net"
	"net/http"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/protocol/jsonform"
	"github.com/fanlog/fanlog/internal/protocol/wire"
)

var idle = flag.Duration("idle", 0, "measure for so long what 64 idle replicas cost a node")

// tenant is a namespace with a shard, and a client that publishes 0, 1, 2… to its queue.
type tenant struct {
	name   string
	client api.Broker
	broker api.Broker

	mu        sync.Mutex
	published int
	// last is when the last publish was answered, and pause the longest time between two since it was taken.
	last  time.Time
	pause time.Duration
}

func (c *cluster) addTenant(name string, through int) *tenant {
	must(c.t, c.admin.CreateNamespace(c.t.Context(), name, api.Placement{Shards: 1}))
	tn := &tenant{name: name, client: c.connect(through)}
	tn.broker = tn.client.Namespace(name)
	_, err := tn.broker.CreateQueue(c.t.Context(), "q", api.QueueConfig{Filters: []string{"t"}})
	must(c.t, err)
	return tn
}

func (tn *tenant) publish(t *testing.T) {
	_, err := tn.broker.Publish(t.Context(), api.Message{Topic: "t", Value: fmt.Appendf(nil, "%-1000d", tn.published)})
	if err != nil && t.Context().Err() == nil {
		t.Errorf("a publish to %s fails: %v", tn.name, err)
	}
	tn.mu.Lock()
	defer tn.mu.Unlock()
	if tn.published > 0 {
		tn.pause = max(tn.pause, time.Since(tn.last))
	}
	tn.published, tn.last = tn.published+1, time.Now()
}

// takePause waits for one more publish, so that a pause which has begun is counted.
func (tn *tenant) takePause(c *cluster) (pause time.Duration) {
	asked := time.Now()
	c.await("a publish to "+tn.name, func() error {
		tn.mu.Lock()
		defer tn.mu.Unlock()
		if tn.last.Before(asked) {
			return errors.New("none has been answered")
		}
		pause, tn.pause = tn.pause, 0
		return nil
	})
	return pause
}

// audit expects each message once, and in order.
func (tn *tenant) audit(t *testing.T) {
	q, err := tn.broker.Queue(t.Context(), "q")
	must(t, err)
	var got, want []string
	for options, more := (api.BrowseOptions{Limit: 1000}), true; more; more = options.Cursor != "" {
		page, err := q.Browse(t.Context(), options)
		must(t, err)
		for _, m := range page.Messages {
			got = append(got, strings.TrimSpace(string(m.Value)))
		}
		options.Cursor = page.NextCursor
	}
	for i := range tn.published {
		want = append(want, strconv.Itoa(i))
	}
	if !slices.Equal(got, want) {
		t.Errorf("%s has published %d messages, and has these: %q", tn.name, len(want), got)
	}
}

// awaitEven waits until no shard moves, and the nodes that are not draining keep and lead as many as each other, give or take one.
func (c *cluster) awaitEven(nodes int) (s jsonform.ClusterStatus) {
	c.await("the shards to be spread evenly", func() error {
		s = jsonform.ClusterStatus{}
		if err := c.request(0, http.MethodGet, "/cluster", nil, &s); err != nil {
			return err
		}
		uneven := fmt.Errorf("the cluster is %+v", s)
		kept, led := map[string]int{}, map[string]int{}
		for _, shard := range s.Shards {
			if shard.Problem != "" || len(shard.Moves) > 0 || len(shard.Replicas) != shard.WantedReplicas {
				return uneven
			}
			if shard.ID != 0 {
				led[shard.Leader]++
				for _, id := range shard.Replicas {
					kept[id]++
				}
			}
		}
		var keeping, leading []int
		for _, m := range s.Members {
			if !m.Draining {
				keeping, leading = append(keeping, kept[m.ID]), append(leading, led[m.ID])
			} else if m.Replicas > 0 {
				return uneven
			}
		}
		if len(keeping) != nodes || slices.Max(keeping)-slices.Min(keeping) > 1 || slices.Max(leading)-slices.Min(leading) > 1 {
			return uneven
		}
		return nil
	})
	return s
}

// join starts a node that knows of the first, and adds it.
func (c *cluster) join(n *node) {
	first := c.nodes()[0]
	n.start(first.id + "=" + first.proxy)
	c.await("adding "+n.id, func() error {
		if err := c.admin.Cluster().Add(c.t.Context(), n.id, n.proxy); !errors.Is(err, api.ErrExists) {
			return err
		}
		return nil
	})
}

// plainClient is a Redis client that never connects again.
type plainClient struct {
	net.Conn
	in *wire.Reader
}

func dialPlain(n *node) plainClient {
	conn, err := net.Dial("tcp", n.listeners.Load().RESP)
	must(n.t, err)
	n.t.Cleanup(func() { conn.Close() })
	return plainClient{conn, wire.NewReader(conn, 1<<20)}
}

// awaitAnswers fails the test if the connection is closed.
func (p plainClient) awaitAnswers(c *cluster, tenants []*tenant) {
	for _, tn := range tenants {
		c.await("an answer about "+tn.name, func() error {
			_, err := fmt.Fprintf(p, "FL.QUEUE.INFO %s q\r\n", tn.name)
			must(c.t, err)
			reply, err := p.in.ReadReply()
			must(c.t, err)
			return reply.Err()
		})
	}
}

// The pauses are the machine's, so they are logged and not judged: run it with -v.
func TestTwelveShardsOnSixNodesThroughAnAdditionADrainAndAKill(t *testing.T) {
	if testing.Short() {
		t.Skip("it runs seven nodes")
	}
	c := newIdleCluster(t, 7, rand.New(rand.NewPCG(*seed, 0)), newReport())
	nodes := c.nodes()
	firstSix, _, _ := strings.Cut(c.peers(), ","+nodes[6].id+"=")
	for _, n := range nodes {
		n.usualCheckpoints = true
	}
	for _, n := range nodes[:6] {
		n.start(firstSix)
	}
	c.admin = c.connect(0)
	c.await("six nodes to be ready", func() (err error) {
		for seat := range 6 {
			err = errors.Join(err, c.request(seat, http.MethodGet, "/readyz", nil, nil))
		}
		return err
	})
	var early []api.Subscription // one of whose nodes will give up its replica of shard 0
	for seat := range 6 {
		sub, err := c.connect(seat).Subscribe(t.Context(), api.SubscribeConfig{Filters: []string{"t"}})
		must(t, err)
		early = append(early, sub)
	}
	var tenants []*tenant
	load := newCrew(t)
	for i := range 12 {
		tenants = append(tenants, c.addTenant(fmt.Sprint("tenant-", i), i%6))
	}
	for seat, sub := range early {
		if sub.Breaks() > 0 {
			t.Errorf("the first shards have cut off a client of seat %d", seat)
		}
		sub.Close()
	}
	for _, tn := range tenants {
		load.hire(25*time.Millisecond, func() { tn.publish(t) })
	}
	logPauses := func(what string, of func(*tenant) bool) {
		var longest time.Duration
		for _, tn := range tenants {
			if of(tn) {
				longest = max(longest, tn.takePause(c))
			}
		}
		t.Logf("%s: the longest pause is %v", what, longest.Round(10*time.Millisecond))
	}
	all := func(*tenant) bool { return true }

	status := c.awaitEven(6)
	if root := status.Shards[0]; len(root.Replicas) != 5 {
		t.Errorf("shard 0 is on %q", root.Replicas)
	}
	logPauses("six nodes", all)

	c.join(nodes[6])
	c.awaitEven(7)
	logPauses("a seventh is added", all)
	must(t, c.admin.Cluster().Drain(t.Context(), nodes[1].id))
	status = c.awaitEven(6)
	logPauses("another is drained", all)

	victim := nodes[2]
	var plain []plainClient
	for _, n := range c.except(victim) {
		plain = append(plain, dialPlain(n))
		plain[len(plain)-1].awaitAnswers(c, tenants)
	}
	ledByVictim := func(tn *tenant) bool {
		return slices.ContainsFunc(status.Shards, func(s jsonform.ShardStatus) bool { return s.Namespace == tn.name && s.Leader == victim.id })
	}
	victim.kill()
	logPauses("a node is killed, in the shards that it led", ledByVictim)
	logPauses("a node is killed, in the others", func(tn *tenant) bool { return !ledByVictim(tn) })
	for _, p := range plain {
		p.awaitAnswers(c, tenants)
	}

	load.stop()
	for _, tn := range tenants {
		tn.audit(t)
	}
}

// grow gives an upgraded cluster of three as many nodes again, and a shard.
func (u *upgrade) grow() {
	for range 3 {
		n := u.newNode()
		n.flags = u.nodes()[0].flags
		u.join(n)
	}
	tn := u.addTenant("acme", 1)
	if status := u.awaitEven(6); len(status.Shards[0].Replicas) != 5 || len(status.Shards[1].Replicas) != 3 {
		u.t.Errorf("the shards are %+v", status.Shards)
	}
	tn.publish(u.t)
	tn.audit(u.t)
}

func TestWhatIdleReplicasCost(t *testing.T) {
	if *idle == 0 {
		t.Skip("it is a measurement, on Linux: give it -idle 1m")
	}
	c := newIdleCluster(t, 3, rand.New(rand.NewPCG(*seed, 0)), newReport())
	for _, n := range c.nodes() {
		n.usualCheckpoints = true
	}
	c.recover()
	c.admin = c.connect(0)
	for i := range 64 {
		tn := c.addTenant(fmt.Sprint("tenant-", i), 0)
		tn.publish(t)
		must(t, tn.client.Close())
	}
	c.awaitEven(3)
	must(t, c.admin.Close())
	time.Sleep(20 * time.Second) // for the last checkpoints and digests
	var before []time.Duration
	for _, n := range c.nodes() {
		used, _ := n.usage()
		before = append(before, used)
	}
	time.Sleep(*idle)
	for i, n := range c.nodes() {
		used, resident := n.usage()
		t.Logf("%v uses %.1f%% of a core, and %d MiB", n, 100*float64(used-before[i])/float64(*idle), resident>>20)
	}
}

// usage returns the process's time on a processor, and its resident memory.
func (n *node) usage() (time.Duration, int) {
	text, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", n.process.Process.Pid))
	must(n.t, err)
	fields := strings.Fields(string(text[strings.LastIndexByte(string(text), ')')+1:]))
	number := func(field int) int { // as proc(5) counts them
		n, _ := strconv.Atoi(fields[field-3])
		return n
	}
	return time.Duration(number(14)+number(15)) * 10 * time.Millisecond, number(24) * os.Getpagesize()
}
