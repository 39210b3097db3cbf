package server

import (
	"bytes"
	"crypto/tls"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/client"
	"github.com/fanlog/fanlog/internal/broker"
	"github.com/fanlog/fanlog/internal/shard/datadir"
	"github.com/fanlog/fanlog/internal/shard/repair"
	"github.com/fanlog/fanlog/internal/storage/state"
)

func TestASingleNodesDataFoundsACluster(t *testing.T) {
	c := planNodes(t, "a", "b", "c")
	alone := start(t.Context(), t, onlyRESP(Config{Data: c.configs["c"].Data}, listen(t)))
	fill(t, alone.Broker(), "1", "2")
	succeed(t, alone.Close())

	c.start("a", "b")
	if status, body := c.get("a", "/readyz"); status != http.StatusServiceUnavailable || !strings.Contains(body, "start all of its --peers") {
		t.Errorf("without the third, /readyz is %d %s", status, body)
	}
	c.start("c")
	fill(t, c.running[c.follower()].Broker(), "3")
	c.agree()
	c.stop("c")
	expectBacklog(t, c.running[c.follower()].Broker(), "1", "2", "3")

	_, err := Start(t.Context(), onlyRESP(Config{Data: c.configs["c"].Data}, listen(t)))
	expectError(t, err, api.ErrInvalid, "belongs to a node of a cluster")
}

func TestARollingRestartLosesNothingAndRefusesNothing(t *testing.T) {
	c := planNodes(t, "a", "b", "c")
	for _, config := range c.configs {
		config.Queues = []Queue{{Name: "q", Config: api.QueueConfig{Filters: []string{"t"}}}}
	}
	c.start("a", "b", "c")
	var want []string
	for _, id := range []string{"a", "b", "c"} {
		other := map[string]string{"a": "b", "b": "c", "c": "a"}[id]
		c.settle()
		c.stop(id)
		_, err := c.running[other].Broker().Publish(t.Context(), api.Message{Topic: "t", Value: []byte(id), RequireStored: true})
		succeed(t, err)
		c.start(id)
		want = append(want, id)
	}
	c.agree()
	c.stop("a", "b", "c")
	for id, config := range c.configs {
		const audited = 1 // the queue's creation
		if report, err := repair.Check(t.Context(), config.Data, repair.Options{}); err != nil || report.Messages != 3+audited {
			t.Errorf("the check of %s: %+v, %v", id, report, err)
		}
		config.Peers = nil // the members are remembered
	}
	c.start("a", "c")
	expectBacklog(t, c.running[c.follower()].Broker(), want...)
}

func TestEveryNodeAppliesALargePublishInStepsAndAllAgree(t *testing.T) {
	const queues, messages = 16, 5000
	c := planNodes(t, "a", "b", "c")
	c.start("a", "b", "c")
	b := c.running[c.settle()].Broker()
	for i := range queues {
		_, err := b.CreateQueue(t.Context(), fmt.Sprint("q", i), api.QueueConfig{Filters: []string{"t"}, Order: api.OrderKey})
		succeed(t, err)
	}
	_, err := b.Namespace("other").CreateQueue(t.Context(), "own", api.QueueConfig{Filters: []string{"t"}})
	succeed(t, err)
	batch := make([]api.Message, messages)
	for i := range batch {
		batch[i] = api.Message{Topic: "t", Key: fmt.Append(nil, i)}
	}
	published := make(chan error, 1)
	go func() {
		_, err := b.PublishBatch(t.Context(), batch)
		published <- err
	}()
	for len(published) == 0 {
		_, err := b.Namespace("other").PublishBatch(t.Context(), batch[:3])
		succeed(t, err)
	}
	succeed(t, <-published)
	c.agree()
	for id := range c.running {
		var steps int
		_, metrics := c.get(id, "/metrics")
		_, rest, _ := strings.Cut(metrics, "\nfanlog_lock_most_steps ")
		if _, err := fmt.Sscan(rest, &steps); err != nil || steps >= queues*messages/2 {
			t.Errorf("node %s took %d steps in one hold: %v", id, steps, err)
		}
	}
}

