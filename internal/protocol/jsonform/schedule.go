package jsonform

import (
	"time"

	"github.com/fanlog/fanlog/api"
)

// ScheduleConfig is the shape of [api.ScheduleConfig].
type ScheduleConfig struct {
	Cron     string     `json:"cron" missing:"give five fields, such as \"30 2 * * *\", or \"@daily\", or \"@every 10s\"" doc:"Five fields, or such as @daily or @every 10s."`
	Timezone string     `json:"timezone,omitempty" doc:"An IANA name, such as Europe/Berlin (UTC)."`
	Message  Message    `json:"message" doc:"What to publish at each time."`
	Missed   api.Missed `json:"missed,omitempty" enum:"once,all,skip" doc:"What to publish for the times that passed during downtime (once)."`
}

// ScheduleInfo is the shape of [api.ScheduleInfo]. Its settings lie beside its name.
type ScheduleInfo struct {
	Name string `json:"name"`
	ScheduleConfig
	User    string      `json:"user,omitempty" doc:"The login that has set it last."`
	Paused  bool        `json:"paused"`
	Next    []time.Time `json:"next" doc:"The five next times, and none during a pause."`
	Runs    int64       `json:"runs" doc:"The messages that it has published."`
	LastRun time.Time   `json:"last_run,omitzero"`
	Error   string      `json:"error,omitempty" doc:"Why its message is being refused, if it is."`
}

// FromScheduleInfo returns the shape of i.
func FromScheduleInfo(i api.ScheduleInfo) ScheduleInfo {
	return ScheduleInfo{i.Name, From[ScheduleConfig](i.Config), i.User, i.Paused, List(i.Next), i.Runs, i.LastRun, i.Error}
}

// API returns the description.
func (i ScheduleInfo) API() (api.ScheduleInfo, error) {
	config, err := API[api.ScheduleConfig](i.ScheduleConfig)
	return api.ScheduleInfo{
		Name: i.Name, Config: config, User: i.User, Paused: i.Paused, Next: append([]time.Time(nil), i.Next...), Runs: i.Runs, LastRun: i.LastRun, Error: i.Error,
	}, err
}

// ScheduleReplacement is a schedule's settings. It takes the other fields of
// [ScheduleInfo] too, so that a description can be edited and sent back.
type ScheduleReplacement struct {
	ScheduleConfig
	Name    *string     `json:"name,omitempty" doc:"If given, it must be the schedule's name."`
	Paused  *bool       `json:"paused,omitempty" doc:"If given, it must be as it is."`
	Next    []time.Time `json:"next,omitempty" doc:"Ignored."`
	User    string      `json:"user,omitempty" doc:"Ignored."`
	Runs    int64       `json:"runs,omitempty" doc:"Ignored."`
	LastRun time.Time   `json:"last_run,omitzero" doc:"Ignored."`
	Error   string      `json:"error,omitempty" doc:"Ignored."`
}

// ScheduleList is a page of schedules.
type ScheduleList struct {
	Schedules []ScheduleInfo `json:"schedules"`
	Cursor
}

// FromMessage returns the shape of m.
func FromMessage(m api.Message) Message {
	return Message{
		Topic: m.Topic, Queue: m.Queue, Key: FromKey(m.Key), Value: FromValue(m.Value), Headers: Headers(m.Headers), From: m.From,
		ReplyFields: FromReplyFields(m.ReplyTo, m.CorrelationID), Timestamp: WritableTime(m.Timestamp), Partition: m.Partition,
		DeliverAt: WritableTime(m.DeliverAt), DeliverAfter: Duration(m.DeliverAfter), TTL: Duration(m.TTL),
		Priority: m.Priority, DedupID: m.DedupID, RequireStored: m.RequireStored, Retain: m.Retain,
	}
}
