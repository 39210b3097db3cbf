package broker

import (
	"cmp"
	"context"
	"errors"
	"strings"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/machine"
	"github.com/fanlog/fanlog/internal/machine/queue"
)

var leasedStates = queue.States(api.StateActive, api.StateDelayed)

// CompleteByID completes an active or delayed message, whoever has its receipt.
// In any other state it is an [api.ErrLeaseLost].
func (s *Session) CompleteByID(ctx context.Context, namespace, name string, id api.ID) *Pending {
	q, err := s.queue(ctx, namespace, name)
	if err != nil {
		return &Pending{err: s.b.shard.ConfirmRefusal(err)}
	}
	return q.settleByID(ctx, queue.Sweep{Action: queue.CompleteNow}, id)
}

// FailByID is like CompleteByID. It fails the message for good, even if it is
// still pending, and waits for the answer.
func (s *Session) FailByID(ctx context.Context, namespace, name string, id api.ID, reason string) error {
	q, err := s.queue(ctx, namespace, name)
	if err != nil {
		return err
	}
	sweep := queue.Sweep{Action: queue.FailNow, Error: strings.Clone(queue.ClipNote(reason))}
	_, err = q.settleByID(ctx, sweep, id).Wait(ctx)
	if !errors.Is(err, api.ErrLeaseLost) {
		return err
	}
	// The backlog comes second, as searching it may take many steps. A message
	// that is pulled meanwhile is still met, among the leases that follow.
	sweep.States = queue.States(api.StatePending) | leasedStates
	count, err := q.sweep(ctx, sweep, []api.ID{id}, false)
	if err == nil && count == 0 {
		return api.ErrLeaseLost.Withf("the message is not pending, active or delayed in queue %q: check its id and its state", name)
	}
	return err
}

func (q queueHandle) settleByID(ctx context.Context, sweep queue.Sweep, id api.ID) *Pending {
	queueID, err := q.id(q.b.shard.Provisional(ctx))
	if err != nil {
		return &Pending{err: err}
	}
	sweep.States, sweep.Refs = leasedStates, q.b.shard.RefsOf([]api.ID{id})
	if len(sweep.Refs) == 0 {
		return &Pending{err: cmp.Or[error](q.b.shard.Leads(ctx), machine.ErrNotLeased)}
	}
	return Proposed(q.b.shard.Propose(&machine.SettleByIDOp{Queue: queueID, Sweep: sweep}))
}
