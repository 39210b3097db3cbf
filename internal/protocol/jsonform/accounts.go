package jsonform

import (
	"time"

	"github.com/fanlog/fanlog/api"
)

// Rule is the shape of [api.Rule].
type Rule struct {
	Default api.Decision `json:"default,omitempty" enum:"deny,allow"`
	Except  []string     `json:"except,omitempty" doc:"Filters for the topics that get the opposite. A level may be $user or $client."`
	Syntax  api.Syntax   `json:"syntax,omitempty" enum:"auto,smf,mqtt,prefix,exact"`
}

// RoleConfig is the shape of [api.RoleConfig].
type RoleConfig struct {
	Admin        bool           `json:"admin,omitempty"`
	Publish      Rule           `json:"publish,omitzero"`
	Subscribe    Rule           `json:"subscribe,omitzero"`
	Queues       []string       `json:"queues,omitempty" doc:"Names, in which * is any text. None by default."`
	Consume      []string       `json:"consume,omitempty" doc:"The queues that it may consume, but not create or manage. None by default."`
	QueueLimits  bool           `json:"queue_limits,omitempty" doc:"It may lower the limits of a queue that rejects."`
	PushHosts    []string       `json:"push_hosts,omitempty" doc:"The hosts that its queues may push to, in which * is any text. None by default."`
	Groups       []string       `json:"groups,omitempty" doc:"Consumer groups, and shared subscriptions as $share/NAME. None by default."`
	CreateTopics []string       `json:"create_topics,omitempty" doc:"The topics that it may create. None by default."`
	ManageTopics []string       `json:"manage_topics,omitempty" doc:"The topics that it may create, alter and delete. None by default."`
	Exchanges    ExchangeRights `json:"exchanges,omitzero"`
	Namespaces   []string       `json:"namespaces,omitempty" doc:"The default one by default."`
	Monitor      bool           `json:"monitor,omitempty" doc:"It may read the metrics and every status, but no message."`
	Quotas       Quotas         `json:"quotas,omitzero" doc:"They bound each of its users by itself."`
}

// ExchangeRights is the shape of [api.ExchangeRights].
type ExchangeRights struct {
	Declare []string `json:"declare,omitempty" doc:"The exchanges that it may create and delete. None by default."`
	Publish []string `json:"publish,omitempty" doc:"Those that it may publish to. None by default."`
	Bind    []string `json:"bind,omitempty" doc:"Those that it may bind from. None by default."`
}

// Role is the shape of [api.Role].
type Role struct {
	Name string `json:"name"`
	RoleConfig
}

// RoleSettings may have the name too, so that a [Role] can be edited and sent back.
type RoleSettings struct {
	Name string `json:"name,omitempty"`
	RoleConfig
}

// RoleList is a page of roles.
type RoleList struct {
	Roles []Role `json:"roles"`
	Cursor
}

// UserConfig is the shape of [api.UserConfig].
type UserConfig struct {
	Name         string `json:"name,omitempty"`
	Role         string `json:"role,omitempty"`
	Password     string `json:"password,omitempty"`
	PasswordHash string `json:"password_hash,omitempty" doc:"Argon2id or bcrypt, in place of password."`
}

// UserBatch is users that are created or changed together.
type UserBatch struct {
	Users []UserConfig `json:"users" missing:"send {\"users\": [...]}"`
}

// NewUsers is one user to create, or a list of them.
type NewUsers struct {
	UserConfig
	Users []UserConfig `json:"users,omitempty" doc:"In place of the other fields. All are created, or none."`
}

// UserCount tells how many users were created or changed.
type UserCount struct {
	Count int `json:"count"`
}

// User is the shape of [api.User].
type User struct {
	Name        string  `json:"name"`
	Role        string  `json:"role"`
	HasPassword bool    `json:"has_password"`
	Tokens      []Token `json:"tokens"`
}

// UserList is a page of users.
type UserList struct {
	Users []User `json:"users"`
	Cursor
}

// NewToken is the shape of [api.TokenOptions].
type NewToken struct {
	Label     string   `json:"label,omitempty"`
	ExpiresIn Duration `json:"expires_in,omitempty" doc:"How long it lasts. By default it never expires."`
}

// Token is the shape of [api.Token].
type Token struct {
	ID      string    `json:"id"`
	Label   string    `json:"label,omitempty"`
	Created time.Time `json:"created"`
	Expires time.Time `json:"expires,omitzero"`
	Secret  string    `json:"token,omitempty" doc:"Given once, when the token is made."`
}

// Connection is the shape of [api.Connection].
type Connection struct {
	ID     string    `json:"id"`
	Door   string    `json:"door"`
	Remote string    `json:"remote"`
	User   string    `json:"user,omitempty"`
	Client string    `json:"client,omitempty"`
	TLS    bool      `json:"tls"`
	Since  time.Time `json:"since"`
}

// ConnectionList is a page of connections.
type ConnectionList struct {
	Connections []Connection `json:"connections"`
	Cursor
}