func TestANodeWithoutAQuorumSaysSoOnEveryDoor(t *testing.T) {
	c := planNodes(t, "a", "b", "c")
	c.start("a", "b", "c")
	last := c.settle()
	for id := range c.running {
		if id != last {
			c.stop(id)
		}
	}
	eventually(t, "it is not ready", func() bool {
		status, body := c.get(last, "/readyz")
		return status == http.StatusServiceUnavailable && strings.Contains(body, "no quorum")
	})
	if status, body := c.get(last, "/queues"); status != http.StatusServiceUnavailable || !strings.Contains(body, "no quorum") {
		t.Errorf("a route for the leader gives %d %s", status, body)
	}
	if status, _ := c.get(last, "/healthz"); status != http.StatusOK {
		t.Errorf("/healthz gives %d", status)
	}
	eventually(t, "it still shows the cluster", func() bool { return len(c.memberIDs(last)) == 3 })
	dial(t, c.running[last].RESPAddr()).exchange("PING\n", "-UNAVAILABLE node")
	for version, want := range map[string]string{"\x04": "\x20\x02\x00\x03", "\x05": "\x20\x03\x00\x88\x00"} {
		device := dial(t, c.running[last].MQTTAddr()).conn
		_, err := io.WriteString(device, "\x10\x0d\x00\x04MQTT"+version+"\x02\x00\x00\x00\x00\x00")
		succeed(t, err)
		if got, err := io.ReadAll(device); string(got) != want {
			t.Errorf("MQTT got %q, %v; want %q", got, err, want)
		}
	}
}

func TestALongAbsentAndAnEmptiedNodeCopyTheData(t *testing.T) {
	c := planNodes(t, "a", "b", "c")
	for _, config := range c.configs {
		config.adjust = func(o *broker.Options) { o.CheckpointBytes, o.SegmentBytes = 1<<10, 16<<10 }
	}
	c.start("a", "b", "c")
	absent := c.follower()
	c.agree()
	c.stop(absent)
	leader := c.running[c.settle()]
	var want []string
	journals := func() []string {
		names, _ := filepath.Glob(filepath.Join(leader.node.config.Data, "journal", "*.journal"))
		return names
	}
	// The absent node needs the file after the first, at the latest.
	var needed []string
	eventually(t, "the leader has trimmed what the absent node lacks", func() bool {
		want = append(want, fmt.Sprint(len(want), strings.Repeat(".", 2000)))
		fill(t, leader.Broker(), want[len(want)-1])
		if now := journals(); len(needed) < 2 {
			needed = now
		}
		return len(needed) > 1 && !slices.Contains(journals(), needed[1])
	})
	c.start(absent)
	c.agree()

	c.stop(absent)
	c.configs[absent].Data = t.TempDir()
	c.start(absent)
	c.agree()
	eventually(t, "it leads", func() bool {
		return leader.Broker().Cluster().TransferLeader(t.Context(), absent) == nil && c.settle() == absent
	})
	expectBacklog(t, c.running[absent].Broker(), want...)
}

func TestNodesAreAddedAndRemovedWhileTheClusterServes(t *testing.T) {
	c := planNodes(t, "a")
	c.start("a")
	b := c.running[c.settle()].Broker()
	admin, ctx := b.Cluster(), t.Context()
	fill(t, b, "1")
	for _, id := range []string{"b", "c"} {
		address := c.plan(id, c.configs["a"].Peers).Raft
		expectError(t, admin.Add(ctx, id, address), api.ErrInvalid, "must be running first")
		c.start(id)
		expectError(t, admin.Add(ctx, "a", address), api.ErrInvalid, `is the address of node "`+id+`", not of "a"`)
		succeed(t, admin.Add(ctx, id, address))
		expectError(t, admin.Add(ctx, id, address), api.ErrExists, `node "`+id+`" is a member already`)
	}
	eventually(t, "all vote", func() bool {
		status, err := admin.Status(ctx)
		return err == nil && !slices.ContainsFunc(status.Members, func(m api.ClusterMember) bool { return m.Role == api.NodeLearner })
	})
	c.settle()
	expectError(t, admin.Remove(ctx, "x"), api.ErrNotFound, `"x" is not a member`)
	expectError(t, admin.Add(ctx, "x", "192.0.2.1:7000"), api.ErrInvalid, "--raft-cert")

	c.stop("c")
	c.settle()
	expectError(t, admin.Remove(ctx, "b"), api.ErrInvalid, "no majority")
	expectError(t, admin.TransferLeader(ctx, "c"), api.ErrInvalid, `node "c" cannot lead`)
	c.start("c")
	c.settle()
	succeed(t, admin.Remove(ctx, "a"))
	eventually(t, "it says that it was removed", func() bool {
		_, body := c.get("a", "/readyz")
		return strings.Contains(body, "is not a member")
	})
	c.stop("a")
	fill(t, c.running[c.follower()].Broker(), "2")
	expectBacklog(t, c.running["b"].Broker(), "1", "2")
	if ids := c.memberIDs("c"); !slices.Equal(ids, []string{"b", "c"}) {
		t.Errorf("the members are %q", ids)
	}
}

