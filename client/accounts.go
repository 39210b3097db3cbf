package client

import (
	"context"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/protocol/admin"
)

type accounts struct{ remote }

func (r remote) Accounts() api.Accounts { return accounts{r} }

func (a accounts) SetRole(ctx context.Context, name string, config api.RoleConfig) error {
	return a.run(ctx, admin.SetRole.RESP(config, name))
}

func (a accounts) CheckAccess(ctx context.Context, query api.AccessQuery) (api.AccessReport, error) {
	return fetch(ctx, a.remote, admin.CheckAccess.RESP(query))
}

func (a accounts) Role(ctx context.Context, name string) (api.Role, error) {
	return fetch(ctx, a.remote, admin.ShowRole.RESP(none, name))
}

func (a accounts) Roles(ctx context.Context, page api.Page) ([]api.Role, error) {
	return fetch(ctx, a.remote, admin.ListRoles.RESP(page))
}

func (a accounts) DeleteRole(ctx context.Context, name string) error {
	return a.run(ctx, admin.DeleteRole.RESP(none, name))
}

func (a accounts) CreateUsers(ctx context.Context, users ...api.UserConfig) error {
	return a.run(ctx, admin.CreateUsers.RESP(users))
}

func (a accounts) SetUsers(ctx context.Context, users ...api.UserConfig) error {
	return a.run(ctx, admin.SetUsers.RESP(users))
}

func (a accounts) User(ctx context.Context, name string) (api.User, error) {
	return fetch(ctx, a.remote, admin.ShowUser.RESP(none, name))
}

func (a accounts) Users(ctx context.Context, page api.Page) ([]api.User, error) {
	return fetch(ctx, a.remote, admin.ListUsers.RESP(page))
}

func (a accounts) DeleteUser(ctx context.Context, name string) error {
	return a.run(ctx, admin.DeleteUser.RESP(none, name))
}

func (a accounts) CreateToken(ctx context.Context, user, label string) (api.Token, error) {
	return fetch(ctx, a.remote, admin.CreateToken.RESP(label, user))
}

func (a accounts) IssueToken(ctx context.Context, user string, options api.TokenOptions) (api.Token, error) {
	return fetch(ctx, a.remote, admin.IssueToken.RESP(options, user))
}

func (a accounts) Audit(ctx context.Context, options api.AuditOptions) (api.AuditPage, error) {
	return fetch(ctx, a.remote, admin.Audit.RESP(options))
}

func (a accounts) RevokeToken(ctx context.Context, user, id string) error {
	return a.run(ctx, admin.RevokeToken.RESP(none, user, id))
}

func (a accounts) Connections(ctx context.Context, page api.Page) ([]api.Connection, error) {
	return fetch(ctx, a.remote, admin.ListConnections.RESP(page))
}

func (a accounts) CloseConnection(ctx context.Context, id string) error {
	return a.run(ctx, admin.CloseConnection.RESP(none, id))
}

func (a accounts) WhoAmI(ctx context.Context) (api.User, error) {
	return fetch(ctx, a.remote, admin.WhoAmI.RESP(none))
}
