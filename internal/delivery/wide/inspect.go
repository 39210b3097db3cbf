package wide

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/rules/slice"
)

// Why implements [api.Broker]. The message's slice knows all that has become of it.
func (n Namespace) Why(ctx context.Context, query api.WhyQuery) (api.Explanation, error) {
	switch {
	case !query.ID.IsZero():
		return n.whyIn(ctx, slice.OfID(query.ID, n.Width), query)
	case query.Key == nil:
		return n.whyIn(ctx, max(n.Home, 0), query)
	}
	index := slice.OfKey(query.Key, n.Width)
	x, err := n.whyIn(ctx, index, query)
	// A producer may have chosen the partition by a rule of its own.
	for step := 1; step < n.Width && errors.Is(err, api.ErrNotFound); step++ {
		index = (index + 1) % n.Width
		x, err = n.whyIn(ctx, index, query)
	}
	if err != nil || index == 0 {
		return x, err
	}
	// What a slice has refused is kept in the first.
	if _, err := n.At(index).Queue(ctx, api.UndeliveredQueue); errors.Is(err, api.ErrNotFound) {
		return x, nil
	}
	switch kept, err := n.whyIn(ctx, 0, query); {
	case err == nil && kept.Message.Timestamp.After(x.Message.Timestamp):
		return kept, nil
	case err != nil && !errors.Is(err, api.ErrNotFound) && !errors.Is(err, api.ErrForbidden):
		return api.Explanation{}, err
	}
	return x, nil
}

func (n Namespace) whyIn(ctx context.Context, index int, query api.WhyQuery) (api.Explanation, error) {
	x, err := n.At(index).Why(ctx, query)
	return x, n.blame(index, err)
}

// Quotas implements [api.Broker].
func (n Namespace) Quotas(ctx context.Context) (sum api.QuotaStatus, _ error) {
	err := n.each(func(i int, in Slice) error {
		own, err := in.Quotas(ctx)
		if i == 0 {
			sum = own
		} else {
			addUsage(&sum, &own)
		}
		return err
	})
	return sum, err
}

// addUsage takes nil for a status that has no quotas.
func addUsage(sum, own *api.QuotaStatus) {
	if sum == nil || own == nil {
		return
	}
	sum.Used.StoredBytes += own.Used.StoredBytes
	sum.Used.Connections += own.Used.Connections
	sum.Used.Throttled += own.Used.Throttled
	sum.Used.Refused += own.Used.Refused
}

// Status implements [api.Broker]. A slice that cannot be reached is its first concern.
func (n Namespace) Status(ctx context.Context) (sum api.Status, _ error) {
	var unreachable []api.Concern
	var failure error
	for i := range n.Width {
		own, err := n.At(i).Status(ctx)
		switch {
		case api.IsTransient(err) && ctx.Err() == nil:
			failure = n.blame(i, err)
			unreachable = append(unreachable, api.Concern{Kind: api.ConcernUnreachable, Detail: "these figures leave out " + failure.Error()})
		case err != nil:
			return api.Status{}, err
		case sum.Namespace == "":
			sum = own
		default:
			addStatus(&sum, &own)
		}
	}
	if len(unreachable) == n.Width {
		return api.Status{}, failure
	}
	const mostConcerns, mostLargest = 20, 10
	sum.Attention, sum.Concerns = append(unreachable, sum.Attention...), sum.Concerns+len(unreachable)
	sum.Attention = sum.Attention[:min(len(sum.Attention), mostConcerns)]
	for i := range sum.Attention {
		if c := &sum.Attention[i]; c.Kind == api.ConcernFull {
			c.Detail = "one shard's share of it is " + c.Detail
		}
	}
	for _, list := range []*[]api.Usage{&sum.LargestQueues, &sum.LargestTopics} {
		slices.SortStableFunc(*list, func(a, b api.Usage) int { return cmp.Compare(b.Bytes, a.Bytes) })
		*list = (*list)[:min(len(*list), mostLargest)]
	}
	return sum, nil
}

func addStatus(sum, own *api.Status) {
	sum.Counts.Add(own.Counts)
	sum.Consumers, sum.PinnedBytes = max(sum.Consumers, own.Consumers), sum.PinnedBytes+own.PinnedBytes
	sum.LargestQueues, sum.LargestTopics = addUsages(sum.LargestQueues, own.LargestQueues), addUsages(sum.LargestTopics, own.LargestTopics)
	addUsage(sum.Quotas, own.Quotas)
	addUsage(sum.UserQuotas, own.UserQuotas)
	sum.Concerns += own.Concerns
	for _, c := range own.Attention {
		at := slices.IndexFunc(sum.Attention, func(o api.Concern) bool {
			return o.Kind == c.Kind && o.Queue == c.Queue && o.Group == c.Group && o.Schedule == c.Schedule
		})
		if at < 0 {
			sum.Attention = append(sum.Attention, c)
			continue
		}
		same := &sum.Attention[at]
		// The sentence has the count too, as its first number.
		same.Detail = strings.Replace(" "+same.Detail, fmt.Sprintf(" %d ", same.Messages), fmt.Sprintf(" %d ", same.Messages+c.Messages), 1)[1:]
		same.Messages, sum.Concerns = same.Messages+c.Messages, sum.Concerns-1
	}
}

func addUsages(sum, own []api.Usage) []api.Usage {
	for _, u := range own {
		if at := slices.IndexFunc(sum, func(o api.Usage) bool { return o.Name == u.Name }); at < 0 {
			sum = append(sum, u)
		} else {
			sum[at].Messages, sum[at].Bytes = sum[at].Messages+u.Messages, sum[at].Bytes+u.Bytes
		}
	}
	return sum
}
