package broker

import (
	"context"
	"errors"
	"time"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/broker/inspect"
	"github.com/fanlog/fanlog/internal/machine"
	"github.com/fanlog/fanlog/internal/machine/queue"
	"github.com/fanlog/fanlog/internal/storage/record"
)

func (q queueHandle) Retry(ctx context.Context, o api.RetryOptions) (int64, error) {
	if err := checkChoice("retry", o.IDs, o.All || (len(o.IDs) == 0 && o.ErrorContains != "")); err != nil {
		return 0, err
	}
	return q.sweep(ctx, queue.Sweep{Action: queue.Retry, States: queue.States(api.StateFailed), ErrorContains: o.ErrorContains}, o.IDs, o.DryRun)
}

func (q queueHandle) Purge(ctx context.Context, o api.PurgeOptions) (int64, error) {
	if err := checkChoice("purge", o.IDs, o.All); err != nil {
		return 0, err
	}
	fallback := queue.AllStates
	if o.All {
		fallback = queue.UnfinishedStates
	}
	states, err := inspect.ParseState(o.State, fallback)
	if err != nil {
		return 0, err
	}
	return q.sweep(ctx, queue.Sweep{Action: queue.Purge, States: states}, o.IDs, o.DryRun)
}

func checkChoice(verb string, ids []api.ID, all bool) error {
	switch {
	case len(ids) == 0 && !all:
		return api.ErrInvalid.Withf("%s needs to know which messages: give ids, or all", verb)
	case len(ids) > 0 && all:
		return api.ErrInvalid.Withf("ids chooses some messages to %s, but all chooses every one: give one or the other", verb)
	case len(ids) > api.MaxPull:
		return api.ErrTooLarge.Withf("%s was given %d ids, and takes at most %d in one call", verb, len(ids), api.MaxPull)
	}
	return nil
}

// sweep takes a sweep through the queue, an operation a step, so that other
// work goes on in between.
func (q queueHandle) sweep(ctx context.Context, s queue.Sweep, ids []api.ID, dryRun bool) (count int64, err error) {
	id, err := q.id(ctx)
	if err != nil {
		return 0, err
	}
	s.Refs = q.b.shard.RefsOf(ids)
	if len(ids) > 0 && len(s.Refs) == 0 {
		return 0, nil
	}
	if dryRun {
		s.Action = queue.Count
	}
	for !s.Done() {
		result, err := q.b.shard.Ask(ctx, &machine.SweepOp{Queue: id, Sweep: s})
		if errors.Is(err, api.ErrNotFound) {
			return count, machine.NoQueue(q.name)
		} else if err != nil {
			return count, err
		}
		s, count = *result.Sweep, count+result.Number
	}
	return count, nil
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
	return q.b.shard.Replay(ctx, q.fullName(), record.TimeOf(o.Since), record.TimeOf(o.Until))
}
