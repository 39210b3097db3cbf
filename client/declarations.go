package client

import (
	"context"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/protocol/admin"
)

type declarations struct{ remote }

func (r remote) Declarations() api.Declarations { return declarations{r} }

func (d declarations) Apply(ctx context.Context, definitions api.Definitions, options api.ApplyOptions) (api.Plan, error) {
	return fetch(ctx, d.remote, admin.ApplyDefinitions.RESP(admin.Application{Definitions: definitions, ApplyOptions: options}))
}

func (d declarations) Export(ctx context.Context, options api.ExportOptions) (api.Definitions, error) {
	return fetch(ctx, d.remote, admin.ExportDefinitions.RESP(options))
}
