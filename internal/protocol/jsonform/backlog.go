package jsonform

import (
	"time"

	"github.com/fanlog/fanlog/api"
)

// RetryOptions is the shape of [api.RetryOptions].
type RetryOptions struct {
	IDs           []api.ID `json:"ids,omitempty"`
	All           bool     `json:"all,omitempty"`
	ErrorContains string   `json:"error_contains,omitempty"`
	DryRun        bool     `json:"dry_run,omitempty"`
}

// PurgeOptions is the shape of [api.PurgeOptions].
type PurgeOptions struct {
	IDs    []api.ID  `json:"ids,omitempty"`
	All    bool      `json:"all,omitempty"`
	State  api.State `json:"state,omitempty" enum:"scheduled,pending,active,delayed,failed,completed"`
	DryRun bool      `json:"dry_run,omitempty"`
}

// ReplayOptions is the shape of [api.ReplayOptions].
type ReplayOptions struct {
	Since Moment `json:"since,omitzero" required:"true" missing:"give a time, or how long ago, as in {\"since\": \"2h\"}"`
	Until Moment `json:"until,omitzero"`
}

// Count answers a retry, a purge or a replay.
type Count struct {
	Count int64 `json:"count"`
}

// BrowseOptions is the shape of [api.BrowseOptions].
type BrowseOptions struct {
	State api.State `json:"state,omitempty"`
	Key
	Limit  int    `json:"limit,omitempty"`
	Cursor string `json:"cursor,omitempty"`
}

// BrowsePage is the shape of [api.BrowsePage].
type BrowsePage struct {
	Messages   []QueuedMessage `json:"messages"`
	NextCursor string          `json:"next_cursor" doc:"Empty on the last page."`
}

// QueuedMessage is the shape of [api.QueuedMessage].
type QueuedMessage struct {
	Record
	Standing
}

// Standing is the shape of [api.Standing].
type Standing struct {
	State     api.State `json:"state"`
	Attempt   int       `json:"attempt"`
	Priority  int       `json:"priority,omitempty"`
	Blocked   bool      `json:"blocked,omitempty"`
	Error     string    `json:"error"`
	Consumer  string    `json:"consumer,omitempty"`
	Until     time.Time `json:"until,omitzero" doc:"When it is due, or when its lease or grace runs out."`
	ExpiresAt time.Time `json:"expires_at,omitzero"`
	History   []Event   `json:"history"`
}

// Event is the shape of [api.Event].
type Event struct {
	State api.State `json:"state"`
	At    time.Time `json:"at"`
	Note  string    `json:"note,omitempty"`
}
