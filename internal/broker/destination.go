package broker

import (
	"sync/atomic"
	"time"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/machine"
	"github.com/fanlog/fanlog/internal/rules/route"
	"github.com/fanlog/fanlog/internal/rules/setting"
	"github.com/fanlog/fanlog/internal/rules/slice"
	"github.com/fanlog/fanlog/internal/shard"
	"github.com/fanlog/fanlog/internal/storage/record"
)

// destination is where a message is to be stored. Its zero value is the hidden log.
type destination struct {
	source record.Source
	config *storing
}

// storing is the settings of a created topic.
type storing struct {
	api.TopicConfig
	timestamps *setting.Timestamps
}

// compression is that of its block.
func (p destination) compression() api.Compression {
	if p.config == nil {
		return ""
	}
	return p.config.Compression
}

func (p destination) replacesTimestamps() bool {
	return p.config != nil && p.config.timestamps != nil && p.config.timestamps.Replaced
}

// key returns a message's own, or else the one that key_level gives it.
func (p destination) key(m *api.Message) []byte {
	if m.Key != nil || p.config == nil || p.config.KeyLevel == 0 {
		return m.Key
	}
	return route.LevelOf(m.Topic, p.config.KeyLevel)
}

// placer chooses among the partitions of one topic, during a lookup.
type placer struct {
	topic machine.Topic
	first destination    // in partition 0
	turns *atomic.Uint64 // nil until a message needs the round robin
}

// placerOf returns a zero one if no created topic has that name.
func placerOf(s machine.Namespace, name string) placer {
	topic, created := s.Storing(name)
	if !created {
		return placer{}
	}
	return placer{topic: topic, first: destination{topic.Source(0), &storing{topic.Config(), setting.TimestampsOf(topic.Config())}}}
}

// admit holds a message to its topic's bounds on size and timestamp.
func (t *placer) admit(m *api.Message, now func() time.Time) error {
	c := t.first.config
	if c.MaxMessageBytes > 0 {
		bytes := len(m.Key) + len(m.Value)
		for _, h := range m.Headers {
			bytes += len(h.Key) + len(h.Value)
		}
		if int64(bytes) > c.MaxMessageBytes {
			return api.ErrTooLarge.Withf("the message has %d bytes, past the max_message_bytes of topic %q, which is %d: send less, or raise that", bytes, t.topic.Name(), c.MaxMessageBytes)
		}
	}
	if c.timestamps == nil {
		return nil
	}
	return c.timestamps.Check(m.Timestamp, now())
}

func (t *placer) place(s *shard.Shard, own slice.Slice, m *api.Message) (destination, error) {
	p := t.first
	key, partitions := p.key(m), uint32(p.config.Partitions)
	switch {
	case key == nil && p.config.Cleanup.Compacts():
		return p, api.ErrInvalid.Withf("topic %q is compacted, so a message needs a key: give it one, or set the topic's key_level", t.topic.Name())
	case m.Partition != nil:
		if err := t.topic.CheckPartition(*m.Partition, api.ErrInvalid); err != nil {
			return p, err
		}
		p.source.Partition = uint32(*m.Partition)
	case key != nil:
		p.source.Partition = route.PartitionOf(key, partitions)
	default:
		if t.turns == nil {
			t.turns = s.Turns(t.topic)
		}
		// The turns go round the partitions of one slice.
		width, index := uint64(max(own.Width, 1)), own.Index
		if own.IsWide() && m.DedupID != "" {
			index = slice.OfMessage(m, 0, own.Width)
		}
		p.source.Partition = uint32((t.turns.Add(1)-1)*width%uint64(partitions)) + uint32(index)
	}
	return p, nil
}
