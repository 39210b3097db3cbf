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
	Server        *ServerStatus `json:"server,omitempty" doc:"For admins only. It spans all namespaces."`
}

// Usage is the shape of [api.Usage].
type Usage struct {
	Name     string `json:"name"`
	Messages int64  `json:"messages"`
	Bytes    int64  `json:"bytes"`
}

// Concern is the shape of [api.Concern].
type Concern struct {
	Kind     api.ConcernKind `json:"kind" enum:"damage,disk,full,abandoned,missed,failed,overdue,paused,unconsumed,behind"`
	Queue    string          `json:"queue,omitempty"`
	Group    string          `json:"group,omitempty"`
	Messages int64           `json:"messages"`
	Detail   string          `json:"detail"`
}

// ServerStatus is the shape of [api.ServerStatus].
type ServerStatus struct {
	Started         time.Time `json:"started"`
	Memory          bool      `json:"memory"`
	LogBytes        int64     `json:"log_bytes"`
	JournalBytes    int64     `json:"journal_bytes"`
	FreeBytes       int64     `json:"free_bytes"`
	MinFreeBytes    int64     `json:"min_free_bytes"`
	Published       int64     `json:"published" doc:"Since the start."`
	SubscriberDrops int64     `json:"subscriber_drops" doc:"Since the start."`
	Connections     int       `json:"connections"`
}
