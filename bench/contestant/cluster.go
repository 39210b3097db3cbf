package contestant

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

const clusterSize = 3

// These are three processes, whose clients connect to the leader.
var (
	FanlogCluster = &Contestant{
		Name:       "fanlog-cluster",
		Durability: "fsync on two of three nodes, then ack",
		Method:     "As fanlog, with three nodes on the one machine and disk. Clients connect to the leader. The CPU is that of all three.",
		locate:     buildFanlog,
		driver:     fanlogClusterDriver{},
	}
	JetStreamCluster = &Contestant{
		Name:       "jetstream-cluster",
		Durability: "two of three nodes, no fsync",
		Method: "As jetstream, with three servers and a stream of three replicas, which cannot have persist_mode async. " +
			"Atomic batch publish, which is its fastest here. Clients connect to the stream's leader. The CPU is that of all three.",
		locate: buildNATS,
		driver: jetStreamClusterDriver{jetStreamDriver{replicas: clusterSize}},
	}
)

// A node is a member of a cluster, with its addresses for clients, for the other
// nodes and for questions about the cluster.
type node struct{ name, clients, peers, admin string }

// A clusterDriver knows a kind of server that runs as several nodes.
type clusterDriver interface {
	nodeArguments(dir string, self node, all []node) ([]string, error)
	// leader fails until the cluster is ready, and then names the node to use.
	leader(ctx context.Context, all []node) (string, error)
}

// startCluster returns the leader, which stands for all the nodes.
func (c *Contestant) startCluster(ctx context.Context, d clusterDriver, program Program, disk Disk) (_ *Server, err error) {
	nodes, err := planNodes(c.Nodes())
	var servers []*Server
	defer func() {
		for i := 0; err != nil && i < len(servers); i++ {
			err = errors.Join(err, servers[i].Close())
		}
	}()
	for i := 0; err == nil && i < len(nodes); i++ {
		s := c.newServer(program, disk, func(dir, _ string) ([]string, error) { return d.nodeArguments(dir, nodes[i], nodes) })
		s.Address = nodes[i].clients
		s.dir, err = os.MkdirTemp(disk.Dir, "node-")
		if err == nil {
			servers, err = append(servers, s), s.spawn()
		}
	}
	if err != nil {
		return nil, err
	}
	var at int
	err = servers[0].await(ctx, 100*time.Millisecond, func(ctx context.Context) error {
		name, err := d.leader(ctx, nodes)
		at = slices.IndexFunc(nodes, func(n node) bool { return n.name == name })
		if at < 0 && err == nil {
			return errors.New("the cluster has no leader")
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	servers[at].companions = slices.Concat(servers[:at], servers[at+1:])
	return servers[at], nil
}

// planNodes holds all the ports open until it has the last, so that they differ.
func planNodes(count int) ([]node, error) {
	nodes := make([]node, count)
	for i := range nodes {
		n := &nodes[i]
		n.name = string(rune('a' + i))
		for _, address := range []*string{&n.clients, &n.peers, &n.admin} {
			listener, err := net.Listen("tcp", "127.0.0.1:0")
			if err != nil {
				return nil, err
			}
			defer listener.Close()
			*address = listener.Addr().String()
		}
	}
	return nodes, nil
}

type fanlogClusterDriver struct{ fanlogDriver }

func (d fanlogClusterDriver) nodeArguments(dir string, self node, all []node) ([]string, error) {
	var peers []string
	for _, n := range all {
		peers = append(peers, n.name+"="+n.peers)
	}
	arguments, err := d.arguments(dir, self.clients)
	return append(arguments, "--http", self.admin, "--node", self.name, "--raft", self.peers, "--peers", strings.Join(peers, ",")), err
}

// leader waits for every node, so that no run starts with one missing.
func (fanlogClusterDriver) leader(ctx context.Context, all []node) (string, error) {
	var status struct{ Leader string }
	for _, n := range all {
		if err := errors.Join(getJSON(ctx, n.admin, "/readyz", nil), getJSON(ctx, n.admin, "/cluster", &status)); err != nil {
			return "", err
		}
	}
	return status.Leader, nil
}

// getJSON ignores the body if into is nil.
func getJSON(ctx context.Context, address, path string, into any) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+address+path, nil)
	if err != nil {
		return err
	}
	request.Close = true
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	switch {
	case response.StatusCode != http.StatusOK:
		return fmt.Errorf("GET %s answered %s", path, response.Status)
	case into == nil:
		return nil
	}
	return json.NewDecoder(response.Body).Decode(into)
}

type jetStreamClusterDriver struct{ jetStreamDriver }

func (jetStreamClusterDriver) nodeArguments(dir string, self node, all []node) ([]string, error) {
	var routes []string
	for _, n := range all {
		routes = append(routes, fmt.Sprintf("%q", "nats://"+n.peers))
	}
	path := filepath.Join(dir, "nats.conf")
	config := fmt.Appendf(nil, "server_name: %s\nlisten: %q\njetstream {store_dir: %q}\ncluster {name: bench, listen: %q, routes: [%s]}\n",
		self.name, self.clients, dir, self.peers, strings.Join(routes, ", "))
	return []string{"--config", path}, os.WriteFile(path, config, 0o600)
}

// leader makes the stream, since it is a stream that has a leader.
func (d jetStreamClusterDriver) leader(ctx context.Context, all []node) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second) // a request before the election is never answered
	defer cancel()
	conn, err := d.dial(ctx, all[0].clients)
	if err != nil {
		return "", err
	}
	defer conn.Close()
	if err := conn.Declare(ctx, Layout{Topic: Topic, Readers: 1}); err != nil {
		return "", err
	}
	stream, err := conn.(*jetStreamConn).js.Stream(ctx, Topic)
	if err != nil {
		return "", err
	}
	return stream.CachedInfo().Cluster.Leader, nil
}
