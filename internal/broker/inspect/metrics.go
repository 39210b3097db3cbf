package inspect

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/base/budget"
	"github.com/fanlog/fanlog/internal/broker/quota"
	"github.com/fanlog/fanlog/internal/machine"
	"github.com/fanlog/fanlog/internal/shard"
)

// Metrics is a reading of the whole broker, of bounded size.
type Metrics struct {
	api.ServerStatus
	// Refused counts the messages that a full queue or disk, or any other fault
	// after their checks, has turned away.
	Refused int64
	// PublishedByDoor counts valid messages, refused or not.
	PublishedByDoor map[string]int64
	// Requests counts those that were published and have ended, and Unanswered those that ended without a reply.
	Requests, Unanswered int64
	Deleted              shard.Deleted
	Buffers              budget.Usage
	Quotas               quota.Counters
	// MemoryBytes is the limit of that name.
	MemoryBytes int64
	Holds       shard.Holds
	// Publishes times stored publishes from proposal to answer, and Syncs the
	// journal's syncs that calls wait for.
	Publishes, Syncs shard.Latencies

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
	// Schedules counts them all, and RefusedSchedules those whose messages are being refused.
	Schedules, RefusedSchedules int
	// Quotas is nil unless it has any.
	Quotas *api.QuotaStatus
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
	// Stuck counts the messages that have been active for many times their lease.
	Stuck int64
	// Push is nil unless this broker pushes the queue's messages.
	Push *api.PushStatus
}

// TopicMetrics is a reading of one created topic.
type TopicMetrics struct {
	Namespace string
	api.Usage
	Appended int64
	// Where it Compacts, Compacted counts the messages within retention that have been removed,
	// and Uncompacted those that compaction has not reached.
	Compacts               bool
	Compacted, Uncompacted int64
}

// GroupMetrics is a reading of one consumer group.
type GroupMetrics struct {
	Namespace, Name string
	Members         int
	Lag, Missed     int64
}

// Metrics reads the broker, with up to limit each of queues, topics and groups. The figures
// are this node's own, whether or not it leads.
func (in *Inspector) Metrics(ctx context.Context, limit int) (m Metrics, err error) {
	ctx = in.shard.Provisional(ctx)
	var names []string
	err = in.shard.Read(ctx, func(v shard.View) error {
		names, m.Deleted = v.Namespaces(), v.Deleted()
		in.forgetDeleted(v.Catalog)
		return nil
	})
	if err != nil {
		return m, err
	}
	m.Holds, m.PublishedByDoor = in.shard.Holds(), map[string]int64{}
	for door, count := range in.Traffic.byDoor.Range {
		m.PublishedByDoor[door.(string)] = count.(*atomic.Int64).Load()
	}
	m.Requests, m.Unanswered = in.Traffic.Requests.Load(), in.Traffic.Unanswered.Load()
	m.Refused, m.Publishes, m.Syncs = in.Traffic.Refused.Load(), in.Traffic.Publishes.Read(), in.shard.Syncs()
	m.Buffers, m.MemoryBytes = in.hub.Pool.Usage(), in.limits.MemoryBytes
	if _, err := in.serverStatus(&m.ServerStatus); err != nil {
		return m, err
	}
	for _, name := range names {
		if err := m.readLogs(ctx, in, name, limit); err != nil {
			return m, err
		}
	}
	err = m.readQueues(ctx, in, names, limit)
	return m, err
}

func (m *Metrics) readLogs(ctx context.Context, in *Inspector, namespace string, limit int) error {
	topics, topicsErr := in.topics(ctx, namespace, limit-len(m.Topics), func(t TopicMetrics) { m.Topics = append(m.Topics, t) })
	groups, groupsErr := in.groups(ctx, namespace, limit-len(m.Groups), func(info api.GroupInfo) {
		group := GroupMetrics{Namespace: namespace, Name: info.Name, Members: len(info.Members), Missed: info.Missed}
		for _, p := range info.Partitions {
			group.Lag += p.Lag
		}
		m.Groups = append(m.Groups, group)
	})
	m.Omitted.Topics, m.Omitted.Groups = m.Omitted.Topics+topics, m.Omitted.Groups+groups
	return errors.Join(topicsErr, groupsErr)
}

func (m *Metrics) readQueues(ctx context.Context, in *Inspector, namespaces []string, limit int) error {
	type placed struct {
		namespace string
		reading
	}
	longest := ranking[*placed]{limit: limit}
	for _, name := range namespaces {
		sum, err := in.sumQueues(ctx, name, func(r *reading) {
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
		age, err := in.oldestPendingAge(ctx, &q.reading)
		if err != nil {
			return err
		}
		m.Queues = append(m.Queues, QueueMetrics{q.namespace, q.name, q.paused, q.consumers, q.bytes, q.counts, age, q.fill, q.absence.abandoned, q.overrun.Messages, q.push})
	}
	return nil
}

// sumQueues shows visit each queue that it adds up.
func (in *Inspector) sumQueues(ctx context.Context, namespace string, visit func(*reading)) (NamespaceMetrics, error) {
	sum := NamespaceMetrics{Name: namespace}
	var id machine.NamespaceID
	err := in.view(ctx, namespace, func(v shard.View, n machine.Namespace) error {
		id, sum.Counts = n.ID(), v.DeletedTotals(n)
		sum.Schedules, sum.RefusedSchedules = v.CountSchedules(n)
		return nil
	})
	if err == nil {
		err = in.survey(ctx, namespace, func(r *reading) {
			sum.Queues++
			sum.Counts.Add(r.counts)
			visit(r)
		})
	}
	in.keepRising(id, &sum.Counts)
	return sum, err
}

// keepRising raises a sum's totals to those that were last reported. A sum is taken in
// batches, and so misses a queue that is deleted meanwhile.
func (in *Inspector) keepRising(id machine.NamespaceID, sum *api.Counts) {
	in.mu.Lock()
	defer in.mu.Unlock()
	last := in.reported[id]
	sum.TotalReceived, sum.TotalCompleted = max(sum.TotalReceived, last.TotalReceived), max(sum.TotalCompleted, last.TotalCompleted)
	sum.Expired, sum.Dropped, sum.Purged = max(sum.Expired, last.Expired), max(sum.Dropped, last.Dropped), max(sum.Purged, last.Purged)
	sum.DeadLettered, sum.Moved = max(sum.DeadLettered, last.DeadLettered), max(sum.Moved, last.Moved)
	in.reported[id] = *sum
}

func (in *Inspector) forgetDeleted(c machine.Catalog) {
	in.mu.Lock()
	defer in.mu.Unlock()
	kept := map[machine.NamespaceID]api.Counts{}
	for _, name := range c.Namespaces() {
		id := c.Namespace(name).ID()
		kept[id] = in.reported[id]
	}
	in.reported = kept
}
