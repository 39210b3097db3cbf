package metrics

import (
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/broker/inspect"
	"github.com/fanlog/fanlog/internal/rules/setting"
	"github.com/fanlog/fanlog/internal/rules/slice"
	"github.com/fanlog/fanlog/internal/shard"
)

// scrape turns one reading of the broker into series, which all have its labels.
type scrape struct {
	out    chan<- prometheus.Metric
	labels prometheus.Labels
}

func (s scrape) with(label, value string) scrape {
	labels := prometheus.Labels{label: value}
	maps.Copy(labels, s.labels)
	return scrape{s.out, labels}
}

// in has the label "ns" because Kubernetes' service discovery takes "namespace".
func (s scrape) in(name string) scrape {
	namespace, part := slice.Parse(name)
	if part.IsWide() {
		s = s.with("slice", strconv.Itoa(part.Index))
	}
	return s.with("ns", namespace)
}

// describe cannot fail for a label's value, since the broker's names are UTF-8.
func (s scrape) describe(name, help string) *prometheus.Desc {
	return prometheus.NewDesc("fanlog_"+name, help, nil, s.labels)
}

func gauge[N int | int64 | uint64 | float64](s scrape, name, help string, value N) {
	s.out <- prometheus.MustNewConstMetric(s.describe(name, help), prometheus.GaugeValue, float64(value))
}

func counter(s scrape, name, help string, value int64) {
	s.out <- prometheus.MustNewConstMetric(s.describe(name+"_total", help), prometheus.CounterValue, float64(value))
}

// split sends a gauge or a counter once for each value of one more label.
func split[N int | int64](s scrape, send func(scrape, string, string, N), name, help, label string, values map[string]N) {
	for part, value := range values {
		send(s.with(label, part), name, help, value)
	}
}

func histogram(s scrape, name, help string, l shard.Latencies) {
	buckets := make(map[float64]uint64, len(l.Within))
	for bound, count := range l.Within {
		buckets[float64(bound)/1e9] = count // Duration.Seconds would write 1.6384 with a tail of digits
	}
	s.out <- prometheus.MustNewConstHistogram(s.describe(name, help), l.Count, l.Sum.Seconds(), buckets)
}

func oneIf(condition bool) int {
	if condition {
		return 1
	}
	return 0
}

func (s scrape) server(m *inspect.Metrics) {
	counter(s, "published_messages", "Messages accepted, stored or not.", m.Published)
	counter(s, "refused_messages", "Valid messages turned away, as by a full queue or disk.", m.Refused)
	counter(s, "quota_throttled_publishes", "Publishes that the rate of a namespace or a user has slowed.", m.Quotas.Throttled)
	counter(s, "quota_refusals", "Publishes and connections that the quota of a namespace or a user has refused.", m.Quotas.Refused)
	split(s, counter, "door_published_messages", "Valid messages published over a protocol, including refused ones.", "door", m.PublishedByDoor)
	counter(s, "requests", "Requests that have waited for a reply.", m.Requests)
	counter(s, "unanswered_requests", "Requests that got no reply.", m.Unanswered)
	counter(s, "subscriber_dropped_messages", "Messages that live subscriptions had no room for.", m.SubscriberDrops)
	histogram(s, "publish_duration_seconds", "Time of a stored publish, from its proposal to its answer.", m.Publishes)
	histogram(s, "fsync_duration_seconds", "Time of a sync of the journal.", m.Syncs)
	const longestHold = "Longest hold of a lock that all clients share, in this minute and the one before."
	gauge(s.with("lock", "machine"), "lock_longest_hold_seconds", longestHold, m.Holds.Machine.Seconds())
	gauge(s.with("lock", "catalog"), "lock_longest_hold_seconds", longestHold, m.Holds.Catalog.Seconds())
	gauge(s, "lock_most_steps", "Most work done in one hold of the machine's lock, in this minute and the one before.", m.Holds.Steps)
	gauge(s, "memory_limit_bytes", "Memory that the broker counts on.", m.MemoryBytes)
	gauge(s, "buffered_bytes", "Memory that clients make the broker hold.", m.Buffers.Used)
	gauge(s, "buffered_peak_bytes", "Most memory that clients have made the broker hold.", m.Buffers.Peak)
	gauge(s, "buffered_limit_bytes", "The limit buffered_bytes.", m.Buffers.Limit)
	gauge(s, "buffer_waiting_calls", "Calls that wait for memory.", m.Buffers.Waiting)
	counter(s, "buffer_refusals", "Calls that got no memory.", m.Buffers.Refused)
	counter(s, "buffer_evictions", "Stalled clients and subscriptions that lost their memory to others.", m.Buffers.Evicted)
	gauge(s, "connections", "Connected clients.", m.Connections)
	split(s, gauge, "stored_bytes", "Size of the logs, the journal and the state.",
		"part", map[string]int64{"logs": m.LogBytes, "journal": m.JournalBytes, "state": m.StateBytes})
	split(s, gauge, "omitted_objects", "Queues, topics and groups that have no series of their own.",
		"kind", map[string]int{"queue": m.Omitted.Queues, "topic": m.Omitted.Topics, "group": m.Omitted.Groups})
	split(s, counter, "auto_deleted_queues", "Queues, MQTT sessions and shared subscriptions that the broker has deleted by itself.",
		"kind", map[string]int64{"session": m.Deleted.Sessions, "share": m.Deleted.Shares, "queue": m.Deleted.Queues})
	split(s, counter, "auto_deleted_messages", "Messages deleted with such a queue, or by retention.",
		"reason", map[string]int64{"with_queue": m.Deleted.Unfinished, "retention": m.Deleted.PastRetention, "retained_expiry": m.Deleted.Retained})
	if !m.Memory {
		gauge(s, "disk_free_bytes", "Room left on the data folder's disk.", m.FreeBytes)
		gauge(s, "disk_min_free_bytes", "Room below which publishes are refused.", m.MinFreeBytes)
	}
}

