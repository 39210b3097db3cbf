package client

import (
	"context"
	"time"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/base/backoff"
	"github.com/fanlog/fanlog/internal/base/cause"
	"github.com/fanlog/fanlog/internal/protocol/admin"
	"github.com/fanlog/fanlog/internal/protocol/wire"
)

func (r remote) Quotas(ctx context.Context) (api.QuotaStatus, error) {
	return fetch(ctx, r, admin.ShowQuotas.RESP(none))
}

func (r remote) SetQuotas(ctx context.Context, quotas api.Quotas) error {
	return r.run(ctx, admin.SetQuotas.RESP(quotas))
}

// paced repeats a publish for as long as a rate turns it away. It waits here, and not in the
// broker, so that the settles which share its connection go on.
func paced(ctx context.Context, publish func() (wire.Reply, error)) (wire.Reply, error) {
	for {
		reply, err := publish()
		wait := cause.RetryIn(err)
		if wait == 0 {
			return reply, err
		}
		// The quota may be raised meanwhile, or the client be closed.
		if !backoff.Sleep(ctx, min(wait, time.Second)) {
			return reply, alongside(ctx, err)
		}
	}
}
