package server

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/shard/repair"
)

// storeTable leaves the keys 0 to 8 at the offsets 90 to 98, and has deleted the key 9. Its queue
// keeps all the replaced values on disk.
func storeTable(t *testing.T, b api.Broker) {
	t.Helper()
	topic, err := b.EnsureTopic(t.Context(), "table", api.TopicConfig{
		Partitions: 1, Cleanup: api.CleanupCompact, MaxCompactionLag: time.Millisecond, DeleteRetention: api.None,
	})
	succeed(t, err)
	_, err = b.EnsureQueue(t.Context(), "table", api.QueueConfig{Filters: []string{"table"}})
	succeed(t, err)
	batch := make([]api.Message, storedCount)
	for i := range batch {
		batch[i] = api.Message{Topic: "table", Key: fmt.Append(nil, i%10), Value: fmt.Append(nil, i)}
	}
	batch[storedCount-1].Value = nil
	_, err = b.PublishBatch(t.Context(), batch)
	succeed(t, err)
	eventually(t, "it is compacted", func() bool {
		info, err := topic.Info(t.Context())
		return err == nil && info.Partitions[0].Messages == 9
	})
}

// wantTable reads it whole, and asks for the keys 3 and 9.
func wantTable(t *testing.T, b api.Broker, want string) {
	t.Helper()
	topic, err := b.Topic(t.Context(), "table")
	succeed(t, err)
	page, err := topic.Read(t.Context(), api.ReadOptions{Offset: api.Earliest, Limit: storedCount})
	succeed(t, err)
	got := ""
	for _, r := range page.Messages {
		got += string(r.Value) + " "
	}
	r, _ := topic.Get(t.Context(), []byte("3"))
	if got += "3=" + string(r.Value); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	_, err = topic.Get(t.Context(), []byte("9"))
	expectError(t, err, api.ErrNotFound, "")
}

const wholeTable = "90 91 92 93 94 95 96 97 98 3=93"

func TestACompactedTopicIsMendedForReadersAndQueues(t *testing.T) {
	c := planNodes(t, "a", "b", "c")
	c.start("a", "b", "c")
	storeTable(t, c.running[c.settle()].Broker())
	c.agree()
	c.stop("a", "b", "c")
	flipByte(t, c.configs["a"].Data, "table")
	c.start("a", "b", "c")
	b := c.makeLeader("a")
	wantTable(t, b, wholeTable)
	if pulled, err := pullAll(t, b, "table"); pulled != storedCount {
		t.Errorf("a pull gives %d messages, %v", pulled, err)
	}
	c.awaitMetric("a", `topic_compacted_messages{ns="default",topic="table"} 91`)
	c.awaitMetric("a", `topic_uncompacted_messages{ns="default",topic="table"} 0`)
}

func TestARepairedTopicGoesOnBeingCompacted(t *testing.T) {
	for name, c := range map[string]struct {
		damage      func(t *testing.T, folder string)
		left, later string
	}{
		"journal": {
			func(t *testing.T, folder string) { succeed(t, os.RemoveAll(filepath.Join(folder, "journal"))) },
			wholeTable, "90 91 92 94 95 96 97 98 new 3=new",
		},
		"segment": {func(t *testing.T, folder string) { flipByte(t, folder, "table") }, "3=", "new 3=new"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			config := Config{Data: t.TempDir(), HTTP: "0", RESP: Off, MQTT: Off, Kafka: Off, AMQP: Off}
			s := start(t.Context(), t, config)
			storeTable(t, s.Broker())
			succeed(t, s.Close())
			c.damage(t, config.Data)
			_, err := repair.Check(t.Context(), config.Data, repair.Options{Repair: true})
			succeed(t, err)

			s = start(t.Context(), t, config)
			wantTable(t, s.Broker(), c.left)
			topic, err := s.Broker().Topic(t.Context(), "table")
			succeed(t, err)
			for _, value := range []string{"replaced", "new"} {
				_, err = topic.Publish(t.Context(), []byte("3"), []byte(value))
				succeed(t, err)
			}
			eventually(t, "it is compacted again, and counted", func() bool {
				info, err := topic.Info(t.Context())
				return err == nil && info.Partitions[0].Messages == int64(strings.Count(c.later, " "))
			})
			wantTable(t, s.Broker(), c.later)
			succeed(t, s.Close())
			if report, err := repair.Check(t.Context(), config.Data, repair.Options{}); err != nil {
				t.Errorf("the folder is not sound: %+v", report)
			}
		})
	}
}
