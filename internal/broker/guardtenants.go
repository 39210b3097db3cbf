package broker

import (
	"context"

	"github.com/fanlog/fanlog/api"
)

// Tenants leaves out those that are named by a message which the client may not read.
func (q queueGuard) Tenants(ctx context.Context, o api.TenantOptions) (api.TenantPage, error) {
	ctx, err := q.confirm(ctx)
	if err == nil {
		o.Limit, err = resolveLimit(o.Limit, defaultReadLimit)
	}
	if err != nil {
		return api.TenantPage{}, err
	}
	return q.q.b.inspector.Tenants(ctx, q.q.fullName(), o, func(r *api.Record) bool { return q.shows(ctx, r) })
}
