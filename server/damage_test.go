package server

import (
	"bytes"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/shard"
	"github.com/fanlog/fanlog/internal/shard/datadir"
	"github.com/fanlog/fanlog/internal/shard/repair"
	"github.com/fanlog/fanlog/internal/storage/state"
)

const storedCount = 100

// store makes a topic with a queue of the same name, and one block of messages.
func store(t *testing.T, b api.Broker, name string) {
	t.Helper()
	_, err := b.EnsureTopic(t.Context(), name, api.TopicConfig{Partitions: 1})
	succeed(t, err)
	_, err = b.EnsureQueue(t.Context(), name, api.QueueConfig{Filters: []string{name}})
	succeed(t, err)
	var batch []api.Message
	for i := range storedCount {
		batch = append(batch, api.Message{Topic: name, Value: fmt.Appendf(nil, "value %d", i)})
	}
	_, err = b.PublishBatch(t.Context(), batch)
	succeed(t, err)
}

func segmentOf(t *testing.T, folder, topic string) string {
	t.Helper()
	names, err := filepath.Glob(filepath.Join(folder, "logs", topic+"@*", "0", "*.log"))
	if len(names) != 1 {
		t.Fatalf("the segments of %s are %q: %v", topic, names, err)
	}
	return names[0]
}

func flipByte(t *testing.T, folder, topic string) {
	t.Helper()
	data, err := os.ReadFile(segmentOf(t, folder, topic))
	succeed(t, err)
	data[len(data)/2] ^= 1
	succeed(t, os.WriteFile(segmentOf(t, folder, topic), data, 0o600))
}

// stoppedWith returns three nodes that have stored these topics, and stopped.
func stoppedWith(t *testing.T, topics ...string) *nodes {
	c := planNodes(t, "a", "b", "c")
	c.start("a", "b", "c")
	leader := c.running[c.settle()]
	for _, name := range topics {
		store(t, leader.Broker(), name)
	}
	c.agree()
	c.stop("a", "b", "c")
	return c
}

func (c *nodes) makeLeader(id string) api.Broker {
	c.Helper()
	eventually(c.T, id+" leads", func() bool {
		leader := c.settle()
		return leader == id || c.running[leader].node.TransferLeader(c.Context(), id) == nil && c.settle() == id
	})
	return c.running[id].Broker()
}

func (c *nodes) awaitMetric(id, line string) {
	c.Helper()
	eventually(c.T, id+" has "+line, func() bool {
		_, body := c.get(id, "/metrics")
		return strings.Contains(body, "\nfanlog_"+line+"\n")
	})
}

func pullAll(t *testing.T, b api.Broker, name string) (int, error) {
	t.Helper()
	q, err := b.Queue(t.Context(), name)
	succeed(t, err)
	got, err := q.Pull(t.Context(), api.PullOptions{Limit: storedCount})
	return len(got), err
}

func TestAFlippedByteOnTheLeaderIsMendedForEveryReader(t *testing.T) {
	topics := []string{"pulled", "read", "fetched", "replayed", "saved"}
	c := stoppedWith(t, append(topics, "missing")...)
	for _, name := range topics {
		flipByte(t, c.configs["a"].Data, name)
	}
	succeed(t, os.Remove(segmentOf(t, c.configs["a"].Data, "missing")))
	c.start("a", "b", "c")
	b := c.makeLeader("a")
	want := func(what string, got int, err error) {
		t.Helper()
		if got != storedCount || err != nil {
			t.Fatalf("%s gives %d messages, %v", what, got, err)
		}
	}

	for _, name := range []string{"pulled", "missing"} {
		pulled, err := pullAll(t, b, name)
		want("a pull of "+name, pulled, err)
	}

	topic, err := b.Topic(t.Context(), "read")
	succeed(t, err)
	page, err := topic.Read(t.Context(), api.ReadOptions{Limit: storedCount})
	want("a read", len(page.Messages), err)

	kafka, err := kgo.NewClient(kgo.SeedBrokers(c.running["a"].KafkaAddr()), kgo.ConsumeTopics("fetched"))
	succeed(t, err)
	fetches := kafka.PollFetches(t.Context())
	kafka.Close()
	want("a fetch", fetches.NumRecords(), fetches.Err())

	q, err := b.EnsureQueue(t.Context(), "again", api.QueueConfig{Filters: []string{"replayed"}})
	succeed(t, err)
	replayed, err := q.Replay(t.Context(), api.ReplayOptions{Since: time.Unix(1, 0)})
	want("a replay", int(replayed), err)

	_, backup := c.get("a", "/backup")
	succeed(t, datadir.VerifyBackup("the backup", strings.NewReader(backup)))
	c.awaitMetric("a", `damage_left{state="waiting"} 0`)
	c.stop("a", "b", "c")
	if report, err := repair.Check(t.Context(), c.configs["a"].Data, repair.Options{}); err != nil {
		t.Errorf("the folder is not mended: %+v", report)
	}
}

