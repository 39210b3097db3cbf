package machine

import (
	"fmt"
	"slices"
	"strings"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/storage/codec"
	"github.com/fanlog/fanlog/internal/storage/format"
	"github.com/fanlog/fanlog/internal/storage/record"
)

// CreateTopicOp makes a topic.
type CreateTopicOp struct {
	Namespace NamespaceRef
	Name      string
	Config    api.TopicConfig
}

func (op *CreateTopicOp) code(c *codec.Coder) {
	op.Namespace.code(c)
	codec.String(c, &op.Name)
	codeTopicConfig(c, &op.Config)
}

func (op *CreateTopicOp) apply(m *Machine) error {
	s, err := m.ensureNamespace(op.Namespace)
	if err != nil {
		return err
	}
	if _, exists := s.topics.Get(op.Name); exists {
		return api.ErrExists.Withf("topic %q already exists: open or alter it, or choose another name", op.Name)
	}
	m.lastLog++
	m.openTopic(&topicState{id: m.lastLog, name: op.Name, namespace: s}, op.Config)
	return nil
}

// AlterTopicOp changes a topic's settings, if they are still as they were read.
type AlterTopicOp struct {
	Namespace, Name string
	From, To        api.TopicConfig
}

func (op *AlterTopicOp) code(c *codec.Coder) {
	codec.String(c, &op.Namespace)
	codec.String(c, &op.Name)
	codeTopicConfig(c, &op.From)
	codeTopicConfig(c, &op.To)
}

func (op *AlterTopicOp) apply(m *Machine) error {
	t, err := m.namespace(op.Namespace).topic(op.Name)
	if err != nil || t.config != op.From {
		return ErrStale
	}
	m.openTopic(t, op.To)
	if op.To.Partitions > op.From.Partitions {
		m.out.Reshaped = append(m.out.Reshaped, Topic{t})
	}
	return nil
}

// DeleteTopicOp deletes a topic, whose log goes later. Its result is the topic.
type DeleteTopicOp struct {
	Namespace, Name string
	Force, IfEmpty  bool
	// Spare has Force leave their messages to the queues that need them. It is for a slice
	// that has gained some since the first one looked.
	Spare bool
}

func (op *DeleteTopicOp) code(c *codec.Coder) {
	codec.String(c, &op.Namespace)
	codec.String(c, &op.Name)
	codec.Bool(c, &op.Force)
	codec.Bool(c, &op.IfEmpty)
	codec.Since(c, format.V2, func(c *codec.Coder) { codec.Bool(c, &op.Spare) })
}

func (op *DeleteTopicOp) apply(m *Machine) error {
	s := m.namespace(op.Namespace)
	t, err := s.topic(op.Name)
	if err != nil {
		return err
	}
	for p := 0; op.IfEmpty && p < t.config.Partitions; p++ {
		if partition := m.logs.Partition(t.source(p)); partition.Start() < partition.End() {
			return topicNotEmpty(op.Name)
		}
	}
	var holding []*queueState
	var needing []string
	for name, q := range s.queues.Scan {
		if q.Holds(t.id) && (!op.Spare || !q.Needs(t.id)) {
			holding = append(holding, q)
		}
		if q.needsLog(t.id) {
			needing = append(needing, name)
		}
	}
	if len(needing) > 0 && !op.Force {
		return TopicInUse(op.Name, needing)
	}
	for _, q := range holding {
		q.Forget(t.id)
		m.touch(q)
	}
	for _, g := range s.groups.Values() {
		m.stopReading(g, t)
	}
	m.count(s.queues.Len()/16 + s.groups.Len())
	m.deleteTopic(t)
	m.dropUnusedLogs()
	m.result.Topic = Topic{t}
	return nil
}

func (q *queueState) needsLog(id record.LogID) bool {
	return q.Needs(id) || slices.ContainsFunc(q.backfill, func(s Span) bool { return s.Source.Log == id })
}

// QueuesNeeding names those that keep a topic from being deleted.
func (v View) QueuesNeeding(t Topic) (names []string) {
	for name, q := range t.state.namespace.queues.Scan {
		if q.needsLog(t.ID()) {
			names = append(names, name)
		}
	}
	return names
}

// topicNotEmpty refuses a deletion with if_empty.
func topicNotEmpty(name string) error {
	return api.ErrNotEmpty.Withf("topic %q has messages: wait for its retention, or delete without if_empty", name)
}

// TopicInUse refuses the deletion of one that those queues need.
func TopicInUse(name string, queues []string) error {
	const named = 10
	list := fmt.Sprintf("%q", queues[:min(len(queues), named)])
	list = strings.ReplaceAll(list[1:len(list)-1], `" "`, `", "`)
	if len(queues) > named {
		list += fmt.Sprintf(" and %d more", len(queues)-named)
	}
	err := api.ErrTopicInUse.Withf("topic %q has messages that queues still need (%s): consume or purge those, or delete with force", name, list)
	err.Queues = queues[:min(len(queues), api.MaxPull)]
	return err
}
