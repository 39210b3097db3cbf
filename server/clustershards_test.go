package server

import (
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/protocol/jsonform"
)

// verdict is a response without its body.
type verdict struct {
	StatusCode int
	Header     http.Header
}

// send makes a request of a node's HTTP door. Login, unless empty, is "user:password".
func (c *nodes) send(id, login, request, body string) (verdict, string) {
	c.Helper()
	method, path, _ := strings.Cut(request, " ")
	r, err := http.NewRequestWithContext(c.Context(), method, "http://"+c.running[id].HTTPAddr()+path, strings.NewReader(body))
	succeed(c.T, err)
	if user, password, ok := strings.Cut(login, ":"); ok {
		r.SetBasicAuth(user, password)
	}
	response, err := (&http.Client{Transport: &http.Transport{DisableKeepAlives: true}}).Do(r)
	succeed(c.T, err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	succeed(c.T, err)
	return verdict{response.StatusCode, response.Header}, string(text)
}

// must repeats a request for as long as it is "unavailable", and expects it to succeed.
func (c *nodes) must(id, request, body string) (answer string) {
	c.Helper()
	var response verdict
	eventually(c.T, request+" is answered", func() bool {
		response, answer = c.send(id, "", request, body)
		return response.StatusCode != http.StatusServiceUnavailable
	})
	if response.StatusCode >= 300 {
		c.Fatalf("%s gives %s", request, answer)
	}
	return answer
}

func (c *nodes) refuses(id, request, body, says string) {
	c.Helper()
	if response, answer := c.send(id, "", request, body); response.StatusCode < 400 || !strings.Contains(answer, says) {
		c.Fatalf("%s gives %d %s, which does not say %q", request, response.StatusCode, answer, says)
	}
}

// createShard makes a namespace whose queue has one message, which is its name.
func (c *nodes) createShard(id, name, placement string) {
	c.Helper()
	c.must(id, "PUT /ns/"+name, placement)
	c.must(id, "PUT /ns/"+name+"/queues/q", `{"filters":["t"]}`)
	c.must(id, "POST /ns/"+name+"/publish/t", name)
}

func (c *nodes) expectShardData(id, name string) {
	c.Helper()
	if answer := c.must(id, "GET /ns/"+name+"/queues/q/messages", ""); strings.Count(answer, `"value":"`+name+`"`) != 1 {
		c.Fatalf("through node %s, namespace %s has %s", id, name, answer)
	}
}

// rest waits until nothing moves, all is well, and a condition holds.
func (c *nodes) rest(id, what string, holds func(jsonform.ClusterStatus) bool) (status jsonform.ClusterStatus) {
	c.Helper()
	defer func() {
		if c.Failed() {
			c.Logf("the cluster is %+v", status)
		}
	}()
	eventually(c.T, what, func() bool {
		status = jsonform.ClusterStatus{}
		_, body := c.get(id, "/cluster")
		return json.Unmarshal([]byte(body), &status) == nil && len(status.Shards) > 0 && holds(status) && !slices.ContainsFunc(status.Shards, func(s jsonform.ShardStatus) bool {
			return s.Problem != "" || len(s.Moves) > 0 || len(s.Replicas) != s.WantedReplicas
		})
	})
	return status
}

func replicasBeside0(status jsonform.ClusterStatus) map[string]int {
	counts := map[string]int{}
	for _, s := range status.Shards[1:] {
		for _, node := range s.Replicas {
			counts[node]++
		}
	}
	return counts
}

func (c *nodes) shardFolders(id string) []string {
	names, _ := filepath.Glob(filepath.Join(c.configs[id].Data, "shards", "*"))
	return names
}

func TestShardsSpreadOverANewNodeAndLeaveADrainedOne(t *testing.T) {
	c := planNodes(t, "a", "b", "c")
	c.start("a", "b", "c")
	c.settle()
	names := []string{"n1", "n2", "n3", "n4"}
	for _, name := range names {
		c.createShard("b", name, `{"shards":1}`)
	}
	c.refuses("c", "POST /cluster/nodes/a/drain", "", "is to have 3 replicas")
	c.refuses("c", "PUT /ns/many", `{"replicas":5}`, "the cluster has 3")

	c.plan("d", c.configs["a"].Peers)
	c.start("d")
	c.must("c", "PUT /cluster/nodes/d", fmt.Sprintf(`{"address":%q}`, c.configs["d"].Raft))
	c.rest("a", "each node has three shards", func(s jsonform.ClusterStatus) bool {
		return maps.Equal(replicasBeside0(s), map[string]int{"a": 3, "b": 3, "c": 3, "d": 3})
	})

	drained := c.settle()
	other := c.follower()
	c.must(other, "POST /cluster/nodes/"+drained+"/drain", "")
	c.rest(other, "the drained node keeps nothing", func(s jsonform.ClusterStatus) bool {
		return replicasBeside0(s)[drained] == 0 && !slices.Contains(s.Shards[0].Replicas, drained)
	})
	eventually(t, "it has dropped its data", func() bool { return len(c.shardFolders(drained)) == 0 && c.running[drained].node.Broker() == nil })
	for _, name := range names {
		c.expectShardData(drained, name)
	}

	c.must(other, "DELETE /cluster/nodes/"+drained, "")
	if ids := c.memberIDs(other); slices.Contains(ids, drained) {
		t.Errorf("the nodes are %q", ids)
	}
	c.must(other, "DELETE /ns/n1", "")
	eventually(t, "a deleted namespace's folder goes", func() bool { return len(c.shardFolders(other)) == len(names)-1 })
}

func TestConnectionsAreDealtPastALostSliceUntilItIsBack(t *testing.T) {
	c := planNodes(t, "a", "b", "c")
	c.start("a", "b", "c")
	c.settle()
	c.createShard("a", "wide", `{"shards":3,"replicas":1}`)
	status := c.rest("a", "the shards are served", func(jsonform.ClusterStatus) bool { return true })
	kept, lost := status.Shards[1].Leader, status.Shards[3].Leader
	c.stop(lost)
	c.settle()
	eventually(t, "thirty publishes in a row succeed, each on a new connection", func() bool {
		for range 30 {
			if response, _ := c.send(kept, "", "POST /ns/wide/publish/t", "x"); response.StatusCode >= 300 {
				return false
			}
		}
		return true
	})
	c.start(lost)
	lastSlice := func() int64 {
		var info jsonform.QueueInfo
		succeed(t, json.Unmarshal([]byte(c.must(kept, "GET /ns/wide/queues/q", "")), &info))
		return info.Slices[2].Unfinished
	}
	before := lastSlice()
	eventually(t, "the slice gets messages again", func() bool {
		c.must(kept, "POST /ns/wide/publish/t", "x")
		return lastSlice() > before
	})
}

func TestAShardGoesOnWithoutShard0AndFailsAlone(t *testing.T) {
	c := planNodes(t, "a", "b", "c")
	c.start("a", "b", "c")
	c.settle()
	for _, name := range []string{"on-a", "on-b", "on-c"} {
		c.createShard("a", name, `{"replicas":1}`)
	}
	status := c.rest("a", "the shards are served", func(jsonform.ClusterStatus) bool { return true })
	kept, lost := status.Shards[1], status.Shards[2]
	c.refuses("a", "DELETE /cluster/nodes/"+lost.Leader, "", "no majority")

	survivor := kept.Leader
	for id := range c.running {
		if id != survivor {
			c.stop(id)
		}
	}
	eventually(t, "shard 0 has no leader", func() bool {
		_, answer := c.send(survivor, "", "POST /publish/t", "x")
		return strings.Contains(answer, "shard 0 has no leader")
	})
	c.expectShardData(survivor, kept.Namespace)
	c.refuses(survivor, "POST /ns/"+lost.Namespace+"/publish/t", "x", fmt.Sprintf("shard %d", lost.ID))
	if code, body := c.get(survivor, "/readyz"); code != http.StatusOK {
		t.Errorf("/readyz gives %s", body)
	}
}

func TestAChangeOfRightsHoldsInEveryShardAndNamesTheNodesThatItMissed(t *testing.T) {
	c := planNodes(t, "a", "b", "c")
	for _, config := range c.configs {
		config.TLS = TLSOff
		config.Users = []api.UserConfig{{Name: "root", Role: api.AdminRole, Password: "secret"}}
		config.Namespaces = []api.NamespaceDefinition{{Name: "acme", NamespaceConfig: api.NamespaceConfig{Placement: api.Placement{Shards: 1}}}}
		config.Queues = []Queue{{Namespace: "acme", Name: "q", Config: api.QueueConfig{Filters: []string{"t"}}}}
	}
	c.start("a", "b", "c")
	expect := func(id, login, request, body string, want int) verdict {
		t.Helper()
		response, answer := c.send(id, login, request, body)
		if response.StatusCode != want {
			t.Fatalf("%s at %s gives %d %s", request, id, response.StatusCode, answer)
		}
		return response
	}
	for id := range c.running {
		eventually(t, "the declared queue is served", func() bool {
			response, _ := c.send(id, "root:secret", "GET /ns/acme/queues/q", "")
			return response.StatusCode == http.StatusOK
		})
	}
	c.settle()
	for _, s := range c.running {
		_, err := s.Broker().Namespace("acme").Queue(t.Context(), "q")
		succeed(t, err)
	}
	if _, listed := c.send("a", "root:secret", "GET /connections", ""); !strings.Contains(listed, `"connections":[]`) {
		t.Errorf("the nodes' own programs are listed: %s", listed)
	}

	expect("a", "root:secret", "POST /users", `{"name":"ana","role":"admin","password":"hers"}`, http.StatusCreated)
	for id := range c.running {
		expect(id, "ana:hers", "POST /ns/acme/publish/t", "x", http.StatusOK)
		expect(id, "", "POST /ns/acme/publish/t", "x", http.StatusUnauthorized)
	}

	away := c.follower()
	c.stop(away)
	leader := c.settle()
	if missed := expect(leader, "root:secret", "DELETE /users/ana", "", http.StatusOK).Header.Get("Fanlog-Missed-Nodes"); missed != away {
		t.Errorf("the change has missed %q, and %s is away", missed, away)
	}
	c.start(away)
	for id := range c.running {
		eventually(t, "the node judges logins", func() bool {
			response, _ := c.send(id, "ana:hers", "POST /ns/acme/publish/t", "x")
			if response.StatusCode == http.StatusOK {
				t.Fatalf("node %s lets a deleted user in", id)
			}
			return response.StatusCode == http.StatusUnauthorized
		})
	}
}

func TestASingleNodesShardsFoundACluster(t *testing.T) {
	c := planNodes(t, "a", "b", "c")
	alone := start(t.Context(), t, Config{Data: c.configs["b"].Data, HTTP: "0", RESP: Off, MQTT: Off, Kafka: Off, AMQP: Off})
	c.running["b"] = alone
	c.createShard("b", "acme", `{"shards":1}`)
	c.createShard("b", "default", `{"replicas":2}`)
	c.stop("b")

	c.start("a", "b", "c")
	status := c.rest("a", "the shards are copied", func(s jsonform.ClusterStatus) bool { return len(s.Shards) == 3 })
	if acme, other := status.Shards[1], status.Shards[2]; len(acme.Replicas) != 3 || len(other.Replicas) != 2 {
		t.Errorf("the shards are %+v", status.Shards)
	}

	c.stop("b")
	succeed(t, os.RemoveAll(c.configs["b"].Data))
	c.start("b")
	c.rest("b", "the emptied node has its replicas again", func(jsonform.ClusterStatus) bool { return c.running["b"].node.Ready() == nil })
	c.expectShardData("c", "acme")
}
