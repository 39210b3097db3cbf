package admin

import (
	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/protocol/jsonform"
)

// The calls on clients' connections.
var (
	ListConnections = declareList[jsonform.ConnectionList]("listConnections", "List who is connected",
		"GET /connections", "FL.CONNECTION.LIST [page]",
		func(r *Request, page api.Page) ([]api.Connection, error) {
			return r.accounts().Connections(r.Ctx, page)
		},
		func(c api.Connection) string { return c.ID }, Global)

	CloseConnection = declare[Nothing, Nothing]("closeConnection", "Close a connection",
		"DELETE /connections/{id}", "FL.CONNECTION.CLOSE id",
		func(r *Request, _ Nothing) (Nothing, error) {
			return done(r.accounts().CloseConnection(r.Ctx, r.name()))
		}, Global)
)
