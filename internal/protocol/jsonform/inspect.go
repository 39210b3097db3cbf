package jsonform

import (
	"time"

	"github.com/fanlog/fanlog/api"
)

// Status is the shape of [api.Status].
type Status struct {
	Namespace     string        `json:"namespace"`
	Time          time.Time     `json:"time"`
	Queues        int           `json:"queues"`
	Consumers     int           `json:"consumers"`
	Counts        Counts        `json:"counts" doc:"Summed over the queues."`
	PinnedBytes   int64         `json:"pinned_bytes"`
	Attention     []Concern     `json:"attention" doc:"The 20 most pressing concerns."`
	Concerns      int           `json:"concerns" doc:"How many there are in all."`
	LargestQueues []Usage       `json:"largest_queues"`
	LargestTopics []Usage       `json:"largest_topics"`
	Quotas        *QuotaStatus  `json:"quotas,omitempty" doc:"The namespace's, if it has any."`
	UserQuotas    *QuotaStatus  `json:"user_quotas,omitempty" doc:"The caller's, if its role has any."`
	Server        *ServerStatus `json:"server,omitempty" doc:"For admins and monitors only. It spans all namespaces."`
}

// Usage is the shape of [api.Usage].
type Usage struct {
	Name     string `json:"name"`
	Messages int64  `json:"messages"`
	Bytes    int64  `json:"bytes"`
}

// Concern is the shape of [api.Concern].
type Concern struct {
	Kind     api.ConcernKind `json:"kind" enum:"unreachable,damage,disk,full,abandoned,missed,refused,failed,down,stuck,overdue,paused,unconsumed,behind"`
	Queue    string          `json:"queue,omitempty"`
	Group    string          `json:"group,omitempty"`
	Schedule string          `json:"schedule,omitempty"`
	Messages int64           `json:"messages"`
	Detail   string          `json:"detail"`
}

// ServerStatus is the shape of [api.ServerStatus].
type ServerStatus struct {
	Started            time.Time `json:"started"`
	Memory             bool      `json:"memory"`
	LogBytes           int64     `json:"log_bytes"`
	JournalBytes       int64     `json:"journal_bytes"`
	FreeBytes          int64     `json:"free_bytes"`
	MinFreeBytes       int64     `json:"min_free_bytes"`
	StateBytes         int64     `json:"state_bytes" doc:"The size of state.db."`
	BufferedBytes      int64     `json:"buffered_bytes" doc:"The memory that clients make the broker hold."`
	BufferedLimitBytes int64     `json:"buffered_limit_bytes"`
	Published          int64     `json:"published" doc:"Since the start."`
	SubscriberDrops    int64     `json:"subscriber_drops" doc:"Since the start."`
	Connections        int       `json:"connections"`
}

// WhyQuery is the shape of [api.WhyQuery].
type WhyQuery struct {
	ID    api.ID `json:"id,omitzero"`
	Topic string `json:"topic,omitempty"`
	Key
	Headers Headers `json:"headers,omitempty"`
	From    string  `json:"from,omitempty"`
	Queue   string  `json:"queue,omitempty"`
}

// WhyParameters is a [WhyQuery] as an HTTP query has it.
type WhyParameters struct {
	ID    api.ID `json:"id"`
	Topic string `json:"topic" doc:"With a key, names the newest such message; alone, asks for a dry run."`
	Key
	Headers []string `json:"header" doc:"A header of the dry run's message, as key:value."`
	From    string   `json:"from"`
	Limit   int      `json:"limit" doc:"The most verdicts to give (10,000)."`
	Queue   string   `json:"queue" doc:"Asks for this queue's verdict alone."`
	Preview
}

// Explanation is the shape of [api.Explanation].
type Explanation struct {
	Message     *Record   `json:"message,omitempty" doc:"Absent in a dry run."`
	Log         string    `json:"log,omitempty" doc:"The created topic that stores such messages."`
	Subscribers int       `json:"subscribers"`
	Refused     bool      `json:"refused,omitempty" doc:"In a dry run: a full queue would refuse the publish, so nobody would get it."`
	Queues      []Verdict `json:"queues"`
}

// Verdict is the shape of [api.Verdict]. It keeps stored facts apart from
// what is inferred.
type Verdict struct {
	Queue     string       `json:"queue"`
	Summary   string       `json:"summary"`
	Held      *Standing    `json:"held,omitempty" doc:"What the queue has stored; absent if it does not hold the message."`
	Ahead     int64        `json:"ahead,omitempty" doc:"How many messages a pending one waits behind."`
	Behind    api.ID       `json:"behind,omitzero" doc:"The message that has the key of a blocked one."`
	Full      api.Overflow `json:"full,omitempty" enum:"reject,drop_oldest,drop_newest" doc:"In a dry run: what a matching queue that has no room would do."`
	Inference `json:"inferred" doc:"What today's filters say, which may not be what they said then."`
}

// Inference is what a queue's present filters make of a message.
type Inference struct {
	Matches bool   `json:"matches"`
	Reason  string `json:"reason"`
}