func TestABackupOrADetachedNodeOutlivesItsCluster(t *testing.T) {
	c := planNodes(t, "a", "b", "c")
	c.start("a", "b", "c")
	follower := c.follower()
	fill(t, c.running[follower].Broker(), "1", "2")
	var direct bytes.Buffer
	succeed(t, c.running[follower].Backup(t.Context(), &direct))
	_, relayed := c.get(follower, "/backup")
	survivor := c.configs[follower].Data
	expectError(t, detach(survivor), state.ErrLocked, "")
	c.stop("a", "b", "c")

	_, err := repair.Check(t.Context(), survivor, repair.Options{Repair: true})
	expectError(t, err, api.ErrInvalid, "fanlog cluster detach")
	succeed(t, detach(survivor))
	expectError(t, detach(survivor), api.ErrNotFound, "not the data folder of a cluster's node")
	folders := []string{survivor}
	for _, backup := range []string{direct.String(), relayed} {
		file, folder := filepath.Join(t.TempDir(), "backup"), t.TempDir()
		succeed(t, os.WriteFile(file, []byte(backup), 0o600))
		_, err := datadir.Restore(t.Context(), file, folder, nil)
		succeed(t, err)
		folders = append(folders, folder)
	}
	for _, folder := range folders {
		alone := start(t.Context(), t, onlyRESP(Config{Data: folder}, listen(t)))
		fill(t, alone.Broker(), "3")
		expectBacklog(t, alone.Broker(), "1", "2", "3")
	}
}

// certify gives a node a certificate for a name.
func certify(t *testing.T, config *Config, name string, issuer, trusted *tls.Certificate) {
	dir, own := t.TempDir(), issue(t, name, issuer)
	config.RaftCert, config.RaftKey, config.RaftCA = filepath.Join(dir, "cert"), filepath.Join(dir, "key"), filepath.Join(dir, "ca")
	savePEM(t, config.RaftCert, "CERTIFICATE", own.Leaf.Raw)
	savePEM(t, config.RaftCA, "CERTIFICATE", trusted.Leaf.Raw)
	saveKey(t, config.RaftKey, own)
}

