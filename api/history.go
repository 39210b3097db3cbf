package api

import "time"

// HistoryQuery asks for the history of a Queue or a Group. With neither, and without Sum, it asks for that of
// the namespace's whole shard, which is for admins and monitors.
type HistoryQuery struct {
	Queue, Group string
	// Sum adds up the histories of the namespace's queues and groups that the caller may use. It has no Published.
	Sum bool
	// Span is how far to look back (15m), up to a day. The longer it is, the longer the step.
	Span time.Duration
}

// History is what a broker remembers of its traffic, in memory, since it began to serve.
type History struct {
	// Step is 10s for up to 15 minutes, 1m for up to 2 hours, and else 10m.
	Step time.Duration
	// Points has the oldest first. A queue or a group has none until it is among the busiest.
	Points []HistoryPoint
}

// HistoryPoint sums up the step that begins at its Time.
type HistoryPoint struct {
	Time time.Time
	// These are messages a second: Published to the broker, and Received and Completed by queues.
	Published, Received, Completed float64
	// Backlog is the most unfinished messages that were seen, and Lag the most that groups were behind.
	Backlog, Lag int64
}
