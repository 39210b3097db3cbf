package api

import (
	"context"
	"time"
)

// Schedules are a namespace's. A schedule publishes its message once for each time that it is due.
// A caller can see and change those whose messages it may publish.
//
// It may gain methods: implement it only by embedding it.
type Schedules interface {
	// Set creates a schedule, or replaces its settings. It stays paused if it is, and keeps its
	// next time unless Cron or Timezone changes.
	Set(ctx context.Context, name string, config ScheduleConfig) (ScheduleInfo, error)
	// Get describes one, or fails with [ErrNotFound].
	Get(ctx context.Context, name string) (ScheduleInfo, error)
	// List describes a page of them, sorted by name.
	List(ctx context.Context, page Page) ([]ScheduleInfo, error)
	Delete(ctx context.Context, name string) error
	// Run publishes the message now, also during a pause. The next time stays as it is.
	Run(ctx context.Context, name string) (PublishResult, error)
	// Pause passes over all times until Resume. They do not count as missed.
	Pause(ctx context.Context, name string) (ScheduleInfo, error)
	Resume(ctx context.Context, name string) (ScheduleInfo, error)
}

// ScheduleConfig holds a schedule's settings.
type ScheduleConfig struct {
	// Cron is five fields, such as "30 2 * * *", or such as "@daily" or "@every 10s".
	Cron string
	// Timezone is an IANA name, such as "Europe/Berlin" ("UTC").
	Timezone string
	// Message gains [HeaderSchedule] and [HeaderScheduleTime]. It cannot have a
	// Timestamp, a DeliverAt or a DedupID, which would fit only one of its times.
	Message Message
	Missed  Missed
}

// The headers that a schedule's message gains: its name, and the time that was due, as in RFC 3339.
const (
	HeaderSchedule     = "fanlog-schedule"
	HeaderScheduleTime = "fanlog-schedule-time"
)

// Missed says what a schedule does about the times that passed while it could not publish.
type Missed string

// What a schedule does about missed times.
const (
	// MissedOnce publishes for the last of them. It is the default.
	MissedOnce Missed = "once"
	// MissedAll publishes for each, up to the last 10,000.
	MissedAll Missed = "all"
	// MissedSkip waits for the next time.
	MissedSkip Missed = "skip"
)

// ScheduleInfo describes a schedule.
type ScheduleInfo struct {
	Name string
	// Config has every default filled in.
	Config ScheduleConfig
	// User is the login that has set it last, if any. Its messages bear that name.
	User   string
	Paused bool
	// Next has the five next times, and none during a pause.
	Next []time.Time
	// Runs counts the messages that it has published, and LastRun is the time of the last.
	Runs    int64
	LastRun time.Time
	// Error is why its message is being refused, if it is. The broker keeps trying.
	Error string
}
