package client

import (
	"context"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/protocol/admin"
)

func (r remote) Retained(ctx context.Context, options api.RetainedOptions) (api.RetainedPage, error) {
	return fetch(ctx, r, admin.ListRetained.RESP(options))
}

func (r remote) DeleteRetained(ctx context.Context, options api.DeleteRetainedOptions) (int64, error) {
	return r.inSteps(ctx, admin.DeleteRetained.RESP(options))
}