func (s scrape) integrity(i shard.Integrity, clustered bool) {
	waiting := 0
	for _, left := range i.Left {
		if left.Obstacle != nil {
			waiting++
		}
	}
	counter(s, "damage_found", "Stretches of a segment that were found damaged: a block, or neighbouring ones.", i.Found)
	counter(s, "damage_mended", "Damaged stretches that are whole again.", i.Mended)
	counter(s, "scrubs", "Whole passes of the scrub over the logs.", i.Scrubs)
	split(s, gauge, "damage_left", "Stretches that are still damaged, by whether a replica may have a copy.",
		"state", map[string]int{"waiting": waiting, "lost": len(i.Left) - waiting})
	if c := i.Comparisons; clustered {
		split(s, counter, "cluster_digest_comparisons", "Comparisons of this node's digest with the others'.",
			"result", map[string]int64{"equal": c[shard.DigestEqual], "different": c[shard.DigestDifferent], "disputed": c[shard.DigestDisputed]})
	}
}

func (s scrape) cluster(status api.ClusterStatus) {
	unreachable, warned := 0, 0
	for _, m := range status.Members {
		if m.Warning != "" {
			warned++
		}
		if m.Problem != "" {
			unreachable++
		} else if m.ID == status.Node {
			gauge(s, "cluster_applied_index", "The number of the last change that this node has applied.", m.Applied)
			gauge(s, "cluster_lag_changes", "Changes that this node is behind the one that is furthest ahead.", m.Lag)
		}
	}
	gauge(s, "cluster_members_in_trouble", "Members that this node reaches, and that have a warning in the cluster's status.", warned)
	gauge(s, "cluster_format", "The active storage format.", status.Format)
	gauge(s, "cluster_is_leader", "1 if this node leads its cluster.", oneIf(status.Leader == status.Node))
	gauge(s, "cluster_has_leader", "1 if this node knows of a leader.", oneIf(status.Leader != ""))
	split(s, gauge, "cluster_members", "Members, by whether this node reaches them.",
		"state", map[string]int{"reachable": len(status.Members) - unreachable, "unreachable": unreachable})
}

// shards sends the series of those that this node keeps, and counts over all.
func (s scrape) shards(status api.ClusterStatus) {
	if len(status.Shards) == 0 {
		return
	}
	alone, leaderless, moves := status.Node == "", 0, 0
	for _, one := range status.Shards {
		led := one.Leader != "" || (alone && one.Problem == "")
		leaderless, moves = leaderless+oneIf(!led), moves+len(one.Moves)
		if alone || one.Leader == status.Node || slices.Contains(one.Replicas, status.Node) {
			s := s.in(one.Namespace).with("shard", strconv.Itoa(one.ID))
			gauge(s, "shard_is_leader", "1 if this node serves the shard.", oneIf(led && one.Leader == status.Node))
			gauge(s, "shard_stored_bytes", "Size of one copy of the shard's messages and state.", one.Bytes)
		}
	}
	gauge(s, "shards_without_leader", "Shards that no node serves, as far as this one knows.", leaderless)
	gauge(s, "shard_moves", "Replicas that are being added, moved or removed.", moves)
}

