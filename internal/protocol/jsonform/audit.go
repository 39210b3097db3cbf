package jsonform

import "time"

// AuditEvent is the shape of [api.AuditEvent], and the value of its message.
type AuditEvent struct {
	Time      time.Time `json:"time"`
	Action    string    `json:"action"`
	User      string    `json:"user,omitempty"`
	Role      string    `json:"role,omitempty"`
	Door      string    `json:"door,omitempty"`
	Remote    string    `json:"remote,omitempty"`
	Namespace string    `json:"namespace,omitempty"`
	Name      string    `json:"name,omitempty"`
	Detail    string    `json:"detail,omitempty"`
	Count     int       `json:"count,omitempty" doc:"How many refused logins it stands for."`
}

// AuditOptions is the shape of [api.AuditOptions].
type AuditOptions struct {
	Since  Moment `json:"since,omitzero"`
	User   string `json:"user,omitempty"`
	Action string `json:"action,omitempty" doc:"One such as user.delete, or a noun such as user."`
	Limit  int    `json:"limit,omitempty" doc:"The most events on a page (100)."`
	Cursor string `json:"cursor,omitempty"`
}

// AuditPage is the shape of [api.AuditPage].
type AuditPage struct {
	Events     []AuditEvent `json:"events" doc:"The newest first."`
	NextCursor string       `json:"next_cursor" doc:"Empty on the last page."`
}
