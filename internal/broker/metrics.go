package broker

import (
	"context"
	"errors"
	"time"

	"github.com/fanlog/fanlog/api"
)

// Metrics is a reading of the whole broker, of bounded size.
type Metrics struct {
	api.ServerStatus
	// Refused counts the messages that a full queue or disk, or any other fault
	// after their checks, has turned away.
	Refused int64
	Deleted Deleted
	// Publishes times stored publishes from proposal to answer, and Syncs the
	// journal's syncs that calls wait for.
	Publishes, Syncs Latencies

	// Namespaces sums up every queue. Queues has those with the longest
	// backlogs, and Topics and Groups the first by namespace and name.
	Namespaces []NamespaceMetrics
	Queues     []QueueMetrics
	Topics     []TopicMetrics
	Groups     []GroupMetrics
	// Omitted counts what the limit has kept out of each list.
	Omitted struct{ Queues, Topics, Groups int }
}

// NamespaceMetrics sums up a namespace's queues. Its totals include the deleted ones.
type NamespaceMetrics struct {
	Name   string
	Queues int
	Counts api.Counts
}

// QueueMetrics is a reading of one queue.
type QueueMetrics struct {
	Namespace, Name  string
	Paused           bool
	Consumers        int
	PinnedBytes      int64
	Counts           api.Counts
	OldestPendingAge time.Duration
	// Fill is the used share of the nearer limit, if the queue rejects when full.
	Fill float64
	// Abandoned reports an MQTT session or share that fills while its clients stay away.
	Abandoned bool
}

// TopicMetrics is a reading of one created topic.
type TopicMetrics struct {
	Namespace string
	api.Usage
	Appended int64
}

// GroupMetrics is a reading of one consumer group.
type GroupMetrics struct {
	Namespace, Name string
	Members         int
	Lag, Missed     int64
}

// Metrics reads the broker, with up to limit each of queues, topics and groups.
// It checks no access. The figures are this node's own, whether or not it leads.
func (b *Broker) Metrics(ctx context.Context, limit int) (m Metrics, err error) {
	ctx = b.Provisional(ctx)
	names, err := b.namespace("").Namespaces(ctx)
	if err != nil {
		return m, err
	}
	m.Refused, m.Publishes, m.Syncs = b.meters.refused.Load(), b.meters.publishes.read(), b.meters.syncs.read()
	m.Deleted = b.deleted()
	if m.ServerStatus, err = b.serverStatus(); err != nil {
		return m, err
	}
	for _, name := range names {
		n := b.namespace(name)
		if err := errors.Join(m.readTopics(ctx, n, limit), m.readGroups(ctx, n, limit)); err != nil {
			return m, err
		}
	}
	err = m.readQueues(ctx, b, names, limit)
	return m, err
}

func (m *Metrics) readQueues(ctx context.Context, b *Broker, namespaces []string, limit int) error {
	type placed struct {
		namespace string
		reading
	}
	longest := ranking[*placed]{limit: limit}
	for _, name := range namespaces {
		sum, err := b.namespace(name).sumQueues(ctx, func(r *reading) {
			if longest.admits(r.unfinished()) {
				longest.offer(r.unfinished(), &placed{name, *r})
			}
		})
		if err != nil {
			return err
		}
		m.Namespaces, m.Omitted.Queues = append(m.Namespaces, sum), m.Omitted.Queues+sum.Queues
	}
	m.Omitted.Queues -= len(longest.items)
	for _, q := range longest.items {
		age, err := b.oldestPendingAge(ctx, &q.reading)
		if err != nil {
			return err
		}
		m.Queues = append(m.Queues, QueueMetrics{q.namespace, q.name, q.paused, q.consumers, q.bytes, q.counts, age, q.fill, q.absence.abandoned})
	}
	return nil
}

// sumQueues shows visit each queue that it adds up.
func (n namespace) sumQueues(ctx context.Context, visit func(*reading)) (NamespaceMetrics, error) {
	sum := NamespaceMetrics{Name: n.name}
	var summed *space
	err := n.view(ctx, func(s *space) error {
		summed, sum.Counts = s, s.deleted.counts()
		return nil
	})
	if err != nil || summed == &nowhere {
		return sum, err
	}
	err = n.survey(ctx, func(r *reading) {
		sum.Queues++
		addCounts(&sum.Counts, &r.counts)
		visit(r)
	})
	if err != nil {
		return sum, err
	}
	err = n.b.view(ctx, func() error {
		summed.keepRising(&sum.Counts)
		return nil
	})
	return sum, err
}

func (m *Metrics) readTopics(ctx context.Context, n namespace, limit int) error {
	names, err := n.Topics(ctx, api.Page{})
	room := min(len(names), limit-len(m.Topics))
	m.Omitted.Topics += len(names) - room
	for _, name := range names[:room] {
		usage, appended := n.topicUsage(ctx, name)
		m.Topics = append(m.Topics, TopicMetrics{n.name, usage, appended})
	}
	return err
}

func (m *Metrics) readGroups(ctx context.Context, n namespace, limit int) error {
	names, err := n.Groups(ctx, api.Page{})
	room := min(len(names), limit-len(m.Groups))
	m.Omitted.Groups += len(names) - room
	for _, name := range names[:room] {
		info, err := n.Group(name).Info(ctx)
		if errors.Is(err, api.ErrNotFound) {
			continue // deleted meanwhile
		} else if err != nil {
			return err
		}
		group := GroupMetrics{Namespace: n.name, Name: name, Members: len(info.Members), Missed: info.Missed}
		for _, p := range info.Partitions {
			group.Lag += p.Lag
		}
		m.Groups = append(m.Groups, group)
	}
	return err
}
