package broker

import (
	"cmp"
	"context"
	"errors"
	"math"
	"strings"
	"time"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/base/plural"
	"github.com/fanlog/fanlog/internal/broker/inspect"
	"github.com/fanlog/fanlog/internal/machine"
	"github.com/fanlog/fanlog/internal/machine/queue"
	"github.com/fanlog/fanlog/internal/protocol/jsonform"
	"github.com/fanlog/fanlog/internal/rules/slice"
	"github.com/fanlog/fanlog/internal/storage/record"
)

func (q queueHandle) Retry(ctx context.Context, o api.RetryOptions, where inspect.Where) (int64, error) {
	if err := checkChoice("retry", o.IDs, o.All || (len(o.IDs) == 0 && o.ErrorContains+o.ErrorGroup+o.Where != "")); err != nil {
		return 0, err
	}
	if !o.DryRun {
		ctx = q.audit(ctx, "queue.retry", q.name, describe(jsonform.From[jsonform.RetryOptions](o)))
	}
	return q.sweep(ctx, queue.Sweep{Action: queue.Retry, States: queue.States(api.StateFailed), ErrorContains: o.ErrorContains}, o.IDs, where, o.DryRun, o.Progress)
}

func (q queueHandle) Purge(ctx context.Context, o api.PurgeOptions, where inspect.Where) (int64, error) {
	if err := checkChoice("purge", o.IDs, o.All || (len(o.IDs) == 0 && o.ErrorGroup+o.Where != "")); err != nil {
		return 0, err
	}
	fallback := queue.AllStates
	if len(o.IDs) == 0 {
		fallback = queue.UnfinishedStates
	}
	states, err := inspect.ParseState(o.State, fallback)
	if err := cmp.Or(err, checkAtMost(o.AtMost)); err != nil {
		return 0, err
	}
	sweep := queue.Sweep{Action: queue.Purge, States: states}
	if o.DryRun {
		return q.sweep(ctx, sweep, o.IDs, where, true, o.Progress)
	}
	audited := q.audit(ctx, "queue.purge", q.name, describe(jsonform.From[jsonform.PurgeOptions](o)))
	if o.AtMost == nil {
		return q.sweep(audited, sweep, o.IDs, where, false, o.Progress)
	}
	var rehearsal *api.Progress
	if o.Progress != nil {
		rehearsal = new(*o.Progress)
	}
	found, err := q.sweep(ctx, sweep, o.IDs, where, true, rehearsal)
	switch {
	case err != nil:
		return 0, err
	case found > *o.AtMost:
		return 0, api.ErrNotEmpty.Withf("the purge would remove %s of queue %q, and at_most is %d: look at them, or raise at_most", plural.Count(found, "message"), q.name, *o.AtMost)
	case found == 0 && o.Progress == nil:
		return 0, nil
	}
	return q.purgeAtMost(audited, sweep, o, where)
}

// purgeAtMost goes as a search does, which knows each stretch's messages before it removes them.
func (q queueHandle) purgeAtMost(ctx context.Context, s queue.Sweep, o api.PurgeOptions, where inspect.Where) (int64, error) {
	id, err := q.id(ctx)
	s.Refs = q.b.shard.RefsOf(o.IDs)
	if err != nil || (len(o.IDs) > 0 && len(s.Refs) == 0) {
		return 0, err
	}
	if !where.Narrows() {
		where, o.Progress = inspect.Where{}, nil // as any plain purge, it reads nothing and goes to the end
	}
	return q.sweepWhere(ctx, id, s, where, o.Progress, *o.AtMost)
}

func checkAtMost(most *int64) error {
	if most != nil && *most < 0 {
		return api.ErrInvalid.Withf("at_most cannot be %d: it must not be negative", *most)
	}
	return nil
}

func checkChoice(verb string, ids []api.ID, all bool) error {
	switch {
	case len(ids) == 0 && !all:
		return api.ErrInvalid.Withf("%s needs to know which messages: give ids, where or all", verb)
	case len(ids) > 0 && all:
		return api.ErrInvalid.Withf("ids chooses some messages to %s, but all chooses every one: give one or the other", verb)
	case len(ids) > api.MaxPull:
		return api.ErrTooLarge.Withf("%s was given %d ids, and takes at most %d in one call", verb, len(ids), api.MaxPull)
	}
	return nil
}

