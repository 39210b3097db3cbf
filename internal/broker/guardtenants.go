package broker

import (
	"context"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/broker/inspect"
)

// Tenants leaves out those that are named by a message which the client may not read.
func (q queueGuard) Tenants(ctx context.Context, o api.TenantOptions) (_ api.TenantPage, err error) {
	o.Limit, err = resolveLimit(o.Limit, defaultReadLimit)
	if err != nil {
		return api.TenantPage{}, err
	}
	own, err := q.census(ctx, o)
	if err != nil {
		return api.TenantPage{}, err
	}
	others, err := callCensus.fromOthers(ctx, q.g, named[api.TenantOptions]{q.Name(), o})
	if err != nil {
		return api.TenantPage{}, err
	}
	return inspect.PageOfTenants(append(others, own), o.Limit), nil
}

func (q queueGuard) census(ctx context.Context, o api.TenantOptions) (inspect.Census, error) {
	ctx, err := q.confirm(ctx)
	if err != nil {
		return inspect.Census{}, err
	}
	return q.q.b.inspector.Tenants(ctx, q.q.fullName(), o, func(r *api.Record) bool { return q.shows(ctx, r) })
}
