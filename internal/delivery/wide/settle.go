package wide

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/rules/slice"
)

// SliceOfAll returns the index of the slice that all receipts are of, or -1 if they are of several. None are the first's.
func SliceOfAll(receipts []api.Receipt, width int) int {
	index := 0
	for i := range receipts {
		own := slice.OfReceipt(&receipts[i], width)
		if i > 0 && own != index {
			return -1
		}
		index = own
	}
	return index
}

// Settle has each slice settle its own receipts.
func (q Queue) Settle(ctx context.Context, receipts []api.Receipt, verb func(context.Context, api.Queue, []api.Receipt) error) error {
	if index := SliceOfAll(receipts, q.in.Width); index >= 0 {
		return q.in.blame(index, verb(ctx, q.at(index), receipts))
	}
	groups := make([][]api.Receipt, q.in.Width)
	for i := range receipts {
		index := slice.OfReceipt(&receipts[i], q.in.Width)
		groups[index] = append(groups[index], receipts[i])
	}
	groups = slices.DeleteFunc(groups, func(own []api.Receipt) bool { return own == nil })
	errs := together(ctx, len(groups), func(ctx context.Context, i int) error {
		index := slice.OfReceipt(&groups[i][0], q.in.Width)
		return q.in.blame(index, verb(ctx, q.at(index), groups[i]))
	})
	var lost []api.Receipt
	for _, err := range errs {
		refusal, _ := errors.AsType[*api.Error](err)
		switch {
		case errors.Is(err, api.ErrLeaseLost):
			lost = append(lost, refusal.Receipts...)
		case api.IsTransient(err) && slices.Contains(errs, nil):
			return api.ErrOutcomeUnknown.Withf("only some of the receipts have settled, so repeat the call: %v", err)
		case err != nil:
			return err
		}
	}
	if lost == nil {
		return cmp.Or(errs...)
	}
	err := api.ErrLeaseLost.Withf("%d of the receipts no longer hold a lease, which ran out or was settled another way; any other receipts did settle: settle sooner, or extend the lease", len(lost))
	err.Receipts = lost
	return err
}

// Complete implements [api.Queue].
func (q Queue) Complete(ctx context.Context, receipts ...api.Receipt) error {
	return q.Settle(ctx, receipts, func(ctx context.Context, in api.Queue, own []api.Receipt) error { return in.Complete(ctx, own...) })
}

// Fail implements [api.Queue].
func (q Queue) Fail(ctx context.Context, failure api.Failure, receipts ...api.Receipt) error {
	return q.Settle(ctx, receipts, func(ctx context.Context, in api.Queue, own []api.Receipt) error { return in.Fail(ctx, failure, own...) })
}

// Release implements [api.Queue].
func (q Queue) Release(ctx context.Context, receipts ...api.Receipt) error {
	return q.Settle(ctx, receipts, func(ctx context.Context, in api.Queue, own []api.Receipt) error { return in.Release(ctx, own...) })
}

// Extend implements [api.Queue].
func (q Queue) Extend(ctx context.Context, lease time.Duration, receipts ...api.Receipt) error {
	return q.Settle(ctx, receipts, func(ctx context.Context, in api.Queue, own []api.Receipt) error { return in.Extend(ctx, lease, own...) })
}

// CompleteAndPublish implements [api.Queue]. The slice of the receipts sends on what belongs to others.
func (q Queue) CompleteAndPublish(ctx context.Context, receipts []api.Receipt, messages []api.Message) ([]api.PublishResult, error) {
	index := SliceOfAll(receipts, q.in.Width)
	switch {
	case index >= 0:
		results, err := q.at(index).CompleteAndPublish(ctx, receipts, messages)
		return results, q.in.blame(index, err)
	case len(messages) == 0:
		return nil, q.Complete(ctx, receipts...)
	}
	return nil, slice.Refuse("one complete-and-publish for receipts of several shards", "those could not all be completed in one step", "give it the receipts of one pull")
}

// Leave implements [api.Queue].
func (q Queue) Leave(ctx context.Context, consumer string) error {
	q.in.Memory.forget(consumerName{q.in.Name, q.Name(), consumer})
	return cmp.Or(together(ctx, q.in.Width, func(ctx context.Context, i int) error {
		if err := q.at(i).Leave(ctx, consumer); !lags(i, err) {
			return q.in.blame(i, err)
		}
		return nil
	})...)
}
