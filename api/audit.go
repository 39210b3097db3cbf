package api

import "time"

// Where the audit trail is kept. Only admins may enter that namespace, no list shows it, and
// nobody may publish in it. An event's topic is [AuditTopic] and its action: "audit/user/delete".
const (
	SystemNamespace = "@system"
	AuditTopic      = "audit"
)

// AuditConfig says how much of the audit trail is kept. Either field may be [None].
type AuditConfig struct {
	// Retention is for how long (90 days).
	Retention time.Duration
	// RetentionBytes is up to what size (1 GiB, and 16 MiB for a broker in memory).
	RetentionBytes int64
}

// AuditEvent is an administrative change, or refused logins. It holds no secret.
type AuditEvent struct {
	Time time.Time
	// Action is a noun and a verb, such as "queue.delete" or "login.refuse".
	Action string
	// User is empty for a client that has not logged in, and for a refused name that is no user's.
	User, Role string
	// Door is the protocol, or "local" for the program that runs the broker and its configuration.
	// Remote is the client's address.
	Door, Remote string
	// Namespace and Name say what was changed.
	Namespace, Name string
	// Detail is for people: what the change was, or why the login was refused.
	Detail string
	// Count is how many refused logins the event stands for.
	Count int
}

// AuditOptions selects events of the audit trail.
type AuditOptions struct {
	// Since, unless zero, leaves out those before it.
	Since time.Time
	// User, unless empty, leaves out those of others.
	User string
	// Action is one such as "user.delete", or a noun such as "user" for all of its actions.
	Action string
	// Limit is the most to return, up to [MaxPull]; 0 means 100.
	Limit int
	// Cursor is the NextCursor of the page before.
	Cursor string
}

// AuditPage has events, newest first. It may be short, or empty, without being the last.
type AuditPage struct {
	Events []AuditEvent
	// NextCursor is empty on the last page.
	NextCursor string
}
