package api

import (
	"context"
	"time"
)

// Accounts is who may connect to a broker, what they may do, and who is
// connected. It spans all namespaces, and all but WhoAmI is for admins. A change
// has taken effect on open connections by the time that its call returns.
//
// It may gain methods: implement it only by embedding it.
type Accounts interface {
	// SetRole creates a role or replaces it.
	SetRole(ctx context.Context, name string, config RoleConfig) error
	Role(ctx context.Context, name string) (Role, error)
	// Roles returns a page of the roles, sorted by name.
	Roles(ctx context.Context, page Page) ([]Role, error)
	// DeleteRole removes a role that no user has.
	DeleteRole(ctx context.Context, name string) error

	// CreateUsers makes all of the users or none. It fails with [ErrExists] if
	// one of them exists.
	CreateUsers(ctx context.Context, users ...UserConfig) error
	// SetUsers is CreateUsers, except that it changes a user that exists, which
	// keeps its tokens and whatever the config leaves out. Setting a password
	// ends the logins that were made with the one before.
	SetUsers(ctx context.Context, users ...UserConfig) error
	User(ctx context.Context, name string) (User, error)
	// Users returns a page of the users, sorted by name.
	Users(ctx context.Context, page Page) ([]User, error)
	// DeleteUser removes a user and its tokens, and ends its logins.
	DeleteUser(ctx context.Context, name string) error

	// CreateToken makes a secret that logs in as the user. Only this call ever
	// returns the secret. The label is for people.
	CreateToken(ctx context.Context, user, label string) (Token, error)
	// IssueToken is CreateToken for one that may expire, which ends the logins that were made with it.
	IssueToken(ctx context.Context, user string, options TokenOptions) (Token, error)
	// RevokeToken removes a token, and ends the logins that were made with it.
	RevokeToken(ctx context.Context, user, id string) error

	// Connections returns a page of the connections, sorted by id.
	Connections(ctx context.Context, page Page) ([]Connection, error)
	// CloseConnection ends a connection. Its client is free to come back.
	CloseConnection(ctx context.Context, id string) error

	// Audit returns a page of the audit trail: administrative changes, and refused logins.
	Audit(ctx context.Context, options AuditOptions) (AuditPage, error)

	// WhoAmI returns the caller's name and role. A caller that has not logged
	// in has no name.
	WhoAmI(ctx context.Context) (User, error)
	// CheckAccess tells what a role may do. Anyone may ask about their own.
	CheckAccess(ctx context.Context, query AccessQuery) (AccessReport, error)
}

// The roles whose names have a meaning.
const (
	// AdminRole may do everything. It always exists, and cannot be changed.
	AdminRole = "admin"
	// AnonymousRole, if it exists, applies to clients that do not log in.
	AnonymousRole = "anonymous"
)

// Role is a named set of rights.
type Role struct {
	Name string
	RoleConfig
}

// RoleConfig says what a role's users may do. Its zero value allows nothing.
//
// In a list of names, "*" stands for any text, "$user" for the user's name and
// "$client" for its MQTT client id.
type RoleConfig struct {
	// Admin may do everything, so it goes with no other field.
	Admin bool
	// Publish decides on the topics of messages.
	Publish Rule
	// Subscribe decides on every way to read: subscriptions, the filters of
	// queues, logs, groups and [Broker.Why].
	Subscribe Rule
	// Queues names those that may be created, consumed, managed and published
	// to by name (none).
	Queues []string
	// Consume names those that may only be consumed: pulled from, settled, browsed and described (none).
	Consume []string
	// QueueLimits lets it give a queue that rejects lower limits than the broker's
	// defaults. Once full, such a queue refuses everybody's publishes that match it.
	QueueLimits bool
	// PushHosts names the hosts, each with or without a port, that its queues may push to (none).
	PushHosts []string
	// Groups names the consumer groups that may be used, and as "$share/NAME" the
	// shared subscriptions (none).
	Groups []string
	// CreateTopics names the topics that may be created, which a Kafka client does by using one (none).
	CreateTopics []string
	// ManageTopics names those that may also be altered, emptied and deleted (none).
	ManageTopics []string
	// Exchanges names those that may be used (none). [TopicExchange] goes by Publish and Subscribe.
	Exchanges ExchangeRights
	// Namespaces names those that may be entered (the default one).
	Namespaces []string
	// Monitor lets it read the metrics, and the status of every namespace and of the cluster.
	Monitor bool
	// Quotas bound each of its users by itself. Those who do not log in count as one.
	Quotas Quotas
}

// ExchangeRights has a list of names for each use of an exchange.
type ExchangeRights struct {
	// Declare is to create and delete.
	Declare []string
	// Publish is also to make it the target of a binding, an alternate or a dead letter.
	Publish []string
	// Bind is to bind from it, and so to read its messages.
	Bind []string
}

// Rule divides topics into those that are allowed and those that are not.
type Rule struct {
	// Default is [Deny] unless it is set.
	Default Decision
	// Except are filters for the topics that get the opposite. A level of one
	// may be "$user" or "$client", whose value is always one level of plain text.
	Except []string
	Syntax Syntax
}

// Decision is what a [Rule] says of a topic.
type Decision string

// The decisions.
const (
	Deny  Decision = "deny"
	Allow Decision = "allow"
)

// UserConfig describes a user to create or change. A user with no password can
// log in by token or by client certificate only.
type UserConfig struct {
	Name, Role string
	// Password is stored as an Argon2id hash.
	Password string
	// PasswordHash, in place of Password, is an Argon2id or bcrypt hash.
	PasswordHash string
}

// User describes a user, without its secrets.
type User struct {
	Name, Role  string
	HasPassword bool
	Tokens      []Token
}

// TokenOptions describes a token to make.
type TokenOptions struct {
	// Label is for people.
	Label string
	// ExpiresIn, unless zero, is how long it lasts.
	ExpiresIn time.Duration
}

// Token describes a secret that logs in as a user.
type Token struct {
	ID, Label string
	Created   time.Time
	// Expires is zero for one that never does.
	Expires time.Time
	// Secret is set only when the token is made.
	Secret string
}

// Connection describes a client that is connected.
type Connection struct {
	ID string
	// Door is the protocol, such as "resp" or "http".
	Door string
	// Remote is the client's address.
	Remote string
	// User is empty unless the client has logged in.
	User string
	// Client is what the client calls itself, if anything.
	Client string
	TLS    bool
	Since  time.Time
}
