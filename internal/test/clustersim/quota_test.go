package clustersim

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/storage/format"
)

const tenantSpace = "tenant"

var tenantQuotas = api.Quotas{Queues: 2, StoredBytes: 1 << 20}

// newTenant returns a step that sets its quotas once. Later ones try for more queues than those allow, at any leader.
func newTenant() func(*client) {
	isSet := false
	return func(c *client) {
		// No older format has quotas.
		if slices.ContainsFunc(c.leaders(), func(l leader) bool { return l.broker.Shard().Format() != format.Newest }) {
			return
		}
		if !isSet {
			isSet = c.call("set quotas", func(ctx context.Context, b api.Broker) error {
				return b.Namespace(tenantSpace).SetQuotas(ctx, tenantQuotas)
			}) == nil
			return
		}
		name, deletes := fmt.Sprint("q", c.random.IntN(4)), c.random.IntN(4) == 0
		got, err := ask(c, "change the tenant's "+name, func(ctx context.Context, b api.Broker) (_ api.QuotaStatus, err error) {
			b = b.Namespace(tenantSpace)
			if deletes {
				err = b.DeleteQueue(ctx, name, api.DeleteQueueOptions{})
			} else {
				_, err = b.EnsureQueue(ctx, name, api.QueueConfig{})
			}
			if err != nil && !errors.Is(err, api.ErrQuotaExceeded) && !errors.Is(err, api.ErrNotFound) {
				return api.QuotaStatus{}, err
			}
			return b.Quotas(ctx)
		})
		if err == nil && (got.Quotas != tenantQuotas || got.Used.Queues > tenantQuotas.Queues) {
			c.failf("the tenant has %+v", got)
		}
	}
}
