package broker

import (
	"cmp"
	"context"
	"errors"
	"strings"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/codec"
	"github.com/fanlog/fanlog/internal/queue"
)

var leasedStates = queue.States(api.StateActive, api.StateDelayed)

// CompleteByID completes an active or delayed message, whoever has its receipt.
// In any other state it is an [api.ErrLeaseLost].
func (s *Session) CompleteByID(ctx context.Context, namespace, name string, id api.ID) *Pending {
	q, err := s.queue(ctx, namespace, name)
	if err != nil {
		return &Pending{err: s.b.ConfirmRefusal(err)}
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
	queueID, err := q.id(q.b.Provisional(ctx))
	if err != nil {
		return &Pending{err: err}
	}
	if sweep.States, sweep.Refs = leasedStates, q.b.refsOf([]api.ID{id}); len(sweep.Refs) == 0 {
		return &Pending{err: cmp.Or[error](q.b.confirm(ctx), errNotLeased)}
	}
	c := newCall(&settleByIDOp{queueID, sweep})
	q.b.proposals.add(c)
	return &Pending{call: c}
}

var errNotLeased = api.ErrLeaseLost.Withf("the message is not active or delayed in that queue: check its id, and pull it first")

// settleByIDOp is all steps of a sweep over a queue's leases. Those are bounded
// and in memory, so the caller need not come back for each step.
type settleByIDOp struct {
	queue queue.ID
	sweep queue.Sweep
}

func (*settleByIDOp) kind() opKind { return opSettleByID }

func (op *settleByIDOp) code(c *codec.Coder) {
	codec.Uint(c, &op.queue)
	codec.Nested(c, op.sweep.Code)
}

func (op *settleByIDOp) apply(m *machine) error {
	box := m.named(op.queue)
	for sweep := op.sweep; box != nil && !sweep.Done(); {
		if box.Step(m.now, &sweep) > 0 {
			box.lastUsed = m.now
			m.touch(box)
			return nil
		}
	}
	return errNotLeased
}