func TestAnEmptiedFollowerCopiesFromADamagedLeader(t *testing.T) {
	c := stoppedWith(t, "orders")
	flipByte(t, c.configs["a"].Data, "orders")
	c.start("a", "b")
	c.makeLeader("a")
	c.configs["c"].Data = t.TempDir()
	c.start("c")
	c.agree()
}

func TestTheScrubMendsAFollower(t *testing.T) {
	c := stoppedWith(t, "orders")
	c.start("b", "c")
	c.settle()
	segment := segmentOf(t, c.configs["a"].Data, "orders")
	sound, err := os.ReadFile(segment)
	succeed(t, err)
	flipByte(t, c.configs["a"].Data, "orders")
	c.start("a")
	// A scrape would read the queue's oldest message, and so find the damage itself.
	eventually(t, "it is mended", func() bool { return c.running["a"].node.Broker().Shard().Integrity().Mended > 0 })
	c.awaitMetric("a", "damage_mended_total 1")
	if got, err := os.ReadFile(segment); !bytes.Equal(got, sound) {
		t.Errorf("the segment is not as it was: %v", err)
	}
}

func TestMessagesWaitForTheOnlyWholeCopy(t *testing.T) {
	c := stoppedWith(t, "orders")
	flipByte(t, c.configs["a"].Data, "orders")
	flipByte(t, c.configs["b"].Data, "orders")
	c.start("a", "b")
	b := c.makeLeader("a")
	// The Go client would go on trying.
	_, err := pullAll(t, c.running["a"].node.Broker().Namespace(api.DefaultNamespace), "orders")
	expectError(t, err, api.ErrUnavailable, `node "c" may have a copy`)
	for _, path := range []string{"/backup", "/status", "/cluster"} {
		if _, body := c.get("a", path); !strings.Contains(body, "offsets 0 to 99 are damaged") {
			t.Errorf("%s gives %.500s", path, body)
		}
	}

	c.start("c")
	delivered := 0
	eventually(t, "they are delivered", func() bool {
		// A pull during which the block is mended gets only some.
		pulled, err := pullAll(t, b, "orders")
		if pulled > 0 || err != nil {
			t.Logf("a pull gives %d messages, %v", pulled, err)
		}
		delivered += pulled
		return delivered == storedCount
	})
}

func TestASingleNodeNamesItsDamage(t *testing.T) {
	t.Parallel()
	config := Config{Data: t.TempDir(), HTTP: "0", RESP: Off, MQTT: Off, Kafka: Off, AMQP: Off}
	s := start(t.Context(), t, config)
	store(t, s.Broker(), "orders")
	succeed(t, s.Close())
	flipByte(t, config.Data, "orders")
	c := &nodes{T: t, running: map[string]*Server{"alone": start(t.Context(), t, config)}}
	if status, body := c.get("alone", "/backup"); status != http.StatusInternalServerError || !strings.Contains(body, "offsets 0 to 99 are damaged") {
		t.Errorf("a backup gives %d %.500q", status, body)
	}
	if _, body := c.get("alone", "/status"); !strings.Contains(body, `"kind":"damage"`) {
		t.Errorf("the status is %s", body)
	}
	c.awaitMetric("alone", `damage_left{state="lost"} 1`)
}

// addStrayKey makes a stopped node's state differ from the others', with sound checksums.
func addStrayKey(t *testing.T, folder, name string) {
	backend, err := state.OpenBolt(filepath.Join(folder, "state.db"))
	succeed(t, err)
	saved, err := state.Open(backend)
	succeed(t, err)
	saved.Put(state.RetainedBodies.Key().Text(name), []byte("stray"))
	succeed(t, saved.Freeze().Commit())
	succeed(t, saved.Close())
}

func TestALeaderThatDiffersCopiesTheDataAgain(t *testing.T) {
	c := stoppedWith(t, "orders")
	addStrayKey(t, c.configs["a"].Data, "a")
	c.start("a", "b", "c")
	c.makeLeader("a")
	c.awaitMetric("b", `cluster_digest_comparisons_total{result="equal"} 1`)
	c.agree()
	c.awaitMetric("a", `cluster_digest_comparisons_total{result="different"} 1`)
	if pulled, err := pullAll(t, c.makeLeader("a"), "orders"); pulled != storedCount {
		t.Errorf("a pull gives %d messages, %v", pulled, err)
	}
}

func TestWithoutAMajorityOfDigestsNoCopyIsGivenUp(t *testing.T) {
	c := stoppedWith(t, "orders")
	addStrayKey(t, c.configs["a"].Data, "a")
	addStrayKey(t, c.configs["b"].Data, "b")
	c.start("a", "b", "c")
	succeed(t, c.running[c.settle()].node.Broker().Shard().RequestDigests(t.Context()))
	for id, s := range c.running {
		eventually(t, id+" says so", func() bool { return s.node.Broker().Shard().Integrity().Comparisons[shard.DigestDisputed] > 0 })
		if s.node.Broker().Shard().Integrity().Comparisons[shard.DigestDifferent] > 0 {
			t.Errorf("%s takes itself for wrong", id)
		}
	}
	if _, body := c.get("a", "/cluster"); !strings.Contains(body, "none has a majority") {
		t.Errorf("the cluster's status is %s", body)
	}
}
