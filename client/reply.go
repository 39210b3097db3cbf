package client

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/base/cause"
	"github.com/fanlog/fanlog/internal/protocol/wire"
)

func (r remote) Request(ctx context.Context, m api.Message) (api.Record, error) {
	switch whole, isWide, err := r.widened(ctx); {
	case err != nil:
		return api.Record{}, err
	case isWide:
		return whole.Request(ctx, m)
	}
	if _, bounded := ctx.Deadline(); !bounded {
		var cancel func()
		ctx, cancel = context.WithTimeout(ctx, api.DefaultRequestTimeout)
		defer cancel()
	}
	// The broker is given longer, so that it is always ctx that ends the wait.
	deadline, _ := ctx.Deadline()
	timeout := max(time.Until(deadline), 0).Round(time.Millisecond) + time.Second
	reply, err := paced(ctx, func() (wire.Reply, error) {
		return r.ask(ctx, change("FL.REQUEST", r.namespace, wire.PackMessage(m), timeout.String()).waiting(true))
	})
	if errors.Is(err, context.DeadlineExceeded) {
		err = cause.ErrReplyTimeout
	}
	if err != nil {
		return api.Record{}, err
	}
	records, err := wire.ParseRecordsInto(nil, reply.Bytes)
	if err == nil && len(records) != 1 {
		err = fmt.Errorf("it has %d messages, not 1", len(records))
	}
	if err != nil {
		return api.Record{}, r.router.dialer.outcomeUnknown(unreadable(err))
	}
	return records[0], nil
}
