package broker

import (
	"context"
	"slices"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/delivery/live"
	"github.com/fanlog/fanlog/internal/machine"
	"github.com/fanlog/fanlog/internal/rules/slice"
	"github.com/fanlog/fanlog/internal/shard"
)

// QueueSummary is what can be told of a queue at a cost that does not grow with it.
type QueueSummary struct {
	shard.QueueSummary
	// HeldBack reports pending messages in a slice that is at its share of max_active, and Free those in one that is not.
	HeldBack, Free bool
}

// HasRoom reports whether max_active lets a pull have a message.
func (s *QueueSummary) HasRoom() bool {
	return s.MaxActive == 0 || (s.Counts.Active < int64(s.MaxActive) && (s.Free || !s.HeldBack))
}

// Summary looks at a queue.
func (s *Session) Summary(ctx context.Context, namespace, name string) (QueueSummary, error) {
	g := s.Namespace(namespace)
	sum, err := callSummary.run(ctx, g, name)
	if err != nil || !g.IsWide() { // most of a subscriber's channels name no queue, which any slice can tell
		return sum, err
	}
	others, err := callSummary.fromOthers(ctx, g, name)
	if err != nil {
		return QueueSummary{}, err
	}
	for _, own := range others {
		sum.Counts.Add(own.Counts)
		sum.HeldBack, sum.Free = sum.HeldBack || own.HeldBack, sum.Free || own.Free
		if own.LastUsed.After(sum.LastUsed) {
			sum.LastUsed = own.LastUsed
		}
	}
	return sum, nil
}

var callSummary = declareCall("summary", func(ctx context.Context, g Guard, name string) (summary QueueSummary, err error) {
	q := g.queue(name)
	if err := q.checkConsume(ctx); err != nil {
		return summary, err
	}
	err = q.q.view(ctx, func(v shard.View, n machine.Namespace) error {
		found, err := n.Queue(name)
		if err == nil {
			summary.QueueSummary = v.Summary(found)
		}
		return err
	})
	if share := slice.Share(g.n.b.Slice(), summary.MaxActive); summary.Counts.Pending > 0 {
		summary.HeldBack = share > 0 && summary.Counts.Active >= int64(share)
		summary.Free = !summary.HeldBack
	}
	return summary, err
})

// PullOne leases a message without waiting, and tells its history as well. It
// returns nil if there is none to be had.
func (s *Session) PullOne(ctx context.Context, namespace, name string) (*api.QueuedMessage, error) {
	g := s.Namespace(namespace)
	if g.IsWide() {
		return g.pullOneAcross(ctx, name)
	}
	guarded := g.queue(name)
	pulled, err := guarded.Pull(ctx, api.PullOptions{})
	if len(pulled) == 0 {
		return nil, err
	}
	return s.b.inspector.Leased(s.b.shard.Provisional(ctx), guarded.q.fullName(), &pulled[0]), nil
}

func (g Guard) pullOneAcross(ctx context.Context, name string) (*api.QueuedMessage, error) {
	pulled, err := g.widened().QueueNamed(name).Pull(ctx, api.PullOptions{})
	if len(pulled) == 0 {
		return nil, err
	}
	d := &pulled[0]
	at := g.n.b.sliceLeader(slice.OfReceipt(&d.Receipt, g.n.b.Slice().Width))
	standing, err := callStanding.in(ctx, at, g, leaseQuery{name, d.ID, d.Receipt, d.Attempt})
	if err != nil { // it is leased, so it is handed out without its history
		standing = api.Standing{State: api.StateActive, Attempt: d.Attempt}
	}
	return &api.QueuedMessage{Record: d.Record, Standing: standing}, nil
}

type leaseQuery struct {
	Queue   string
	ID      api.ID
	Receipt api.Receipt
	Attempt int
}

var callStanding = declareCall("standing", func(ctx context.Context, g Guard, lease leaseQuery) (api.Standing, error) {
	q, b := g.queue(lease.Queue), g.n.b
	if err := q.checkConsume(ctx); err != nil {
		return api.Standing{}, err
	}
	d := &api.Delivery{Record: api.Record{ID: lease.ID}, Receipt: lease.Receipt, Attempt: lease.Attempt}
	return b.inspector.Leased(b.shard.Provisional(ctx), q.q.fullName(), d).Standing, nil
})

// QueueWatcher is a [shard.QueueWatcher] for one client. It is for one goroutine at a time.
type QueueWatcher struct {
	own       *shard.QueueWatcher
	session   *Session
	namespace string
	// notices come from the other slices' feeds. Both are nil unless the namespace is wide.
	notices *live.Buffer
	cancels map[string]func()
}

// NewQueueWatcher returns one. It must forget its queues, and then be closed.
func (s *Session) NewQueueWatcher(namespace string) *QueueWatcher {
	w := &QueueWatcher{own: shard.NewQueueWatcher(s.b.shard, s.b.namespace(namespace).name), session: s, namespace: namespace}
	if s.Namespace(namespace).IsWide() {
		w.notices, w.cancels = live.NewBuffer(0, nil), map[string]func(){}
	}
	return w
}

// Watch adds a queue. [Guard.AwaitListening] must follow.
func (w *QueueWatcher) Watch(name string) {
	w.own.Watch(name)
	if w.notices != nil && w.cancels[name] == nil && name != "" {
		w.cancels[name] = w.session.b.interests.Subscribe((&interest{queue: name}).encode(), w.notices, "")
	}
}

// Forget undoes Watch.
func (w *QueueWatcher) Forget(name string) {
	w.own.Forget(name)
	if cancel := w.cancels[name]; cancel != nil {
		cancel()
		delete(w.cancels, name)
	}
}

// Ready yields when there may be events to take.
func (w *QueueWatcher) Ready() <-chan struct{} { return w.own.Ready() }

// ReadyElsewhere is Ready for the events of other slices.
func (w *QueueWatcher) ReadyElsewhere() <-chan struct{} {
	if w.notices == nil {
		return nil
	}
	return w.notices.Ready()
}

// Take returns the events of the queues that send notices, and that the client may use.
func (w *QueueWatcher) Take(ctx context.Context) ([]shard.ReadyEvent, error) {
	events, err := w.own.Take(ctx)
	events = slices.DeleteFunc(events, func(e shard.ReadyEvent) bool { return !e.Traits.SendsNotices })
	if err == nil && w.notices != nil {
		var room [256]*api.Record
		for _, r := range room[:w.notices.Take(room[:])] {
			events = append(events, shard.ReadyEvent{Queue: r.Topic, IDs: []api.ID{r.ID}})
		}
		err = w.notices.Err()
	}
	guard := w.session.Namespace(w.namespace)
	return slices.DeleteFunc(events, func(e shard.ReadyEvent) bool {
		_, isWatched := w.cancels[e.Queue]
		return (w.notices != nil && !isWatched) || guard.MayConsume(ctx, e.Queue) != nil
	}), err
}

// Close gives back its memory.
func (w *QueueWatcher) Close() {
	if w.notices != nil {
		_ = w.notices.Close() // it cannot fail
	}
}
