package sim

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/fanlog/fanlog/api"
)

// topic is the model of a created one.
type topic struct {
	name       string
	id         int
	config     api.TopicConfig
	partitions []partition
}

type partition struct {
	// lagFrom is the first offset that the present compaction lag is sure to protect.
	lagFrom  int64
	messages []stored
	// start is shared with the world's past, since it is synced before it is seen.
	start     *int64
	compacted map[int64]bool         // likewise; the offsets that are known to be gone
	committed [len(groupNames)]int64 // the offset, plus one
}

// stored is a message in a log.
type stored struct {
	*message
	serial           int
	at               time.Time
	topic, partition int // topic is zero for the hidden log
	offset           int64
}

func (sp *space) topic(name string) *topic {
	return find(sp.topics, func(t *topic) bool { return t.name == name })
}

func (sp *space) storing(m *api.Message) *topic {
	if m.Queue != "" {
		return nil
	}
	return sp.topic(m.Topic[:1])
}

func (t *topic) detach() {
	t.partitions = slices.Clone(t.partitions)
	for i := range t.partitions {
		t.partitions[i].messages = slices.Clip(t.partitions[i].messages)
	}
}

func (t *topic) configure(config api.TopicConfig) {
	if t.config.Cleanup.Compacts() && config.MinCompactionLag > t.config.MinCompactionLag {
		for i := range t.partitions {
			t.partitions[i].lagFrom = int64(len(t.partitions[i].messages))
		}
	}
	for t.config = config; len(t.partitions) < config.Partitions; {
		t.partitions = append(t.partitions, partition{start: new(int64), compacted: map[int64]bool{}})
	}
}

func (t *topic) append(s *stored) {
	s.partition = int(keyHashes[string(s.key)]&0x7fffffff) % len(t.partitions)
	if s.Partition != nil {
		s.partition = *s.Partition
	}
	p := &t.partitions[s.partition]
	s.topic, s.offset = t.id, int64(len(p.messages))
	p.messages = append(p.messages, *s)
}

func (s *simulation) pickTopic() (space, name string) {
	return pick(s, s.spaces...), pick(s, "a", "a", "b")
}

func (s *simulation) newTopicConfig(partitions int) api.TopicConfig {
	return s.withCleanup(api.TopicConfig{
		Partitions:      partitions,
		Retention:       pick(s, api.None, 2*time.Second, 30*time.Second),
		RetentionBytes:  pick[int64](s, api.None, api.None, 1500),
		KeyLevel:        pick(s, 0, 0, 2),
		Compression:     pick(s, api.CompressionNone, api.CompressionNone, api.CompressionSnappy),
		DeleteRetention: time.Second,
	})
}

func (s *simulation) createTopic() {
	space, name := s.pickTopic()
	s.createTopicWith(space, name, s.newTopicConfig(pick(s, 1, 1, 2, 3)))
}

func (s *simulation) createTopicWith(space, name string, config api.TopicConfig) {
	s.logf("create the topic %s %+v", name, config)
	s.forgetResends()
	s.call(space, func(ctx context.Context, b api.Broker) reply {
		_, err := b.CreateTopic(ctx, name, config)
		return refusal(err)
	}, func(w *world) reply {
		if w.space(space).topic(name) != nil {
			return refusal(api.ErrExists)
		}
		w.promise()
		w.serial++
		sp, t := w.ensureSpace(space), &topic{name: name, id: w.serial}
		t.configure(config)
		sp.topics = append(sp.topics, t)
		return reply{}
	})
}

func (s *simulation) alterTopic() {
	space, name := s.pickTopic()
	to := s.newTopicConfig(pick(s, 1, 2, 3, 4))
	s.logf("alter the topic %s to %+v", name, to)
	s.forgetResends()
	s.call(space, func(ctx context.Context, b api.Broker) reply {
		t, err := b.Topic(ctx, name)
		if err != nil {
			return refusal(err)
		}
		return refusal(t.Alter(ctx, func(c *api.TopicConfig) error { *c = to; return nil }))
	}, func(w *world) reply {
		t := w.space(space).topic(name)
		if t == nil {
			return refusal(api.ErrNotFound)
		} else if to.Partitions < t.config.Partitions {
			return refusal(api.ErrInvalid)
		}
		w.promise()
		t.configure(to)
		return reply{}
	})
}

func (s *simulation) deleteTopic() {
	space, name := s.pickTopic()
	s.deleteTopicWith(space, name, !s.oneIn(3))
}

func (s *simulation) deleteTopicWith(space, name string, force bool) {
	s.logf("delete the topic %s, force %v", name, force)
	s.forgetResends()
	s.call(space, func(ctx context.Context, b api.Broker) reply {
		err := b.DeleteTopic(ctx, name, api.DeleteTopicOptions{Force: force})
		if inUse, ok := errors.AsType[*api.Error](err); ok && inUse.Queues != nil {
			return reply{err: err, numbers: []int64{int64(len(inUse.Queues))}}
		}
		return refusal(err)
	}, func(w *world) reply {
		sp := w.space(space)
		t := sp.topic(name)
		if t == nil {
			return refusal(api.ErrNotFound)
		}
		if needing := sp.needing(t); needing > 0 && !force {
			return reply{err: api.ErrTopicInUse, numbers: []int64{needing}}
		}
		w.promise()
		for _, q := range sp.queues {
			if slices.ContainsFunc(q.entries, func(e *entry) bool { return e.topic == t.id }) {
				q.chores = append(q.chores, chore{t.id})
			}
		}
		sp.topics = without(sp.topics, t)
		return reply{}
	})
}

// needing counts the queues that still need a topic's messages.
func (sp *space) needing(t *topic) (count int64) {
	for _, q := range sp.queues {
		count += bit(slices.ContainsFunc(q.list(unfinished...), func(e *entry) bool { return e.topic == t.id }) ||
			slices.ContainsFunc(q.history, func(s stored) bool { return s.topic == t.id }))
	}
	return count
}
