package api

// Quotas bound what a namespace may take of a broker, or each user of a role. A zero field
// means no bound. They never discard a message, and never hold back a pull or a settle.
type Quotas struct {
	// StoredBytes bounds the created topics' logs, the queues' unfinished messages and the retained
	// messages together, and a message counts for each of them that holds it. For a user, the logs and
	// queues count that it can publish to, and the messages that it has retained. A publish that would
	// store more is an [ErrQuotaExceeded].
	StoredBytes int64
	// Queues bounds their number, with MQTT's stored sessions and shared subscriptions. For a
	// user, those count that it has created.
	Queues int
	// Connections bounds those that are open at once, through all doors.
	Connections int
	// PublishRate is a number of messages and a unit of time, as in "100/s", "600/m" or "50/h".
	// A second's worth may come at once. A publisher that is faster is slowed.
	PublishRate string
}

// QuotaStatus is a namespace's quotas, and how much of them is used.
type QuotaStatus struct {
	Quotas Quotas
	Used   QuotaUsage
}

// QuotaUsage is what counts towards a namespace's [Quotas].
type QuotaUsage struct {
	StoredBytes         int64
	Queues, Connections int
	// Throttled counts the publishes that a rate has slowed, and Refused the publishes and
	// connections that a quota has refused, since the broker started or was elected.
	Throttled, Refused int64
}
