package clustertest

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"net"
	"net/http"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/client"
	"github.com/fanlog/fanlog/internal/shard"
)

// cluster is nodes, their network, and their clients. Only the test's goroutine changes it.
type cluster struct {
	*diary
	network *network
	random  *rand.Rand
	report  *report
	// seats are what clients dial, by number. A new node takes that of one that was removed.
	seats []atomic.Pointer[node]
	made  int
	// admin is the test's own client.
	admin api.Broker
	// login is that of all clients that are given no other.
	login login
	web   *http.Client
	log   *logLoad
}

// login is empty for a client that does not log in.
type login struct{ user, password string }

func newCluster(t *testing.T, size int, random *rand.Rand, r *report) *cluster {
	c := newIdleCluster(t, size, random, r)
	c.recover()
	c.admin = c.connect(0)
	return c
}

// newIdleCluster starts no node.
func newIdleCluster(t *testing.T, size int, random *rand.Rand, r *report) *cluster {
	c := &cluster{diary: newDiary(t), random: random, report: r, seats: make([]atomic.Pointer[node], size)}
	c.network = newNetwork(c.diary)
	for i := range c.seats {
		c.seats[i].Store(c.newNode())
	}
	c.web = &http.Client{Transport: &http.Transport{DialContext: c.dialer(func(l *listeners) string { return l.HTTP }), MaxIdleConnsPerHost: 4 * probes}}
	t.Cleanup(c.web.CloseIdleConnections)
	return c
}

func (c *cluster) newNode() *node {
	c.made++
	n := &node{diary: c.diary, id: fmt.Sprint("n", c.made), data: filepath.Join(c.t.TempDir(), "data")}
	n.proxy = c.network.front(n)
	c.t.Cleanup(func() {
		n.kill()
		c.report.count("snapshots installed", int(n.copiesDone.Load()))
	})
	return n
}

func (c *cluster) nodes() (all []*node) {
	for i := range c.seats {
		all = append(all, c.seats[i].Load())
	}
	return all
}

// except returns the other nodes, shuffled.
func (c *cluster) except(some ...*node) []*node {
	others := slices.DeleteFunc(c.nodes(), func(n *node) bool { return slices.Contains(some, n) })
	c.random.Shuffle(len(others), func(i, j int) { others[i], others[j] = others[j], others[i] })
	return others
}

func (c *cluster) seatOf(n *node) int { return slices.Index(c.nodes(), n) }

func (c *cluster) byID(id string) *node {
	for _, n := range c.nodes() {
		if n.id == id {
			return n
		}
	}
	return nil
}

func (c *cluster) start(n *node) { n.start(c.peers()) }

func (c *cluster) peers() string {
	var peers []string
	for _, peer := range c.nodes() {
		peers = append(peers, peer.id+"="+peer.proxy)
	}
	return strings.Join(peers, ",")
}

var errDown = errors.New("the node is down")

func seatAddress(seat int) string { return fmt.Sprint("127.0.0.1:", seat+1) }

// dialer turns a seat's address into that of a door of its latest process.
func (c *cluster) dialer(door func(*listeners) string) func(context.Context, string, string) (net.Conn, error) {
	return func(ctx context.Context, network, address string) (net.Conn, error) {
		_, port, _ := net.SplitHostPort(address)
		number, _ := strconv.Atoi(port)
		at := c.seats[number-1].Load().listeners.Load()
		if at == nil {
			return nil, errDown
		}
		return new(net.Dialer).DialContext(ctx, network, door(at))
	}
}

// connect returns a Go client that knows all seats, and tries one of them first.
func (c *cluster) connect(first int) api.Broker {
	var addresses []string
	for i := range c.seats {
		addresses = append(addresses, seatAddress((first+i)%len(c.seats)))
	}
	b, err := client.Dial(c.t.Context(), strings.Join(addresses, ","), client.ConnectLater(), client.RetryFor(patience),
		client.Login(c.login.user, c.login.password), client.Dialer(c.dialer(func(l *listeners) string { return l.RESP })))
	must(c.t, err)
	c.t.Cleanup(func() { b.Close() })
	return b
}

// status is the cluster as a node sees it.
type status struct {
	Leader  string
	Members []struct {
		ID, Problem string
		Role        api.NodeRole
		Applied     uint64
	}
}

func (c *cluster) status(of *node) (s status, err error) {
	return s, c.request(c.seatOf(of), http.MethodGet, "/cluster", nil, &s)
}

// recover ends every fault, and waits until each node votes and has caught up.
func (c *cluster) recover() {
	c.network.heal()
	for _, n := range c.nodes() {
		if n.process == nil {
			c.start(n)
		}
	}
	var goal uint64
	c.await("all nodes to catch up", func() error {
		for seat := range c.seats {
			if err := c.request(seat, http.MethodGet, "/readyz", nil, nil); err != nil {
				return err
			}
		}
		least, most, err := c.applied()
		if goal == 0 && err == nil {
			goal = most
		}
		if err == nil && least < goal {
			err = fmt.Errorf("one has applied %d entries of %d", least, goal)
		}
		return err
	})
}

// applied fails unless all nodes answer and vote.
func (c *cluster) applied() (least, most uint64, _ error) {
	s, err := c.status(c.nodes()[0])
	if err != nil || len(s.Members) != len(c.seats) {
		return 0, 0, errors.Join(err, fmt.Errorf("the status is %+v", s))
	}
	least = s.Members[0].Applied
	for _, m := range s.Members {
		if m.Problem != "" || m.Role == api.NodeLearner {
			return 0, 0, fmt.Errorf("the status is %+v", s)
		}
		least, most = min(least, m.Applied), max(most, m.Applied)
	}
	return least, most, nil
}

// leader asks the nodes that run.
func (c *cluster) leader() (leader *node) {
	c.await("a leader", func() error {
		for _, n := range c.nodes() {
			if s, err := c.status(n); err == nil && s.Leader == n.id {
				leader = n
				return nil
			}
		}
		return errors.New("no node takes itself for it")
	})
	return leader
}

// compareReplicas stops all nodes at one entry, and examines their folders.
func (c *cluster) compareReplicas() {
	var digests map[shard.Digest][]*node
	c.await("all nodes to stop at the same entry", func() error {
		c.recover()
		least, most, err := c.applied()
		if err != nil || least != most {
			return errors.Join(err, fmt.Errorf("they have applied from %d to %d", least, most))
		}
		c.network.partition(reset, c.nodes(), c.nodes()) // or the leader would hand over, which takes entries
		digests = map[shard.Digest][]*node{}
		for _, n := range c.nodes() {
			n.terminate()
			applied, digest := n.examine(least)
			digests[digest] = append(digests[digest], n)
			if applied != least {
				err = fmt.Errorf("%v has gone on from %d to %d", n, least, applied)
			}
		}
		return err
	})
	if len(digests) != 1 {
		groups := slices.Collect(maps.Values(digests))
		c.t.Errorf("the replicas differ, in the groups %v:\n%s", groups, differences(groups[0][0].savedState(), groups[1][0].savedState()))
	}
}
