package inspect

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"time"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/base/budget"
	"github.com/fanlog/fanlog/internal/broker/quota"
	"github.com/fanlog/fanlog/internal/machine"
	"github.com/fanlog/fanlog/internal/shard"
)

// Metrics is a reading of all shards of a process, of bounded size.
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
	Integrity   shard.Integrity
	// Publishes times stored publishes from proposal to answer, and Syncs the
	// journal's syncs that calls wait for.
	Publishes, Syncs shard.Latencies

	// Namespaces sums up every queue. Queues has those with the longest
	// backlogs, and Topics and Groups the first by namespace and name. A wide namespace goes by its slices' names.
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
	// Unreachable counts the partitions whose slices do not answer.
	Unreachable int
}

// Metrics reads the process, with up to limit each of queues, topics and groups. The figures
// are this node's own, whether or not it leads.
func (p *Process) Metrics(ctx context.Context, limit int) (m Metrics, err error) {
	ctx = shard.Glimpsing(ctx)
	var spaces []space
	for _, part := range p.Parts {
		own, names, err := part.readCounters(ctx)
		if p.excuse(err) != nil {
			return m, err
		}
		if err != nil {
			continue
		}
		p.Tally.note(part.shard.Done(), own)
		holds := part.shard.Holds()
		m.Holds = shard.Holds{Machine: max(m.Holds.Machine, holds.Machine), Catalog: max(m.Holds.Catalog, holds.Catalog), Steps: max(m.Holds.Steps, holds.Steps)}
		m.Integrity.Left = append(m.Integrity.Left, own.Integrity.Left...)
		for _, name := range part.Serves(names) {
			spaces = append(spaces, space{part.Inspector, name, part.Slice.Name(name)})
		}
	}
	m.Buffers, m.MemoryBytes = p.Parts[0].hub.Pool.Usage(), p.Parts[0].limits.MemoryBytes
	m.ServerStatus, _, err = p.serverStatus()
	if err != nil {
		return m, err
	}
	m.Published, m.SubscriberDrops = 0, 0 // the tally has them, with those of closed shards
	p.Tally.addTo(&m)

	// A name is in two shards for a moment, if it is deleted and created again.
	slices.SortFunc(spaces, func(a, b space) int { return cmp.Compare(a.label, b.label) })
	spaces = slices.CompactFunc(spaces, func(a, b space) bool { return a.label == b.label })
	for _, s := range spaces {
		if err := p.excuse(m.readLogs(s.in.shard.Provisional(ctx), s, limit)); err != nil {
			return m, err
		}
	}
	err = p.readQueues(ctx, &m, spaces, limit)
	return m, err
}

// space is a namespace, and who reads its shard.
type space struct {
	in   *Inspector
	name string
	// label is the name, or that of its slice.
	label string
}

// readCounters returns the part's own, and the namespaces of its machine.
func (p Part) readCounters(ctx context.Context) (m *Metrics, names []string, err error) {
	m = &Metrics{Quotas: p.Quotas, PublishedByDoor: map[string]int64{}}
	err = p.shard.Read(p.shard.Provisional(ctx), func(v shard.View) error {
		names, m.Deleted = v.Namespaces(), v.Deleted()
		p.forgetDeleted(v.Catalog)
		return nil
	})
	if err != nil {
		return nil, nil, err
	}
	for door, count := range p.Traffic.byDoor.Range {
		m.PublishedByDoor[door.(string)] = count.(*atomic.Int64).Load()
	}
	m.Published, m.SubscriberDrops, m.Integrity = p.Traffic.Published.Load(), p.hub.Dropped(), p.shard.Integrity()
	m.Requests, m.Unanswered = p.Traffic.Requests.Load(), p.Traffic.Unanswered.Load()
	m.Refused, m.Publishes, m.Syncs = p.Traffic.Refused.Load(), p.Traffic.Publishes.Read(), p.shard.Syncs()
	return m, names, nil
}

func (m *Metrics) readLogs(ctx context.Context, s space, limit int) error {
	in, namespace := s.in, s.name
	topics, topicsErr := in.topics(ctx, namespace, limit-len(m.Topics), func(t TopicMetrics) {
		t.Namespace = s.label
		m.Topics = append(m.Topics, t)
	})
	groups, groupsErr := in.groups(ctx, namespace, limit-len(m.Groups), func(info api.GroupInfo) {
		group := GroupMetrics{Namespace: namespace, Name: info.Name, Members: len(info.Members), Missed: info.Missed, Unreachable: countUnreachable(&info)}
		for _, p := range info.Partitions {
			group.Lag += p.Lag
		}
		m.Groups = append(m.Groups, group)
	})
	m.Omitted.Topics, m.Omitted.Groups = m.Omitted.Topics+topics, m.Omitted.Groups+groups
	return errors.Join(topicsErr, groupsErr)
}

func (p *Process) readQueues(ctx context.Context, m *Metrics, spaces []space, limit int) error {
	type placed struct {
		space space
		reading
	}
	longest := ranking[*placed]{limit: limit}
	for _, s := range spaces {
		sum, err := s.in.sumQueues(s.in.shard.Provisional(ctx), s.name, func(r *reading) {
			if longest.admits(r.unfinished()) {
				longest.offer(r.unfinished(), &placed{s, *r})
			}
		})
		sum.Name = s.label
		m.Omitted.Queues += sum.Queues
		if err == nil {
			m.Namespaces = append(m.Namespaces, sum)
		} else if p.excuse(err) != nil {
			return err
		}
	}
	m.Omitted.Queues -= len(longest.items)
	for _, q := range longest.items {
		age, err := q.space.in.oldestPendingAge(q.space.in.shard.Provisional(ctx), &q.reading)
		if p.excuse(err) != nil {
			return err
		}
		m.Queues = append(m.Queues, QueueMetrics{q.space.label, q.name, q.paused, q.consumers, q.bytes, q.counts, age, q.fill, q.absence.abandoned, q.overrun.Messages, q.push})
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
