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
	Admin       bool     `json:"admin,omitempty"`
	Publish     Rule     `json:"publish,omitzero"`
	Subscribe   Rule     `json:"subscribe,omitzero"`
	Queues      []string `json:"queues,omitempty" doc:"Names, in which * is any text. None by default."`
	QueueLimits bool     `json:"queue_limits,omitempty" doc:"It may lower the limits of a queue that rejects."`
	Groups      []string `json:"groups,omitempty" doc:"Consumer groups, and shared subscriptions as $share/NAME. None by default."`
	Namespaces  []string `json:"namespaces,omitempty" doc:"The default one by default."`
}

// FromRoleConfig returns the shape of c.
func FromRoleConfig(c api.RoleConfig) RoleConfig {
	return RoleConfig{c.Admin, Rule(c.Publish), Rule(c.Subscribe), c.Queues, c.QueueLimits, c.Groups, c.Namespaces}
}

// API returns the settings.
func (c RoleConfig) API() api.RoleConfig {
	return api.RoleConfig{
		Admin: c.Admin, Publish: api.Rule(c.Publish), Subscribe: api.Rule(c.Subscribe),
		Queues: c.Queues, QueueLimits: c.QueueLimits, Groups: c.Groups, Namespaces: c.Namespaces,
	}
}

// Role is the shape of [api.Role].
type Role struct {
	Name string `json:"name"`
	RoleConfig
}

// FromRole returns the shape of r.
func FromRole(r api.Role) Role { return Role{r.Name, FromRoleConfig(r.RoleConfig)} }

// API returns the role.
func (r Role) API() api.Role { return api.Role{Name: r.Name, RoleConfig: r.RoleConfig.API()} }

// RoleList is a page of roles.
type RoleList struct {
	Roles      []Role `json:"roles"`
	NextCursor string `json:"next_cursor,omitempty" doc:"Absent on the last page."`
}

// FromRoleList returns the shape of roles, as a last page.
func FromRoleList(roles []api.Role) RoleList { return RoleList{Roles: each(roles, FromRole)} }

// API returns the roles.
func (l RoleList) API() []api.Role { return each(l.Roles, Role.API) }

// UserConfig is the shape of [api.UserConfig].
type UserConfig struct {
	Name         string `json:"name,omitempty"`
	Role         string `json:"role,omitempty"`
	Password     string `json:"password,omitempty"`
	PasswordHash string `json:"password_hash,omitempty" doc:"Argon2id or bcrypt, in place of password."`
}

// API returns the user.
func (u UserConfig) API() api.UserConfig { return api.UserConfig(u) }

// UserBatch is users that are created or changed together.
type UserBatch struct {
	Users []UserConfig `json:"users"`
}

// FromUserBatch returns the shape of users.
func FromUserBatch(users []api.UserConfig) UserBatch {
	return UserBatch{each(users, func(u api.UserConfig) UserConfig { return UserConfig(u) })}
}

// API returns the users.
func (b UserBatch) API() []api.UserConfig { return each(b.Users, UserConfig.API) }

// User is the shape of [api.User].
type User struct {
	Name        string  `json:"name"`
	Role        string  `json:"role"`
	HasPassword bool    `json:"has_password"`
	Tokens      []Token `json:"tokens"`
}

// FromUser returns the shape of u.
func FromUser(u api.User) User { return User{u.Name, u.Role, u.HasPassword, each(u.Tokens, FromToken)} }

// API returns the user.
func (u User) API() api.User {
	user := api.User{Name: u.Name, Role: u.Role, HasPassword: u.HasPassword}
	if len(u.Tokens) > 0 {
		user.Tokens = each(u.Tokens, Token.API)
	}
	return user
}

// UserList is a page of users.
type UserList struct {
	Users      []User `json:"users"`
	NextCursor string `json:"next_cursor,omitempty" doc:"Absent on the last page."`
}

// FromUserList returns the shape of users, as a last page.
func FromUserList(users []api.User) UserList { return UserList{Users: each(users, FromUser)} }

// API returns the users.
func (l UserList) API() []api.User { return each(l.Users, User.API) }

// NewToken asks for a token.
type NewToken struct {
	Label string `json:"label,omitempty"`
}

// Token is the shape of [api.Token].
type Token struct {
	ID      string    `json:"id"`
	Label   string    `json:"label,omitempty"`
	Created time.Time `json:"created"`
	Secret  string    `json:"token,omitempty" doc:"Given once, when the token is made."`
}

// FromToken returns the shape of t.
func FromToken(t api.Token) Token { return Token{t.ID, t.Label, t.Created.UTC(), t.Secret} }

// API returns the token.
func (t Token) API() api.Token { return api.Token(t) }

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
	NextCursor  string       `json:"next_cursor,omitempty" doc:"Absent on the last page."`
}

// FromConnectionList returns the shape of connections, as a last page.
func FromConnectionList(connections []api.Connection) ConnectionList {
	return ConnectionList{Connections: each(connections, func(c api.Connection) Connection {
		c.Since = c.Since.UTC()
		return Connection(c)
	})}
}

// API returns the connections.
func (l ConnectionList) API() []api.Connection {
	return each(l.Connections, func(c Connection) api.Connection { return api.Connection(c) })
}
