package cli

import (
	"context"
	"net"
	"net/http"
	"path/filepath"
	"strings"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/fanlog/fanlog/server"
)

// startNodes is "start-nodes ID...". It starts a cluster of the first three, and
// the others beside it. It sets RAFT_id and HTTP_id, and FANLOG_SERVER to the three.
func startNodes(ts *testscript.TestScript, _ bool, ids []string) {
	listeners, peers := map[string]net.Listener{}, map[string]string{}
	for i, id := range ids {
		l, err := net.Listen("tcp", "127.0.0.1:0")
		ts.Check(err)
		ts.Setenv("RAFT_"+id, l.Addr().String())
		listeners[id] = l
		if i < 3 {
			peers[id] = l.Addr().String()
		}
	}
	var servers []string
	for _, id := range ids {
		s, err := server.Start(context.Background(), server.Config{
			Data: filepath.Join(ts.Getenv("WORK"), id), Node: id, RaftListener: listeners[id], Peers: peers,
			HTTP: "0", RESP: server.Off, MQTT: server.Off, Kafka: server.Off,
		})
		ts.Check(err)
		ts.Defer(func() { s.Close() })
		ts.Value(nodesKey{}).(nodes)[id] = s
		ts.Setenv("HTTP_"+id, s.HTTPAddr())
		servers = append(servers, s.HTTPAddr())
	}
	ts.Setenv("FANLOG_SERVER", strings.Join(servers[:3], ","))
	// A node that has joined late has no vote until it is ready, and the script goes on to stop one.
	for _, address := range servers[:3] {
		for deadline := time.Now().Add(time.Minute); !isReady(address); time.Sleep(20 * time.Millisecond) {
			if time.Now().After(deadline) {
				ts.Fatalf("the node at %s is not ready", address)
			}
		}
	}
}

func isReady(address string) bool {
	answer, err := http.Get("http://" + address + "/readyz")
	if err != nil {
		return false
	}
	defer answer.Body.Close()
	return answer.StatusCode == http.StatusOK
}

type (
	nodesKey struct{}
	nodes    map[string]*server.Server
)

// stopNode is "stop-node ID".
func stopNode(ts *testscript.TestScript, _ bool, args []string) {
	ts.Check(ts.Value(nodesKey{}).(nodes)[args[0]].Close())
}
