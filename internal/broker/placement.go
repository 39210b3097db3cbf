package broker

import (
	"strings"
	"sync/atomic"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/machine"
	"github.com/fanlog/fanlog/internal/rules/route"
	"github.com/fanlog/fanlog/internal/shard"
	"github.com/fanlog/fanlog/internal/storage/record"
)

// placement is where a message is to be stored. Its zero value is the hidden log.
type placement struct {
	source      record.Source
	compression api.Compression
	// levelKey is the key that key_level gives a message without one.
	levelKey []byte
}

// placer chooses among the partitions of one topic, during a lookup.
type placer struct {
	topic machine.Topic
	turns *atomic.Uint64 // nil until a message needs the round robin
}

func (t *placer) place(s *shard.Shard, m *api.Message) (placement, error) {
	config := t.topic.Config()
	p := placement{source: t.topic.Source(0), compression: config.Compression}
	key, partitions := m.Key, uint32(config.Partitions)
	if key == nil && config.KeyLevel > 0 {
		p.levelKey = level(m.Topic, config.KeyLevel)
		key = p.levelKey
	}
	switch {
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
		p.source.Partition = uint32((t.turns.Add(1) - 1) % uint64(partitions))
	}
	return p, nil
}

// level returns a topic's nth level, counted from 1, or nil if it has fewer.
func level(topic string, n int) []byte {
	for text := range strings.SplitSeq(topic, "/") {
		n--
		if n == 0 {
			return append([]byte{}, text...)
		}
	}
	return nil
}
