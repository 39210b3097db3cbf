package httpapi_test

import (
	"context"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/broker"
	"github.com/fanlog/fanlog/internal/door/httpapi"
)

// roster is a cluster that does at once what it is told.
type roster struct {
	sync.Mutex
	status api.ClusterStatus
}

func (r *roster) Status(context.Context) (api.ClusterStatus, error) {
	r.Lock()
	defer r.Unlock()
	return r.status, nil
}

func (r *roster) Add(_ context.Context, node, address string) error {
	r.Lock()
	defer r.Unlock()
	r.status.Members = append(r.status.Members, api.ClusterMember{ID: node, Address: address, Role: api.NodeLearner, Lag: 7})
	return nil
}

func (r *roster) Remove(_ context.Context, node string) error {
	r.Lock()
	defer r.Unlock()
	r.status.Members = slices.DeleteFunc(r.status.Members, func(m api.ClusterMember) bool { return m.ID == node })
	return nil
}

func (r *roster) TransferLeader(_ context.Context, node string) error {
	r.Lock()
	defer r.Unlock()
	r.status.Leader = node
	return nil
}

func (r *roster) Drain(_ context.Context, node string) error {
	r.Lock()
	defer r.Unlock()
	r.status.Members = append(r.status.Members, api.ClusterMember{ID: node, Draining: true})
	return nil
}

func (r *roster) MoveShard(_ context.Context, shard int, from, to string) error {
	r.Lock()
	defer r.Unlock()
	r.status.Shards = []api.ShardStatus{{ID: shard, Moves: []api.ShardMove{{Shard: shard, From: from, To: to}}}}
	return nil
}

func (r *roster) SetReplicas(_ context.Context, shard, replicas int) error {
	r.Lock()
	defer r.Unlock()
	r.status.Shards = []api.ShardStatus{{ID: shard, WantedReplicas: replicas}}
	return nil
}

func (*roster) Rebalance(_ context.Context, options api.RebalanceOptions) ([]api.ShardMove, error) {
	if options.DryRun {
		return []api.ShardMove{{Shard: 1, From: "a", To: "b"}}, nil
	}
	return nil, nil
}

func serveNode(t *testing.T) client {
	return serveBroker(t, broker.Options{Cluster: &roster{status: api.ClusterStatus{ID: "c1", Node: "a", Leader: "a"}}}, httpapi.Options{})
}

func TestShardRoutesReachTheCluster(t *testing.T) {
	c := serveNode(t)
	c.do("POST /cluster/nodes/b/drain", "").is(200, `{}`)
	c.do("PUT /cluster/shards/2", `{"replicas": 5}`).is(200, `{}`)
	c.do("GET /cluster", "").is(200, `{"members": [{"id": "b", "draining": true}], "shards": [{"id": 2, "wanted_replicas": 5}]}`)
	c.do("POST /cluster/shards/3/move", `{"from": "a", "to": "b"}`).is(200, `{}`)
	c.do("GET /cluster", "").is(200, `{"shards": [{"id": 3, "moves": [{"from": "a", "to": "b"}]}]}`)
	c.do("POST /cluster/rebalance", `{"dry_run": true}`).is(200, `{"moves": [{"shard": 1, "to": "b"}]}`)
	c.do("POST /cluster/rebalance", "").is(200, `{"moves": []}`)
	c.do("PUT /cluster/shards/2", `{"replicas": 8}`).refused(400, "invalid", "replicas cannot be 8")
	c.do("PUT /cluster/shards/two", `{"replicas": 3}`).refused(400, "invalid", "shard")
}

func TestPutCreatesANamespaceOrChangesItsReplicas(t *testing.T) {
	c := serve(t, httpapi.Options{})
	c.do("GET /ns/acme", "").refused(404, "not_found", "does not exist")
	c.do("PUT /ns/acme", `{"shards": 1}`).is(201, `{"name": "acme", "shards": 1, "replicas": 3}`)
	c.do("PUT /ns/acme", `{"replicas": 5}`).is(200, `{"replicas": 5}`)
	c.do("PUT /ns/acme", "").is(200, `{"shards": 1, "replicas": 5}`)
	c.do("PUT /ns/plain", "").is(201, `{"name": "plain"}`)
	c.do("PUT /ns/plain", `{"shards": 1}`).refused(409, "exists", "its shards are fixed")
	c.do("PUT /ns/acme", `{"shards": -1}`).refused(400, "invalid", "shards")
}

func TestClusterRoutesReachTheCluster(t *testing.T) {
	c := serveNode(t)
	c.do("PUT /cluster/nodes/b", `{}`).refused(400, "invalid", "address is missing")
	c.do("PUT /cluster/nodes/b", `{"address": "b:7000"}`).is(200, `{}`)
	c.do("POST /cluster/transfer-leader", `{"node": "b"}`).is(200, `{}`)
	c.do("GET /cluster", "").is(200, `{"id": "c1", "node": "a", "leader": "b", "nodes": ["b"],
		"members": [{"id": "b", "address": "b:7000", "role": "learner", "problem": "", "applied": 0, "lag": 7}]}`)
	c.do("DELETE /cluster/nodes/b", "").is(200, `{}`)
	c.do("GET /cluster", "").is(200, `{"nodes": []}`)
}

func TestABrokerAloneHasNoNodesAndSaysHowToGetSome(t *testing.T) {
	c := serve(t, httpapi.Options{})
	c.do("GET /cluster", "").is(200, `{"node": "", "leader": "", "nodes": [], "members": []}`)
	c.do("POST /cluster/transfer-leader", "").refused(400, "invalid", "--peers")
}

func TestReadinessFollowsTheServer(t *testing.T) {
	c := serve(t, httpapi.Options{Ready: func() error { return api.ErrUnavailable.Withf("no leader is known") }})
	c.do("GET /readyz", "").refused(503, "unavailable", "no leader is known")
	c.do("GET /healthz", "").is(200, `{}`)
}

func TestAProblemCanBeWrittenOutsideTheDoor(t *testing.T) {
	w := httptest.NewRecorder()
	httpapi.Refuser(nil)(w, httptest.NewRequest(http.MethodGet, "/queues", nil), api.ErrUnavailable.Withf("no leader is known"))
	client{T: t}.read("a problem", w.Result()).refused(503, "unavailable", "no leader is known")
	if w.Header().Get("Retry-After") == "" {
		t.Error("there is no Retry-After")
	}
}

func TestOnlyRequestsAboutTheNodeAreLocal(t *testing.T) {
	for line, want := range map[string]bool{
		"GET /healthz": true, "HEAD /readyz": true, "GET /cluster": true, "GET /ns/shop/cluster": true, "GET /metrics": true,
		"GET /debug/pprof/heap": true, "GET /": true, "GET /console/js/main.js": true,
		"GET /status": false, "POST /cluster/transfer-leader": false, "POST /publish/metrics": false, "GET /mqtt": false, "GET /ns/cluster": false,
	} {
		method, path, _ := strings.Cut(line, " ")
		if got := httpapi.IsLocal(httptest.NewRequest(method, path, nil)); got != want {
			t.Errorf("IsLocal(%s) is %v", line, got)
		}
	}
}
