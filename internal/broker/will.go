package broker

import (
	"context"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/machine"
	"github.com/fanlog/fanlog/internal/shard"
)

// PublishWills publishes each will as its owner could now. One that is refused is logged,
// and not tried again.
func (b *Broker) PublishWills(ctx context.Context, wills []machine.DueWill) (err error) {
	calls, refusals := make([]*shard.Call, len(wills)), make([]error, len(wills))
	for i, w := range wills {
		calls[i], refusals[i] = b.proposeWill(ctx, w)
		if calls[i] == nil {
			return refusals[i]
		}
	}
	for i, w := range wills {
		result, failure := calls[i].Wait(ctx)
		if failure != nil {
			err = failure
			continue
		}
		if result.Published != nil {
			refusals[i] = result.Published.Refusal
		}
		if refusals[i] != nil {
			b.options.Logger.Warn("cannot publish a will", "namespace", w.Namespace, "client", w.Client, "error", refusals[i])
		}
	}
	return err
}

// proposeWill returns no call if the broker has stopped.
func (b *Broker) proposeWill(ctx context.Context, w machine.DueWill) (_ *shard.Call, refusal error) {
	w.Message.From = w.Client
	pending := b.Guard(b.auth.As(w.Owner, w.Client), w.Namespace).publishBy(ctx, []api.Message{w.Message}, RequestID{}, nil, true,
		func(op *machine.PublishOp) machine.Op { return &machine.WillOp{Connection: w.Connection, Publish: op} })
	if pending.call != nil {
		return pending.call, nil
	}
	if stopped := b.shard.Running(ctx); stopped != nil {
		return nil, stopped
	}
	return b.shard.Propose(&machine.WillOp{Connection: w.Connection}), pending.err
}