// objects sends the series of namespaces, queues, topics and groups.
func (s scrape) objects(m *inspect.Metrics) {
	for _, n := range m.Namespaces {
		gauge(s.in(n.Name), "namespace_queues", "Queues.", n.Queues)
		gauge(s.in(n.Name), "namespace_schedules", "Schedules.", n.Schedules)
		gauge(s.in(n.Name), "namespace_refused_schedules", "Schedules whose messages are being refused.", n.RefusedSchedules)
		s.in(n.Name).counts("namespace", n.Counts)
		if n.Quotas != nil {
			s.in(n.Name).quotas(n.Quotas)
		}
	}
	for _, q := range m.Queues {
		s := s.in(q.Namespace).with("queue", q.Name)
		s.counts("queue", q.Counts)
		gauge(s, "queue_blocked_messages", "Pending messages that wait behind their key.", q.Counts.Blocked)
		gauge(s, "queue_pinned_bytes", "Size of the unfinished messages.", q.PinnedBytes)
		gauge(s, "queue_fill_ratio", "Used share of the nearer limit, for a queue that rejects when full.", q.Fill)
		gauge(s, "queue_oldest_pending_age_seconds", "Time since the oldest pending message was due.", q.OldestPendingAge.Seconds())
		gauge(s, "queue_consumers", "Consumers that wait, or were heard within a lease.", q.Consumers)
		gauge(s, "queue_paused", "1 if the queue is paused.", oneIf(q.Paused))
		gauge(s, "queue_abandoned", "1 for an MQTT session or shared subscription that fills while its clients stay away.", oneIf(q.Abandoned))
		gauge(s, "queue_stuck_messages", "Messages that have been active for ten times their lease.", q.Stuck)
		if p := q.Push; p != nil {
			gauge(s, "queue_push_down", "1 while the queue's webhook is down.", oneIf(p.State == api.EndpointDown))
			split(s, counter, "queue_push_requests", "Requests of the queue's push.", "result", map[string]int64{"delivered": p.Delivered, "failed": p.Failed})
		}
	}
	for _, t := range m.Topics {
		s := s.in(t.Namespace).with("topic", t.Name)
		counter(s, "topic_appended_messages", "Messages ever stored in a created topic.", t.Appended)
		gauge(s, "topic_messages", "Messages within retention.", t.Messages)
		gauge(s, "topic_stored_bytes", "Size of the log, with what queues pin past retention.", t.Bytes)
		if t.Compacts {
			gauge(s, "topic_compacted_messages", "Messages within retention that compaction has removed.", t.Compacted)
			gauge(s, "topic_uncompacted_messages", "Newest messages, which compaction has not reached.", t.Uncompacted)
		}
	}
	for _, g := range m.Groups {
		s := s.in(g.Namespace).with("group", g.Name)
		gauge(s, "group_lag_messages", "Messages that can be read and are not committed.", g.Lag)
		counter(s, "group_missed_messages", "Messages that retention removed before the group committed them.", g.Missed)
		gauge(s, "group_members", "Members of a consumer group.", g.Members)
		if g.Unreachable > 0 {
			gauge(s, "group_unreachable_partitions", "Partitions whose shards do not answer, and whose lag is as it was last heard of.", g.Unreachable)
		}
	}
}

// quotas sends the series of a namespace that has any.
func (s scrape) quotas(q *api.QuotaStatus) {
	bounds := map[string]float64{"stored_bytes": float64(q.Quotas.StoredBytes), "queues": float64(q.Quotas.Queues), "connections": float64(q.Quotas.Connections)}
	if pace, _ := setting.PublishPace(q.Quotas.PublishRate); pace.Interval > 0 {
		bounds["publish_rate"] = float64(time.Second) / float64(pace.Interval)
	}
	for name, bound := range bounds {
		if bound > 0 {
			gauge(s.with("quota", name), "namespace_quota_limit", "A quota. That of publish_rate is in messages a second.", bound)
		}
	}
	split(s, gauge, "namespace_quota_used", "What counts towards a quota.",
		"quota", map[string]int64{"stored_bytes": q.Used.StoredBytes, "queues": int64(q.Used.Queues), "connections": int64(q.Used.Connections)})
	counter(s, "namespace_quota_throttled_publishes", "Publishes that the namespace's rate has slowed.", q.Used.Throttled)
	counter(s, "namespace_quota_refusals", "Publishes and connections that the namespace's quotas have refused.", q.Used.Refused)
}

// counts sends the series that a queue and a namespace both have.
func (s scrape) counts(scope string, c api.Counts) {
	counter(s, scope+"_received_messages", "Messages that have arrived, once for each queue.", c.TotalReceived)
	counter(s, scope+"_completed_messages", "Messages that have been completed.", c.TotalCompleted)
	split(s, gauge, scope+"_messages", "Unfinished messages, by state.",
		"state", map[string]int64{"scheduled": c.Scheduled, "pending": c.Pending, "active": c.Active, "delayed": c.Delayed, "failed": c.Failed})
	split(s, counter, scope+"_discarded_messages", "Messages that have left unprocessed.",
		"reason", map[string]int64{"expired": c.Expired, "dropped": c.Dropped, "purged": c.Purged})
	split(s, counter, scope+"_forwarded_messages", "Messages that have been sent on.",
		"by", map[string]int64{"dead_letter": c.DeadLettered, "move": c.Moved})
}
