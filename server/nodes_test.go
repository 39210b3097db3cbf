package server

import (
	"context"
	"encoding/json"
	"io"
	"net"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/door/accept"
	"github.com/fanlog/fanlog/internal/shard"
)

// nodes is a cluster in this process.
type nodes struct {
	*testing.T
	configs map[string]*Config
	running map[string]*Server
	ports   map[string]*port
}

// planNodes readies nodes that all list each other, and starts none.
func planNodes(t *testing.T, ids ...string) *nodes {
	t.Parallel()
	c := &nodes{t, map[string]*Config{}, map[string]*Server{}, map[string]*port{}}
	peers := map[string]string{}
	for _, id := range ids {
		peers[id] = c.plan(id, peers).Raft
	}
	return c
}

func (c *nodes) plan(id string, peers map[string]string) *Config {
	c.ports[id] = holdPort(c.T)
	c.configs[id] = &Config{Data: c.TempDir(), Node: id, Raft: c.ports[id].Addr().String(), Peers: peers, HTTP: "0", RESP: "0", MQTT: "0", Kafka: "0", AMQP: "0"}
	return c.configs[id]
}

func (c *nodes) start(ids ...string) {
	for _, id := range ids {
		config := *c.configs[id]
		config.RaftListener = c.ports[id].lend()
		c.running[id] = start(context.Background(), c.T, config)
	}
}

func (c *nodes) stop(ids ...string) {
	for _, id := range ids {
		succeed(c.T, c.running[id].Close())
		delete(c.running, id)
	}
}

// settle waits until all that run are ready under one leader, and returns that.
func (c *nodes) settle() (leader string) {
	c.Helper()
	eventually(c.T, "the nodes have one leader", func() bool {
		leader = ""
		for _, s := range c.running {
			if s.node.Ready() != nil {
				return false
			}
			status, err := s.node.Status(c.Context())
			if err != nil || (leader != "" && leader != status.Leader) {
				return false
			}
			leader = status.Leader
		}
		return c.running[leader] != nil
	})
	return leader
}

func (c *nodes) follower() string {
	leader := c.settle()
	for id := range c.running {
		if id != leader {
			return id
		}
	}
	return ""
}

// agree waits until all that run hold the same.
func (c *nodes) agree() {
	c.Helper()
	eventually(c.T, "the replicas are identical", func() bool {
		digests := map[shard.Digest]bool{}
		for _, s := range c.running {
			b := s.node.Broker()
			if b == nil {
				return false
			}
			digest, err := b.Shard().Digest(c.Context())
			digests[digest] = true
			if err != nil {
				return false
			}
		}
		return len(digests) == 1
	})
}

func (c *nodes) get(id, path string) (status int, body string) {
	c.Helper()
	web := http.Client{Transport: &http.Transport{DisableKeepAlives: true}}
	response, err := web.Get("http://" + c.running[id].HTTPAddr() + path)
	succeed(c.T, err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	succeed(c.T, err)
	return response.StatusCode, string(text)
}

func (c *nodes) memberIDs(id string) []string {
	var view struct{ Nodes []string }
	_, body := c.get(id, "/cluster")
	succeed(c.T, json.Unmarshal([]byte(body), &view))
	return view.Nodes
}

// fill publishes values to a queue, which it makes if need be.
func fill(t *testing.T, b api.Broker, values ...string) {
	t.Helper()
	eventually(t, "there is a queue", func() bool {
		_, err := b.EnsureQueue(t.Context(), "q", api.QueueConfig{Filters: []string{"t"}})
		return err == nil
	})
	for _, value := range values {
		_, err := b.Publish(t.Context(), api.Message{Topic: "t", Value: []byte(value)})
		succeed(t, err)
	}
}

func expectBacklog(t *testing.T, b api.Broker, want ...string) {
	t.Helper()
	q, err := b.Queue(t.Context(), "q")
	succeed(t, err)
	page, err := q.Browse(t.Context(), api.BrowseOptions{State: api.StatePending, Limit: 1000})
	succeed(t, err)
	var got []string
	for _, m := range page.Messages {
		got = append(got, string(m.Value))
	}
	if !slices.Equal(got, want) {
		t.Fatalf("the queue holds %.200q, want %.200q", strings.Join(got, " "), strings.Join(want, " "))
	}
}

// port keeps an address while the nodes that listen on it come and go, so that no
// other test can take it. While nobody has borrowed it, it hangs up.
type port struct {
	net.Listener
	borrower chan *accept.Handover // holds the current one
}

func holdPort(t *testing.T) *port {
	p := &port{listen(t), make(chan *accept.Handover, 1)}
	p.borrower <- nil
	go func() {
		for conn, err := p.Accept(); err == nil; conn, err = p.Accept() {
			l := <-p.borrower
			p.borrower <- l
			if l != nil {
				l.Hand(conn)
			} else {
				conn.Close()
			}
		}
	}()
	return p
}

func (p *port) lend() net.Listener {
	l := accept.NewHandover()
	<-p.borrower
	p.borrower <- l
	return borrowed{l, p.Addr()}
}

type borrowed struct {
	*accept.Handover
	addr net.Addr
}

func (b borrowed) Addr() net.Addr { return b.addr }
