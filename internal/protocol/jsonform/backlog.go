package jsonform

import "github.com/fanlog/fanlog/api"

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
