package wide

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/delivery/consume"
)

// Queue is a queue of a wide namespace. Its settings are changed in its first slice.
type Queue struct {
	QueueSlice
	in Slices
}

// QueueNamed returns one that need not exist.
func (s Slices) QueueNamed(name string) Queue { return Queue{s.At(0).SliceOfQueue(name), s} }

func (q Queue) at(index int) QueueSlice { return q.in.At(index).SliceOfQueue(q.Name()) }

// each visits the slices that have heard of the queue.
func (q Queue) each(visit func(index int, in api.Queue) error) error {
	return q.in.each(func(i int, in Slice) error {
		if err := visit(i, in.SliceOfQueue(q.Name())); !lags(i, err) {
			return err
		}
		return nil
	})
}

func (n Namespace) opened(name string, err error) (api.Queue, error) {
	if err != nil {
		return nil, err
	}
	return n.QueueNamed(name), nil
}

// CreateQueue implements [api.Broker].
func (n Namespace) CreateQueue(ctx context.Context, name string, config api.QueueConfig) (api.Queue, error) {
	_, err := n.Broker.CreateQueue(ctx, name, config)
	return n.opened(name, err)
}

// EnsureQueue implements [api.Broker].
func (n Namespace) EnsureQueue(ctx context.Context, name string, config api.QueueConfig) (api.Queue, error) {
	_, err := n.Broker.EnsureQueue(ctx, name, config)
	return n.opened(name, err)
}

// Queue implements [api.Broker].
func (n Namespace) Queue(ctx context.Context, name string) (api.Queue, error) {
	_, err := n.near().Queue(ctx, name)
	if lags(n.Home, err) {
		_, err = n.Broker.Queue(ctx, name)
	}
	return n.opened(name, err)
}

// Queues implements [api.Broker].
func (n Namespace) Queues(ctx context.Context, page api.Page) (all []api.QueueInfo, _ error) {
	err := n.each(func(i int, in Slice) error {
		own, err := in.Queues(ctx, page)
		if i == 0 {
			all = own
			return err
		}
		for _, info := range own {
			if at, found := slices.BinarySearchFunc(all, info.Name, func(q api.QueueInfo, name string) int { return strings.Compare(q.Name, name) }); found {
				addInfo(&all[at], info)
			}
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	return all, nil
}

// Info implements [api.Queue].
func (q Queue) Info(ctx context.Context) (sum api.QueueInfo, _ error) {
	err := q.each(func(i int, in api.Queue) error {
		own, err := in.Info(ctx)
		if i == 0 {
			sum = own
		} else {
			addInfo(&sum, own)
		}
		return err
	})
	if err != nil {
		return api.QueueInfo{}, err
	}
	return sum, nil
}

// addInfo adds a slice's. A consumer that waits is known to all of them.
func addInfo(sum *api.QueueInfo, own api.QueueInfo) {
	if sum.Slices == nil {
		sum.Slices = append(sum.Slices, loadOf(sum))
	}
	sum.Slices = append(sum.Slices, loadOf(&own))
	sum.Counts.Add(own.Counts)
	sum.PinnedBytes += own.PinnedBytes
	sum.Consumers, sum.OldestPendingAge = max(sum.Consumers, own.Consumers), max(sum.OldestPendingAge, own.OldestPendingAge)
	if sum.PushStatus != nil && own.PushStatus != nil {
		sum.PushStatus = addPushStatus(*sum.PushStatus, own.PushStatus)
	}
}

func loadOf(own *api.QueueInfo) api.SliceLoad {
	return api.SliceLoad{Unfinished: own.Counts.Unfinished(), PinnedBytes: own.PinnedBytes}
}

// addPushStatus has the endpoint down if any slice finds it so.
func addPushStatus(sum api.PushStatus, own *api.PushStatus) *api.PushStatus {
	states := []api.EndpointState{api.EndpointUntried, api.EndpointUp, api.EndpointDown}
	if slices.Index(states, own.State) > slices.Index(states, sum.State) {
		sum.State, sum.Since = own.State, own.Since
	}
	sum.Delivered, sum.Failed = sum.Delivered+own.Delivered, sum.Failed+own.Failed
	const shown = 10
	sum.Answers = slices.Concat(sum.Answers, own.Answers)
	slices.SortStableFunc(sum.Answers, func(a, b api.PushAnswer) int { return b.At.Compare(a.At) })
	sum.Answers = sum.Answers[:min(len(sum.Answers), shown)]
	return &sum
}

// Consume implements [api.Queue].
func (q Queue) Consume(ctx context.Context, handle api.Handler, options ...api.ConsumeOption) error {
	return consume.Queue(ctx, q, handle, options...)
}

// ErrorGroups implements [api.Queue].
func (q Queue) ErrorGroups(ctx context.Context) (sum api.ErrorGroups, _ error) {
	const most = 1000
	counts := map[string]int64{}
	err := q.each(func(_ int, in api.Queue) error {
		own, err := in.ErrorGroups(ctx)
		sum.Others += own.Others
		for _, g := range own.Groups {
			counts[g.Name] += g.Count
		}
		return err
	})
	if err != nil {
		return api.ErrorGroups{}, err
	}
	for name, count := range counts {
		sum.Groups = append(sum.Groups, api.ErrorGroup{Name: name, Count: count})
	}
	slices.SortFunc(sum.Groups, func(a, b api.ErrorGroup) int {
		return cmp.Or(cmp.Compare(b.Count, a.Count), strings.Compare(a.Name, b.Name))
	})
	for _, g := range sum.Groups[min(len(sum.Groups), most):] {
		sum.Others += g.Count
	}
	sum.Groups = sum.Groups[:min(len(sum.Groups), most)]
	return sum, nil
}
