package metrics

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/broker/inspect"
	"github.com/fanlog/fanlog/internal/shard"
)

// scrape turns one reading of the broker into series.
type scrape struct{ out chan<- prometheus.Metric }

// send cannot fail for a label's value, since the broker's names are UTF-8.
func (s scrape) send(f family, value float64, labels ...string) {
	s.out <- prometheus.MustNewConstMetric(f.desc, f.kind, value, labels...)
}

func oneIf(condition bool) float64 {
	if condition {
		return 1
	}
	return 0
}

func (s scrape) server(m *inspect.Metrics) {
	s.send(published, float64(m.Published))
	s.send(refused, float64(m.Refused))
	s.send(subscriberDrops, float64(m.SubscriberDrops))
	s.send(storedBytes, float64(m.LogBytes), "logs")
	s.send(storedBytes, float64(m.JournalBytes), "journal")
	s.send(connections, float64(m.Connections))
	s.send(omitted, float64(m.Omitted.Queues), "queue")
	s.send(omitted, float64(m.Omitted.Topics), "topic")
	s.send(omitted, float64(m.Omitted.Groups), "group")
	s.send(deletedQueues, float64(m.Deleted.Sessions), "session")
	s.send(deletedQueues, float64(m.Deleted.Shares), "share")
	s.send(deletedQueues, float64(m.Deleted.Queues), "queue")
	s.send(deletedMessages, float64(m.Deleted.Unfinished), "with_queue")
	s.send(deletedMessages, float64(m.Deleted.PastRetention), "retention")
	s.send(deletedMessages, float64(m.Deleted.Retained), "retained_expiry")
	s.latencies(publishSeconds, m.Publishes)
	s.latencies(syncSeconds, m.Syncs)
	if !m.Memory {
		s.send(freeBytes, float64(m.FreeBytes))
		s.send(minFreeBytes, float64(m.MinFreeBytes))
	}
}

func (s scrape) latencies(desc *prometheus.Desc, l shard.Latencies) {
	buckets := make(map[float64]uint64, len(l.Within))
	for bound, count := range l.Within {
		buckets[float64(bound)/1e9] = count // Duration.Seconds would write 1.6384 with a tail of digits
	}
	s.out <- prometheus.MustNewConstHistogram(desc, l.Count, l.Sum.Seconds(), buckets)
}

func (s scrape) namespace(n *inspect.NamespaceMetrics) {
	s.send(namespaceQueues, float64(n.Queues), n.Name)
	s.counts(namespaceCounts, &n.Counts, n.Name)
}

func (s scrape) queue(q *inspect.QueueMetrics) {
	labels := []string{q.Namespace, q.Name}
	s.counts(queueCounts, &q.Counts, labels...)
	s.send(queueBlocked, float64(q.Counts.Blocked), labels...)
	s.send(queueBytes, float64(q.PinnedBytes), labels...)
	s.send(queueFill, q.Fill, labels...)
	s.send(queueAge, q.OldestPendingAge.Seconds(), labels...)
	s.send(queueConsumers, float64(q.Consumers), labels...)
	s.send(queueAbandoned, oneIf(q.Abandoned), labels...)
	s.send(queuePaused, oneIf(q.Paused), labels...)
}

func (s scrape) counts(f counts, c *api.Counts, labels ...string) {
	part := func(f family, label string, value int64) {
		s.send(f, float64(value), append([]string{label}, labels...)...)
	}
	part(f.messages, "scheduled", c.Scheduled)
	part(f.messages, "pending", c.Pending)
	part(f.messages, "active", c.Active)
	part(f.messages, "delayed", c.Delayed)
	part(f.messages, "failed", c.Failed)
	part(f.discarded, "expired", c.Expired)
	part(f.discarded, "dropped", c.Dropped)
	part(f.discarded, "purged", c.Purged)
	s.send(f.received, float64(c.TotalReceived), labels...)
	s.send(f.completed, float64(c.TotalCompleted), labels...)
}