func TestAClientKeepsItsIdentityAndRightsThroughAFollower(t *testing.T) {
	c := planNodes(t, "a", "b", "c")
	ctx, ofNodes, ofClients := t.Context(), issue(t, "nodes", nil), issue(t, "clients", nil)
	doors := tlsConfig(t, ofClients)
	for id, config := range c.configs {
		certify(t, config, id, ofNodes, ofNodes)
		config.TLSCert, config.TLSKey, config.TLSClientCA = doors.TLSCert, doors.TLSKey, doors.TLSClientCA
		config.Roles = map[string]api.RoleConfig{"device": {Publish: api.Rule{Except: []string{"t"}}}}
		config.Users = []api.UserConfig{{Name: "d1", Role: "device"}}
	}
	c.start("a", "b", "c")
	follower := c.running[c.follower()]
	fill(t, follower.Broker())
	asDevice := trusting(ofClients, issue(t, "d1", ofClients))

	_, err := client.Dial(ctx, follower.RESPAddr(), client.TLS(trusting(ofClients, nil)))
	expectError(t, err, api.ErrUnauthenticated, "")
	device, err := client.Dial(ctx, follower.RESPAddr(), client.TLS(asDevice))
	succeed(t, err)
	defer device.Close()
	_, err = device.Publish(ctx, api.Message{Topic: "t", Value: []byte("resp")})
	succeed(t, err)
	_, err = device.Publish(ctx, api.Message{Topic: "other"})
	expectError(t, err, api.ErrForbidden, "")
	expectError(t, device.Cluster().TransferLeader(ctx, ""), api.ErrForbidden, "")

	post := func(as *tls.Config, topic string) int {
		request, err := http.NewRequestWithContext(ctx, http.MethodPost, "https://"+follower.HTTPAddr()+"/publish/"+topic, strings.NewReader("http"))
		succeed(t, err)
		request.Header.Set(originHeader, `{"secure":true,"certificate":"d1","owner":true}`) // which only a node may say
		response, err := (&http.Transport{TLSClientConfig: as, DisableKeepAlives: true}).RoundTrip(request)
		succeed(t, err)
		response.Body.Close()
		return response.StatusCode
	}
	if got := []int{post(asDevice, "t"), post(asDevice, "other"), post(trusting(ofClients, nil), "t")}; !slices.Equal(got, []int{200, 403, 401}) {
		t.Errorf("HTTP answered %v", got)
	}

	socket, err := tls.Dial("tcp", follower.MQTTAddr(), asDevice)
	succeed(t, err)
	defer socket.Close()
	_, err = io.WriteString(socket, "\x10\x0d\x00\x04MQTT\x04\x02\x00\x00\x00\x01d"+"\x32\x09\x00\x01t\x00\x01mqtt")
	succeed(t, err)
	answers := make([]byte, 8)
	if _, err := io.ReadFull(socket, answers); string(answers) != "\x20\x02\x00\x00\x40\x02\x00\x01" {
		t.Fatalf("MQTT answered %q, %v", answers, err)
	}
	open, err := follower.Broker().Accounts().Connections(ctx, api.Page{})
	if !slices.ContainsFunc(open, func(c api.Connection) bool {
		return c.Door == "mqtt" && c.User == "d1" && c.TLS && c.Remote == socket.LocalAddr().String()
	}) {
		t.Errorf("the connections are %+v, %v", open, err)
	}

	q, err := follower.Broker().Queue(ctx, "q")
	succeed(t, err)
	got, err := q.Pull(ctx, api.PullOptions{Limit: 10})
	if len(got) != 3 || slices.ContainsFunc(got, func(d api.Delivery) bool { return d.User != "d1" }) {
		t.Errorf("pulled %+v, %v", got, err)
	}
}

func TestAFollowerPassesNobodyToALeaderThatAsksForNoLogin(t *testing.T) {
	c := planNodes(t, "a", "b")
	c.configs["a"].Auth, c.configs["b"].Auth = AuthOff, AuthRequired
	c.configs["b"].TLS = TLSOff
	c.configs["b"].Users = []api.UserConfig{{Name: "ana", Role: api.AdminRole}}
	c.start("a", "b")
	eventually(t, "a leads", func() bool {
		return c.settle() == "a" || c.running["b"].Broker().Cluster().TransferLeader(t.Context(), "a") == nil && c.settle() == "a"
	})
	if status, body := c.get("b", "/queues"); status != http.StatusForbidden || !strings.Contains(body, "the same --auth") {
		t.Errorf("got %d %s", status, body)
	}
}

func TestKafkasAdminMayAskForAsManyCopiesAsThereAre(t *testing.T) {
	c := planNodes(t, "a", "b", "c")
	c.start("a", "b", "c")
	kafka, err := kgo.NewClient(kgo.SeedBrokers(c.running[c.follower()].KafkaAddr()))
	succeed(t, err)
	defer kafka.Close()
	create := func(name string, copies int16, inSync string) error {
		_, err := kadm.NewClient(kafka).CreateTopic(t.Context(), 1, copies, map[string]*string{"min.insync.replicas": &inSync}, name)
		return err
	}
	expectError(t, create("too-many", 4, "1"), kerr.InvalidReplicationFactor, "")
	expectError(t, create("too-strict", 3, "3"), kerr.InvalidConfig, "")
	succeed(t, create("usual", 3, "2"))
}
