package server

import (
	"cmp"

	"go.yaml.in/yaml/v3"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/protocol/jsonform"
)

// identity names a declared topic, queue or schedule.
type identity struct {
	Name      string `json:"name"`
	Namespace string `json:"namespace"`
}

type fileTopics []Topic

type topicEntry struct {
	identity
	topicSettings
}

func (l *fileTopics) readNode(node *yaml.Node) error {
	return eachDeclared(node, func(e *topicEntry) *identity { return &e.identity }, func(e topicEntry, line int) error {
		topic := Topic{Namespace: e.Namespace, Name: e.Name, line: line}
		err := e.Apply(&topic.Config)
		*l = append(*l, topic)
		return err
	})
}

type fileQueues []Queue

type queueEntry struct {
	identity
	jsonform.QueueConfig
	AMQP *jsonform.AMQPDeclaration `json:"amqp" doc:"How AMQP clients must declare it. It counts at creation only."`
}

func (l *fileQueues) readNode(node *yaml.Node) error {
	return eachDeclared(node, func(e *queueEntry) *identity { return &e.identity }, func(e queueEntry, line int) error {
		queue := Queue{Namespace: e.Namespace, Name: e.Name, AMQP: (*api.AMQPDeclaration)(e.AMQP), line: line}
		err := e.Apply(&queue.Config)
		*l = append(*l, queue)
		return err
	})
}

type fileSchedules []Schedule

type scheduleEntry struct {
	identity
	jsonform.ScheduleConfig
}

func (l *fileSchedules) readNode(node *yaml.Node) error {
	return eachDeclared(node, func(e *scheduleEntry) *identity { return &e.identity }, func(e scheduleEntry, line int) error {
		config, err := jsonform.API[api.ScheduleConfig](e.ScheduleConfig)
		*l = append(*l, Schedule{Namespace: e.Namespace, Name: e.Name, Config: config, line: line})
		return err
	})
}

// eachDeclared reads a list whose entries are each a name, or a name with settings.
func eachDeclared[Entry any](list *yaml.Node, identify func(*Entry) *identity, add func(e Entry, line int) error) error {
	if list.Kind != yaml.SequenceNode {
		return faultAt(list, `expected a list: start each entry with "- ", as in "- {name: orders}"`)
	}
	lines := map[identity]int{}
	for _, node := range list.Content {
		var entry Entry
		id := identify(&entry)
		var into any = &entry
		if resolve(node).Kind == yaml.ScalarNode {
			into = &id.Name
		}
		if err := decodeNode(node, into); err != nil {
			return err
		}
		if id.Name == "" {
			return faultAt(node, "this entry has no name: give it one")
		}
		full := identity{id.Name, cmp.Or(id.Namespace, api.DefaultNamespace)}
		if line, ok := lines[full]; ok {
			return faultAt(node, "%.200q is already declared on line %d: keep one", id.Name, line)
		}
		lines[full] = node.Line
		if err := add(entry, node.Line); err != nil {
			return atLine(node, err)
		}
	}
	return nil
}
