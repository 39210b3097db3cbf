package broker

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/base/budget"
	"github.com/fanlog/fanlog/internal/delivery/live"
	"github.com/fanlog/fanlog/internal/rules/route"
	"github.com/fanlog/fanlog/internal/shard"
	"github.com/fanlog/fanlog/internal/storage/codec"
)

// A slice keeps a [live.Feed] for each other slice that has subscribers. That one tells it what they want, and
// polls it. Both calls are numbered, so that they are safe to repeat. A feed ends with either slice's leader.

const (
	// feedPollTime is how long a poll waits for messages.
	feedPollTime = 5 * time.Second
	// feedLife is how long a feed outlasts the start of its last call.
	feedLife = 3 * feedPollTime
)

type (
	// feedCall is the head of either call. Name is new for each feed of the slice From.
	feedCall struct {
		From   int
		Name   string
		Number uint64
	}
	// feedUpdate opens its feed if it is the first.
	feedUpdate struct {
		feedCall
		Changes []live.Change
	}
)

var errNoFeed = api.ErrUnavailable.Withf("it has a new leader, or has not heard from this shard for too long")

// feeds has the newest of each other slice.
type feeds struct {
	mu   sync.Mutex
	from map[int]*feed
}

type feed struct {
	*live.Feed
	name    string
	expiry  *time.Timer
	release context.CancelFunc
	watcher *shard.QueueWatcher

	mu     sync.Mutex
	closed bool
	// watched has the interests in the notices of queues.
	watched map[string]live.InterestID
	// The last answer to each call is kept with its number.
	updates, polls uint64
	refused        []live.InterestID
	batch          []byte
	account        budget.Account // for that
}

var callUpdateFeed = declareCall("feed.update", func(_ context.Context, g Guard, u feedUpdate) ([]live.InterestID, error) {
	f, err := g.findFeed(u.feedCall, u.Number == 1)
	if err != nil {
		return nil, err
	}
	return f.update(u)
})

// callPollFeed returns the batch with the call's number, or nothing if that is not there yet.
var callPollFeed = declareCall("feed.poll", func(ctx context.Context, g Guard, c feedCall) ([]byte, error) {
	f, err := g.findFeed(c, false)
	if err != nil {
		return nil, err
	}
	return f.poll(ctx, c.Number)
})

func (g Guard) findFeed(c feedCall, opens bool) (*feed, error) {
	all := &g.n.b.feeds
	all.mu.Lock()
	defer all.mu.Unlock()
	f := all.from[c.From]
	switch {
	case f != nil && f.name == c.Name:
		f.expiry.Reset(feedLife)
		return f, nil
	case !opens || !g.IsWide():
		return nil, errNoFeed
	case f != nil:
		f.close()
	case all.from == nil:
		all.from = map[int]*feed{}
	}
	f = g.n.newFeed(c.Name)
	all.from[c.From] = f
	return f, nil
}

func (n namespace) newFeed(name string) *feed {
	f := &feed{Feed: n.b.live.NewFeed(n.name), name: name, watcher: shard.NewQueueWatcher(n.b.shard, n.name), watched: map[string]live.InterestID{}}
	f.account.Pool = n.b.Buffers()
	lasting, end := context.WithCancel(n.b.shard.Context())
	f.expiry, f.release = time.AfterFunc(feedLife, end), end
	context.AfterFunc(lasting, f.close)
	return f
}

func (f *feed) close() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.expiry.Stop()
	f.release()
	f.Close()
	for name := range f.watched {
		f.watcher.Forget(name)
	}
	f.closed, f.watched, f.batch = true, nil, nil
	f.account.Close()
}

// update returns the interests that the broker has no memory for.
func (f *feed) update(u feedUpdate) ([]live.InterestID, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.closed {
		return nil, errNoFeed
	}
	if u.Number <= f.updates {
		return f.refused, nil
	}
	var refused []live.InterestID
	for _, c := range u.Changes {
		switch err := f.change(c); {
		case budget.IsExhausted(err):
			refused = append(refused, c.ID)
		case err != nil:
			return nil, err
		}
	}
	f.updates, f.refused = u.Number, refused
	return refused, nil
}

func (f *feed) change(c live.Change) error {
	var in interest
	if err := codec.Decode(c.Spec, in.code); err != nil {
		return err
	}
	switch {
	case in.queue == "":
		selector, err := route.Compile(in.spec)
		if err != nil {
			return err
		}
		return f.Set(c.ID, selector, c.Subscribers)
	case c.Subscribers > 0:
		f.watched[in.queue] = c.ID
		f.watcher.Watch(in.queue)
	case f.watched[in.queue] == c.ID:
		delete(f.watched, in.queue)
		f.watcher.Forget(in.queue)
	}
	return nil
}

func (f *feed) poll(ctx context.Context, number uint64) ([]byte, error) {
	waiting, cancel := context.WithTimeout(ctx, feedPollTime)
	defer cancel()
	for hasNotices := false; ; {
		select {
		case <-f.watcher.Ready():
			hasNotices = true
		default:
		}
		batch, err := f.take(ctx, number, hasNotices)
		if batch != nil || err != nil || waiting.Err() != nil {
			return batch, err
		}
		hasNotices = false
		select {
		case <-f.Ready():
		case <-f.watcher.Ready():
			hasNotices = true
		case <-waiting.Done():
		}
	}
}

func (f *feed) take(ctx context.Context, number uint64, hasNotices bool) ([]byte, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.closed {
		return nil, errNoFeed
	}
	if hasNotices {
		if err := f.addNotices(ctx); err != nil {
			return nil, err
		}
	}
	if number == f.polls && f.batch != nil {
		return f.batch, nil
	}
	if number <= f.polls {
		return nil, api.ErrUnavailable.Withf("a later poll has overtaken this one")
	}
	f.batch = nil
	f.account.Shrink(0)
	batch, err := f.Take()
	if errors.Is(err, api.ErrClosed) {
		err = errNoFeed
	}
	if err != nil || len(batch.Records)+len(batch.Lost) == 0 {
		return nil, err
	}
	f.polls, f.batch = number, codec.Encode(nil, func(c *codec.Coder) { codeBatch(c, &batch) })
	f.account.Hold(int64(len(f.batch)))
	return f.batch, nil
}

// addNotices sends each as a record that has only the queue's name for its topic, and the message's id.
func (f *feed) addNotices(ctx context.Context) error {
	events, err := f.watcher.Take(ctx)
	for _, e := range events {
		if !e.Traits.SendsNotices {
			continue
		}
		for _, id := range e.IDs {
			f.Send(f.watched[e.Queue], &api.Record{Topic: e.Queue, ID: id})
		}
	}
	return err
}