// sweep takes a sweep through the queue, an operation a step, so that other
// work goes on in between.
func (q queueHandle) sweep(ctx context.Context, s queue.Sweep, ids []api.ID, where inspect.Where, dryRun bool, progress *api.Progress) (count int64, err error) {
	id, err := q.id(ctx)
	if err != nil {
		return 0, err
	}
	s.Refs = q.b.shard.RefsOf(ids)
	if progress != nil && progress.Cursor != "" && !where.Narrows() {
		return 0, api.ErrInvalid.Withf("a cursor continues a search, but where is missing: pass the same options as in the previous call")
	}
	if len(ids) > 0 && len(s.Refs) == 0 {
		return 0, nil
	}
	if dryRun {
		s.Action = queue.Count
	}
	if where.Narrows() {
		return q.sweepWhere(ctx, id, s, where, progress, math.MaxInt64)
	}
	for !s.Done() && err == nil {
		var acted int64
		acted, err = q.step(ctx, id, &s)
		count += acted
	}
	return count, err
}

// step advances a sweep by one operation, and returns how many messages that acted on.
func (q queueHandle) step(ctx context.Context, id queue.ID, s *queue.Sweep) (int64, error) {
	result, err := q.b.shard.Ask(ctx, &machine.SweepOp{Queue: id, Sweep: *s})
	if errors.Is(err, api.ErrNotFound) {
		return 0, machine.NoQueue(q.name)
	} else if err != nil {
		return 0, err
	}
	*s = *result.Sweep
	return result.Number, nil
}

func (q queueHandle) Replay(ctx context.Context, o api.ReplayOptions) (int64, error) {
	if o.Since.IsZero() {
		return 0, api.ErrInvalid.Withf("replay needs to know from when: give since")
	}
	if !o.Until.IsZero() && o.Until.Before(o.Since) {
		return 0, api.ErrInvalid.Withf("until (%s) is before since (%s): swap them, or leave out until",
			o.Until.Format(time.RFC3339Nano), o.Since.Format(time.RFC3339Nano))
	}
	ctx, err := q.confirm(ctx)
	if err != nil {
		return 0, err
	}
	ctx = q.audit(ctx, "queue.replay", q.name, describe(jsonform.From[jsonform.ReplayOptions](o)))
	return q.b.shard.Replay(ctx, q.fullName(), record.TimeOf(o.Since), record.TimeOf(o.Until))
}

var leasedStates = queue.States(api.StateActive, api.StateDelayed)

// CompleteByID completes an active or delayed message, whoever has its receipt.
// In any other state it is an [api.ErrLeaseLost].
func (s *Session) CompleteByID(ctx context.Context, namespace, name string, id api.ID) *Pending {
	if g := s.Namespace(namespace); g.IsWide() && slice.OfID(id, s.b.Slice().Width) != s.b.Slice().Index {
		return Answered(nil, g.settleByIDAcross(ctx, settlementByID{Queue: name, ID: id}))
	}
	q, err := s.queue(ctx, namespace, name)
	if err != nil {
		return &Pending{err: s.b.shard.ConfirmRefusal(err)}
	}
	return q.settleByID(ctx, queue.Sweep{Action: queue.CompleteNow}, id)
}

// FailByID is like CompleteByID. It fails the message for good, even if it is
// still pending, and waits for the answer.
func (s *Session) FailByID(ctx context.Context, namespace, name string, id api.ID, reason string) error {
	if g := s.Namespace(namespace); g.IsWide() {
		return g.settleByIDAcross(ctx, settlementByID{name, id, true, []byte(queue.ClipNote(reason))})
	}
	q, err := s.queue(ctx, namespace, name)
	if err != nil {
		return err
	}
	return q.failByID(ctx, id, reason)
}

func (q queueHandle) failByID(ctx context.Context, id api.ID, reason string) error {
	sweep := queue.Sweep{Action: queue.FailNow, Error: strings.Clone(queue.ClipNote(reason))}
	_, err := q.settleByID(ctx, sweep, id).Wait(ctx)
	if !errors.Is(err, api.ErrLeaseLost) {
		return err
	}
	// The backlog comes second, as searching it may take many steps. A message
	// that is pulled meanwhile is still met, among the leases that follow.
	sweep.States = queue.States(api.StatePending) | leasedStates
	count, err := q.sweep(ctx, sweep, []api.ID{id}, inspect.Where{}, false, nil)
	if err == nil && count == 0 {
		return api.ErrLeaseLost.Withf("the message is not pending, active or delayed in queue %q: check its id and its state", q.name)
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
