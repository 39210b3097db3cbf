package clustersim

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/storage/format"
)

const tableTopic = "table"

var tableConfig = api.TopicConfig{Partitions: 2, Cleanup: api.CleanupCompact, MaxCompactionLag: 500 * time.Millisecond, DeleteRetention: time.Second}

// keyHistory is what the only writer of a key knows. An empty value stands for a tombstone.
type keyHistory struct {
	acknowledged string
	// doubtful are the values whose outcome is unknown.
	doubtful []string
}

// newTableWriter returns a step that sets or deletes a key of a compacted topic, and then gets another.
func newTableWriter() func(*client) {
	var keys [6]keyHistory
	writes := 0
	return func(c *client) {
		// No older format has compacted topics.
		if slices.ContainsFunc(c.leaders(), func(l leader) bool { return l.broker.Shard().Format() != format.Newest }) {
			return
		}
		writes++
		key, value := c.random.IntN(len(keys)), pick(c.random, "", fmt.Sprint(writes), fmt.Sprintf("%-400d", writes))
		c.setKey(byte(key), value, &keys[key])
		key = c.random.IntN(len(keys))
		c.checkKey(byte(key), keys[key])
	}
}

func (c *client) setKey(key byte, value string, h *keyHistory) {
	m := api.Message{Topic: tableTopic, Key: []byte{key}, Partition: new(c.random.IntN(tableConfig.Partitions))}
	if value != "" {
		m.Value = []byte(value)
	}
	err := c.call(fmt.Sprintf("set key %d to %.8q", key, value), func(ctx context.Context, b api.Broker) error {
		_, err := b.EnsureTopic(ctx, tableTopic, tableConfig)
		if err == nil {
			_, err = b.Publish(ctx, m)
		}
		return err
	})
	if err == nil {
		h.acknowledged = value
	} else if outcomeOf(err) == unknown {
		h.doubtful = append(h.doubtful, value)
	}
}

func (c *client) checkKey(key byte, h keyHistory) {
	r, err := ask(c, fmt.Sprint("get key ", key), func(ctx context.Context, b api.Broker) (r api.Record, _ error) {
		t, err := b.Topic(ctx, tableTopic)
		if err == nil {
			r, err = t.Get(ctx, []byte{key})
		}
		if errors.Is(err, api.ErrNotFound) {
			err = nil
		}
		return r, err
	})
	if got := string(r.Value); err == nil && got != h.acknowledged && !slices.Contains(h.doubtful, got) {
		c.failf("key %d has %.8q, but was last set to %.8q", key, got, h.acknowledged)
	}
}
