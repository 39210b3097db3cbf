package broker

import (
	"context"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/machine"
	"github.com/fanlog/fanlog/internal/shard"
	"github.com/fanlog/fanlog/internal/storage/format"
	"github.com/fanlog/fanlog/internal/storage/record"
)

// PublishWills publishes each will as its owner could now. With retry, one that finds no room
// stays in its session. Any other that is refused is logged and dropped.
func (b *Broker) PublishWills(ctx context.Context, wills []machine.DueWill, retry bool) (err error) {
	retry = retry && b.shard.Format() >= format.V2
	calls, refusals := make([]*shard.Call, len(wills)), make([]error, len(wills))
	for i, w := range wills {
		calls[i], refusals[i] = b.proposeWill(ctx, w, retry)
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
		if refusals[i] != nil && (!retry || !machine.LacksRoom(refusals[i])) {
			b.options.Logger.Warn("cannot publish a will", "namespace", w.Namespace, "client", w.Client, "error", refusals[i])
		}
	}
	return err
}

// proposeWill returns no call if the broker has stopped.
func (b *Broker) proposeWill(ctx context.Context, w machine.DueWill, retry bool) (_ *shard.Call, refusal error) {
	w.Message.From = w.Client
	pending := b.Guard(b.auth.As(w.Owner, w.Role, w.Client), w.Namespace).publishBy(ctx, []api.Message{w.Message}, RequestID{}, nil, true,
		func(op *machine.PublishOp) machine.Op {
			return &machine.WillOp{Connection: w.Connection, Publish: op, Retry: retry}
		})
	if pending.call != nil {
		return pending.call, nil
	}
	if stopped := b.shard.Running(ctx); stopped != nil {
		return nil, stopped
	}
	return b.shard.Propose(&machine.WillOp{Connection: w.Connection, Retry: retry && machine.LacksRoom(pending.err)}), pending.err
}

// PostWill is for a wide namespace, where no session can hold a will that a full queue has refused. It
// goes through the outbox, and so is kept as undelivered if it is refused again.
func (g Guard) PostWill(ctx context.Context, m api.Message) error {
	if err := g.MayPublish(m); err != nil {
		return err
	}
	d, err := g.n.prepare(ctx, []api.Message{m})
	if err != nil {
		return err
	}
	if d.destinations == nil {
		d.destinations = []destination{{source: record.Source{Partition: uint32(g.n.b.Slice().Index)}}}
	}
	d.destinations[0].source.Log = machine.OnwardLog
	op, err := d.encode(ctx, RequestID{})
	if err == nil {
		_, err = g.proposeWithinQuota(ctx, &d, op, nil).Wait(ctx)
	}
	return err
}
