package jsonform

import (
	"time"

	"github.com/fanlog/fanlog/api"
)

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
