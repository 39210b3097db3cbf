package machine

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/machine/table"
	"github.com/fanlog/fanlog/internal/storage/codec"
	"github.com/fanlog/fanlog/internal/storage/format"
	"github.com/fanlog/fanlog/internal/storage/log"
	"github.com/fanlog/fanlog/internal/storage/record"
	"github.com/fanlog/fanlog/internal/storage/state"
)

// topicState is a log: a created topic's, or, without a name, a namespace's hidden one.
//
// A deleted one has no namespace, and lingers while queues give up its messages.
type topicState struct {
	id   record.LogID
	name string
	// in is the name of its namespace, which outlasts its deletion.
	in        string
	namespace *namespaceState // catalog
	config    api.TopicConfig // catalog
	// skipped are the offsets that repairs have left unused. No broker changes them.
	skipped []Span
}

// countStored returns how many messages a partition has ever had from one offset up to another.
func (t *topicState) countStored(source record.Source, from, to record.Offset) int64 {
	count := max(0, to-from)
	for _, s := range t.skipped {
		if s.Source == source {
			count -= max(0, min(to, s.End)-max(from, s.Next))
		}
	}
	return int64(count)
}

func (t *topicState) source(partition int) record.Source {
	return record.Source{Log: t.id, Partition: uint32(partition)}
}

// HiddenLogName starts the folder of a hidden log. No created topic can have it.
const HiddenLogName = "+hidden"

func (s *namespaceState) topic(name string) (*topicState, error) {
	if t, ok := s.topics.Get(name); ok {
		return t, nil
	}
	return nil, NoTopic(name)
}

// storing returns the created topic that stores the messages of a topic, or nil.
func (s *namespaceState) storing(name string) *topicState {
	if s.topics.Len() == 0 {
		return nil
	}
	first, _, _ := strings.Cut(name, "/")
	t, _ := s.topics.Get(first)
	return t
}

// readable returns a partition of a created topic that has not been deleted, or nil.
func (m *Machine) readable(source record.Source) *log.Partition {
	if t := m.topics[source.Log]; t == nil || t.namespace == nil || t.name == "" {
		return nil
	}
	return m.logs.Partition(source)
}

// openTopic gives a topic its settings, and any partitions that it lacks.
func (m *Machine) openTopic(t *topicState, config api.TopicConfig) {
	for p := t.config.Partitions; p < config.Partitions; p++ {
		m.logs.Create(t.source(p), cmp.Or(t.name, HiddenLogName))
	}
	m.state.EditCatalog(func() {
		t.config = config
		m.enterTopic(t)
	})
	m.saveTopic(t)
}

func (m *Machine) enterTopic(t *topicState) {

	m.topics[t.id] = t
	switch {
	case t.namespace == nil:
		m.deletedTopics = append(m.deletedTopics, t)
	case t.name == "":
		t.namespace.hidden = t
	default:
		t.in = t.namespace.name
		t.namespace.topics.Set(t.name, t)
	}
}

// deleteTopic takes a topic's name away. Its log goes once nothing refers to it.
func (m *Machine) deleteTopic(t *topicState) {
	m.unmark(t.namespace.id(), TopicObject, t.name)
	m.forgetAcrossSlices(t)
	m.state.EditCatalog(func() {
		t.namespace.topics.Delete(t.name)
		t.namespace = nil
		m.enterTopic(t)
	})
	m.saveTopic(t)
	m.out.Reshaped = append(m.out.Reshaped, Topic{t})
}

// dropUnusedLogs drops the logs of the deleted topics that nothing refers to.
func (m *Machine) dropUnusedLogs() {
	m.count(len(m.deletedTopics))
	m.deletedTopics = slices.DeleteFunc(m.deletedTopics, func(t *topicState) bool {
		for p := range t.config.Partitions {
			if m.logs.Partition(t.source(p)).Pinned() > 0 {
				return false
			}
		}
		for p := range t.config.Partitions {
			m.logs.Drop(t.source(p))
		}
		m.state.EditCatalog(func() { delete(m.topics, t.id) })
		m.state.Delete(TopicKey(t.id))
		m.out.Dropped = append(m.out.Dropped, Topic{t})
		return true
	})
}

// SavedTopic is the record of a topic.
type SavedTopic struct {
	Namespace NamespaceID // zero if it is deleted
	Name      string
	Config    api.TopicConfig
	skipped   []Span
}

// Code lists its fields.
func (s *SavedTopic) Code(c *codec.Coder) {
	codec.Uint(c, &s.Namespace)
	codec.String(c, &s.Name)
	codeTopicConfig(c, &s.Config)
	codec.Since(c, format.V2, func(c *codec.Coder) { codec.Slice(c, &s.skipped, codeSpan) })
}

func codeTopicConfig(c *codec.Coder, t *api.TopicConfig) {
	codec.Nested(c, func(c *codec.Coder) {
		codec.Int(c, &t.Partitions)
		codec.Int(c, &t.Retention)
		codec.Int(c, &t.RetentionBytes)
		codec.Int(c, &t.KeyLevel)
		codec.String(c, &t.Compression)
		codec.Since(c, format.V2, func(c *codec.Coder) {
			codec.String(c, &t.KafkaConfigs)
			codeOr(c, &t.Cleanup, api.CleanupDelete, codec.String)
			codeOr(c, &t.DeleteRetention, format1DeleteRetention, codec.Int)
			codec.Int(c, &t.MinCompactionLag)
			codec.Int(c, &t.MaxCompactionLag)
			codec.Int(c, &t.MaxMessageBytes)
		})
	})
}

// format1DeleteRetention is that of a topic which was saved without one.
const format1DeleteRetention = 24 * time.Hour

// codeOr codes a field's usual value as zero, so that format 1 can hold it.
func codeOr[T comparable](c *codec.Coder, field *T, usual T, code func(*codec.Coder, *T)) {
	var stored T
	if *field != usual {
		stored = *field
	}
	code(c, &stored)
	if c.Reading() {
		*field = cmp.Or(stored, usual)
	}
}

// TopicKey is that of its record.
func TopicKey(id record.LogID) state.Key { return state.Topics.Key().Uint64(uint64(id)) }

func (m *Machine) saveTopic(t *topicState) {
	saved := SavedTopic{Name: t.name, Config: t.config, skipped: t.skipped}
	if t.namespace != nil {
		saved.Namespace = t.namespace.id()
	}
	m.state.Save(TopicKey(t.id), saved.Code)
}

func (m *Machine) loadTopics(namespaces map[NamespaceID]*namespaceState) {
	for key, value := range m.state.Scan(state.Topics.Key(), state.Topics.Key()) {
		var saved SavedTopic
		if m.state.Decode(key, value, saved.Code) {
			m.enterTopic(&topicState{id: record.LogID(table.KeyNumber(key)), name: saved.Name, namespace: namespaces[saved.Namespace], config: saved.Config, skipped: saved.skipped})
		}
	}
	for id, s := range namespaces {
		if s.hidden == nil {
			m.state.Reject(NamespaceKey(id), fmt.Errorf("namespace %q has no log", s.name))
		}
	}
}

// NoTopic is the error for a topic that has not been created.
func NoTopic(name string) error {
	return api.ErrNotFound.Withf("topic %.256q has not been created: create it first, or check the name and the namespace", name)
}
