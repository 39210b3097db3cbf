package broker

import (
	"context"
	"errors"
	"slices"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/codec"
	"github.com/fanlog/fanlog/internal/queue"
	"github.com/fanlog/fanlog/internal/record"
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
	states, err := parseState(o.State, fallback)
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
	if s.Refs = q.b.refsOf(ids); len(ids) > 0 && len(s.Refs) == 0 {
		return 0, nil
	}
	if dryRun {
		s.Action = queue.Count
	}
	for !s.Done() {
		op := &sweepOp{queue: id, sweep: s}
		if err := q.b.do(ctx, op); errors.Is(err, api.ErrNotFound) {
			return count, noQueue(q.name)
		} else if err != nil {
			return count, err
		}
		s, count = op.after, count+op.count
	}
	return count, nil
}

// refsOf returns where messages are stored, sorted. It leaves out the ids that
// another incarnation gave to other messages.
func (b *Broker) refsOf(ids []api.ID) []queue.Ref {
	var refs []queue.Ref
	r := b.reader()
	for _, id := range ids {
		incarnation, source, offset := record.SplitID(id)
		ref := queue.Ref{Source: source, Offset: offset}
		if block, _, err := r.find(ref); (err == nil && block.Incarnation == incarnation) || isUnreadable(err) {
			refs = append(refs, ref)
		}
	}
	slices.SortFunc(refs, queue.CompareRefs)
	return slices.Compact(refs)
}

// sweepOp is one step of a sweep.
type sweepOp struct {
	queue queue.ID
	sweep queue.Sweep

	after queue.Sweep
	count int64
}

func (*sweepOp) kind() opKind { return opSweep }

func (op *sweepOp) code(c *codec.Coder) {
	codec.Uint(c, &op.queue)
	codec.Nested(c, op.sweep.Code)
}

func (op *sweepOp) apply(m *machine) error {
	box := m.named(op.queue)
	if box == nil {
		return api.ErrNotFound
	}
	op.after = op.sweep
	op.count = box.Step(m.now, &op.after)
	m.touch(box)
	return nil
}
