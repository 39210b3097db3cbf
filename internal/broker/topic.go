package broker

import (
	"context"
	"fmt"
	"sync/atomic"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/codec"
	"github.com/fanlog/fanlog/internal/format"
	"github.com/fanlog/fanlog/internal/log"
	"github.com/fanlog/fanlog/internal/record"
	"github.com/fanlog/fanlog/internal/state"
)

// topic is a log: a created topic's, or, without a name, a namespace's hidden one.
//
// A deleted one has no space, and lingers while queues give up its messages.
type topic struct {
	id     record.LogID
	name   string
	space  *space          // catalog
	config api.TopicConfig // catalog
	// skipped are the offsets that repairs have left unused. No broker changes them.
	skipped []span

	// The rest is not durable, and safe for concurrent use.
	turns    atomic.Uint64 // of the round robin
	watchers watchers
	buried   chan struct{} // closed when its log has been dropped
}

// hiddenName starts the folder of a hidden log. No created topic can have it.
const hiddenName = "+hidden"

func (s *space) topic(name string) (*topic, error) {
	if t, ok := s.topics.Get(name); ok {
		return t, nil
	}
	return nil, noTopic(name)
}

func (t *topic) source(partition int) record.Source {
	return record.Source{Log: t.id, Partition: uint32(partition)}
}

// countStored returns how many messages a partition has ever had from one offset up to another.
func (t *topic) countStored(source record.Source, from, to record.Offset) int64 {
	count := max(0, to-from)
	for _, s := range t.skipped {
		if s.source == source {
			count -= max(0, min(to, s.end)-max(from, s.next))
		}
	}
	return int64(count)
}

// checkPartition refuses a partition that the topic lacks, with that code.
func (t *topic) checkPartition(partition int, code *api.Error) error {
	if partition < 0 || partition >= t.config.Partitions {
		return code.Withf("topic %q has no partition %d: it has 0 to %d", t.name, partition, t.config.Partitions-1)
	}
	return nil
}

// readable returns a partition of a created topic that has not been deleted, or nil.
func (m *machine) readable(source record.Source) *log.Partition {
	if t := m.topics[source.Log]; t == nil || t.space == nil || t.name == "" {
		return nil
	}
	return m.logs.Partition(source)
}

// openTopic gives a topic its settings, and any partitions that it lacks.
func (m *machine) openTopic(t *topic, config api.TopicConfig) {
	folder := t.name
	if folder == "" {
		folder = hiddenName
	}
	for p := t.config.Partitions; p < config.Partitions; p++ {
		m.logs.Create(t.source(p), folder)
	}
	m.editCatalog(func() {
		t.config = config
		m.enterTopic(t)
	})
	m.saveTopic(t)
}

func (m *machine) enterTopic(t *topic) {
	if t.buried == nil {
		t.buried = make(chan struct{})
	}
	switch m.topics[t.id] = t; {
	case t.space == nil:
		m.doomed = append(m.doomed, t)
	case t.name == "":
		t.space.hidden = t
	default:
		t.space.topics.Set(t.name, t)
	}
}

type savedTopic struct {
	space   spaceID // zero if it is deleted
	name    string
	config  api.TopicConfig
	skipped []span
}

func (s *savedTopic) code(c *codec.Coder) {
	codec.Uint(c, &s.space)
	codec.String(c, &s.name)
	codeTopicConfig(c, &s.config)
	codec.Since(c, format.V2, func(c *codec.Coder) { codec.Slice(c, &s.skipped, codeSpan) })
}

func topicKey(id record.LogID) state.Key { return state.Topics.Key().Uint64(uint64(id)) }

func (m *machine) saveTopic(t *topic) {
	saved := savedTopic{name: t.name, config: t.config, skipped: t.skipped}
	if t.space != nil {
		saved.space = t.space.id()
	}
	m.put(topicKey(t.id), saved.code)
}

func (m *machine) loadTopics(spaces map[spaceID]*space) {
	for key, value := range m.state.Scan(state.Topics.Key(), state.Topics.Key()) {
		var saved savedTopic
		if m.decode(key, value, saved.code) {
			m.enterTopic(&topic{id: record.LogID(keyNumber(key)), name: saved.name, space: spaces[saved.space], config: saved.config, skipped: saved.skipped})
		}
	}
	for id, s := range spaces {
		if s.hidden == nil {
			m.reject(spaceKey(id), fmt.Errorf("namespace %q has no log", s.name))
		}
	}
}

// topicHandle is the API's handle on whichever created topic has a name.
type topicHandle struct {
	namespace
	name string
}

func (n namespace) Topic(ctx context.Context, name string) (api.Topic, error) {
	t := topicHandle{n, name}
	if _, _, err := t.find(ctx); err != nil {
		return nil, err
	}
	return t, nil
}

func (n namespace) Topics(ctx context.Context, page api.Page) (names []string, err error) {
	err = n.lookup(ctx, func(s *space) error {
		topics, err := onPage(&s.topics, page)
		for _, t := range topics {
			names = append(names, t.name)
		}
		return err
	})
	return names, err
}

func (h topicHandle) Name() string { return h.name }

// find returns the topic, and its settings as they are now.
func (h topicHandle) find(ctx context.Context) (t *topic, config api.TopicConfig, err error) {
	err = h.lookup(ctx, func(s *space) error {
		if t, err = s.topic(h.name); err == nil {
			config = t.config
		}
		return err
	})
	return t, config, err
}

func (h topicHandle) Publish(ctx context.Context, key, value []byte) (api.PublishResult, error) {
	if _, _, err := h.find(h.b.Provisional(ctx)); err != nil {
		return api.PublishResult{}, err
	}
	return h.namespace.Publish(ctx, api.Message{Topic: h.name, Key: key, Value: value})
}

func (h topicHandle) Info(ctx context.Context) (api.TopicInfo, error) {
	t, config, err := h.find(ctx)
	if err != nil {
		return api.TopicInfo{}, err
	}
	info := api.TopicInfo{Name: h.name, Config: config, Partitions: make([]api.PartitionInfo, config.Partitions)}
	for i := range info.Partitions {
		p := h.b.logs.Partition(t.source(i))
		if p == nil {
			return api.TopicInfo{}, noTopic(h.name)
		}
		info.Partitions[i] = api.PartitionInfo{OffsetRange: offsetRange(p), Messages: p.Count(0), Bytes: p.Bytes()}
	}
	return info, nil
}

func offsetRange(p *log.Partition) api.OffsetRange {
	return api.OffsetRange{Earliest: int64(p.Start()), Latest: int64(p.End())}
}
