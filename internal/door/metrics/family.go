package metrics

import "github.com/prometheus/client_golang/prometheus"

// family is the series that share a name.
type family struct {
	desc *prometheus.Desc
	kind prometheus.ValueType
}

func describe(name, help string, labels ...string) *prometheus.Desc {
	return prometheus.NewDesc("fanlog_"+name, help, labels, nil)
}

func gauge(name, help string, labels ...string) family {
	return family{describe(name, help, labels...), prometheus.GaugeValue}
}

func counter(name, help string, labels ...string) family {
	return family{describe(name+"_total", help, labels...), prometheus.CounterValue}
}

// The label is "ns" because Kubernetes' service discovery takes "namespace".
var (
	published       = counter("published_messages", "Messages accepted, stored or not.")
	refused         = counter("refused_messages", "Valid messages turned away, as by a full queue or disk.")
	subscriberDrops = counter("subscriber_dropped_messages", "Messages that live subscriptions had no room for.")
	publishSeconds  = describe("publish_duration_seconds", "Time of a stored publish, from its proposal to its answer.")
	syncSeconds     = describe("fsync_duration_seconds", "Time of a sync of the journal.")
	storedBytes     = gauge("stored_bytes", "Size of the logs, and of the journal.", "part")
	freeBytes       = gauge("disk_free_bytes", "Room left on the data folder's disk.")
	minFreeBytes    = gauge("disk_min_free_bytes", "Room below which publishes are refused.")
	connections     = gauge("connections", "Connected clients.")
	omitted         = gauge("omitted_objects", "Queues, topics and groups that have no series of their own.", "kind")

	deletedQueues   = counter("auto_deleted_queues", "Queues, MQTT sessions and shared subscriptions that the broker has deleted by itself.", "kind")
	deletedMessages = counter("auto_deleted_messages", "Messages that went with those, or past their retention.", "reason")

	namespaceQueues = gauge("namespace_queues", "Queues.", "ns")
	namespaceCounts = countsOf("namespace", "ns")

	queueCounts    = countsOf("queue", "ns", "queue")
	queueBlocked   = gauge("queue_blocked_messages", "Pending messages that wait behind their key.", "ns", "queue")
	queueBytes     = gauge("queue_pinned_bytes", "Size of the unfinished messages.", "ns", "queue")
	queueFill      = gauge("queue_fill_ratio", "Used share of the nearer limit, for a queue that rejects when full.", "ns", "queue")
	queueAge       = gauge("queue_oldest_pending_age_seconds", "Time since the oldest pending message was due.", "ns", "queue")
	queueConsumers = gauge("queue_consumers", "Consumers that wait, or were heard within a lease.", "ns", "queue")
	queuePaused    = gauge("queue_paused", "1 if the queue is paused.", "ns", "queue")
	queueAbandoned = gauge("queue_abandoned", "1 for an MQTT session or shared subscription that fills while its clients stay away.", "ns", "queue")

	topicAppended = counter("topic_appended_messages", "Messages ever stored in a created topic.", "ns", "topic")
	topicMessages = gauge("topic_messages", "Messages within retention.", "ns", "topic")
	topicBytes    = gauge("topic_stored_bytes", "Size of the log, with what queues pin past retention.", "ns", "topic")

	groupLag     = gauge("group_lag_messages", "Messages that can be read and are not committed.", "ns", "group")
	groupMissed  = counter("group_missed_messages", "Messages that retention removed before the group committed them.", "ns", "group")
	groupMembers = gauge("group_members", "Members of a consumer group.", "ns", "group")
)

// counts are the families that a queue and a namespace both have.
type counts struct{ messages, received, completed, discarded family }

func countsOf(scope string, labels ...string) counts {
	with := func(label string) []string { return append([]string{label}, labels...) }
	return counts{
		messages:  gauge(scope+"_messages", "Unfinished messages, by state.", with("state")...),
		received:  counter(scope+"_received_messages", "Messages that have arrived, once for each queue.", labels...),
		completed: counter(scope+"_completed_messages", "Messages that have been completed.", labels...),
		discarded: counter(scope+"_discarded_messages", "Messages that have left unprocessed.", with("reason")...),
	}
}
