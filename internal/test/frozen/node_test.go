package frozen

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/server"
)

// nodeFile is the folder of a cluster of one, killed with entries to replay. It is
// not made in a bubble, since a node listens on a socket, and nothing in it expires.
const nodeFile = "node.zip"

func startNode(t *testing.T, dir string, peers map[string]string) api.Broker {
	s := must(server.Start(ctx, server.Config{
		Data: dir, Node: "a", Raft: "0", Peers: peers, MinFree: api.None, HTTP: server.Off, RESP: server.Off, MQTT: server.Off, Kafka: server.Off,
	}))
	t.Cleanup(func() { ok(s.Close()) })
	return s.Broker()
}

func TestWriteSampleOfANode(t *testing.T) {
	if *writeSample == "" {
		t.Skip("needs -write-sample")
	}
	dir := t.TempDir()
	for term := range 2 {
		t.Run("", func(t *testing.T) {
			b := startNode(t, dir, map[string]string{"a": "127.0.0.1:1"})
			must(b.Publish(ctx, api.Message{Topic: "wait for the leader"}))
			must(b.EnsureQueue(ctx, "q", api.QueueConfig{}))
			must(b.Publish(ctx, api.Message{Queue: "q", Value: fmt.Append(nil, "term ", term)}))
			ok(os.MkdirAll(*writeSample, 0o755))
			pack(dir, filepath.Join(*writeSample, nodeFile))
		})
	}
}

func TestEveryNodesSampleLeadsItsClusterAgain(t *testing.T) {
	for _, sample := range must(filepath.Glob("testdata/format*")) {
		b := startNode(t, unpack(t, filepath.Join(sample, nodeFile)), nil)
		must(b.Publish(ctx, api.Message{Queue: "q", Value: []byte("now")}))
		var values []string
		for _, d := range must(must(b.Queue(ctx, "q")).Pull(ctx, api.PullOptions{Limit: 10})) {
			values = append(values, string(d.Value))
		}
		members := must(b.Cluster().Status(ctx)).Members
		if got := fmt.Sprintf("%q %d %s", values, len(members), members[0].Address); got != `["term 0" "term 1" "now"] 1 127.0.0.1:1` {
			t.Errorf("%s has %s", sample, got)
		}
	}
}
