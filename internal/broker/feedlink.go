package broker

import (
	"context"
	"crypto/rand"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/base/backoff"
	"github.com/fanlog/fanlog/internal/delivery/live"
	"github.com/fanlog/fanlog/internal/rules/route"
	"github.com/fanlog/fanlog/internal/rules/slice"
	"github.com/fanlog/fanlog/internal/storage/codec"
)

// A subscriber to a whole wide namespace is kept, and judged, in one slice. It hears the others through their
// feeds, which all of that slice's subscribers share. On a broker that runs alone it is simply in each one's hub.

const (
	// listenTime is how long a new subscription waits for a slice that does not answer, which outlasts an election.
	listenTime = 10 * time.Second
	// feedLinger is the least that a feed outlasts its last subscriber.
	feedLinger = 10 * time.Second
)

// ErrBreak ends a subscription whose client cannot be told in another way that it may have missed messages.
var ErrBreak = api.ErrUnavailable.Withf("a shard of the namespace has been out of reach or has changed its leader, so messages may have been missed: subscribe again")

// listen is [live.Hub.SubscribeTagged] for all that the client has named. [Guard.AwaitListening] must follow.
func (g Guard) listen(spec route.Spec, selector *route.Selector, buffer *live.Buffer, tag string) (cancel func()) {
	b, name := g.n.b, strings.Clone(g.n.name)
	cancel = b.live.SubscribeTagged(name, selector, buffer, tag)
	if !g.IsWide() {
		return cancel
	}
	cancels := []func(){cancel}
	others, err := b.otherSlicesAtHand()
	if err != nil {
		buffer.Fail(err)
	}
	for _, other := range others {
		cancels = append(cancels, other.live.SubscribeTagged(name, selector, buffer, tag))
	}
	if b.shard.IsReplica() {
		cancels = append(cancels, b.interests.Subscribe((&interest{spec: spec}).encode(), buffer, tag))
	}
	return func() {
		for _, cancel := range cancels {
			cancel()
		}
	}
}

// otherSlicesAtHand returns all of them, or in a cluster none.
func (b *Broker) otherSlicesAtHand() (others []*Broker, _ error) {
	for index := range b.Slice().Width {
		if b.shard.IsReplica() || index == b.Slice().Index {
			continue
		}
		id := b.sliceLeader(index).Shard
		other, err := b.Local(id)
		if err == nil && id == RootShard {
			err = api.ErrUnavailable.Withf("the namespace is being deleted")
		}
		if err != nil {
			return nil, err
		}
		others = append(others, other)
	}
	return others, nil
}

// sliceLeader is for a call to a slice of the broker's own namespace.
func (b *Broker) sliceLeader(index int) Callee {
	id, _ := b.Locate(slice.Slice{Index: index, Width: b.Slice().Width}.Name(b.options.part.namespace))
	return Callee{Shard: id}
}

// AwaitListening returns once the client's subscriptions hear all of the namespace, and its publishers count them.
func (g Guard) AwaitListening(ctx context.Context) error {
	if !g.IsWide() {
		return nil
	}
	b := g.n.b
	if _, err := b.otherSlicesAtHand(); err != nil {
		return err
	}
	waiting, cancel := context.WithTimeout(ctx, listenTime)
	defer cancel()
	defer context.AfterFunc(b.shard.Context(), cancel)()
	err := b.interests.Await(waiting)
	if err == nil {
		return nil
	}
	if stopped := b.shard.Running(ctx); stopped != nil {
		return stopped
	}
	return api.ErrUnavailable.Withf("a subscription needs every shard of namespace %q, so try again: %v", g.n.name, err)
}

// startLinks has a goroutine for each other slice, which waits while there are no subscribers.
func (b *Broker) startLinks() {
	for step, link := range b.interests.Links() {
		b.shard.Go(func() { b.runLink(link, (b.Slice().Index+1+step)%b.Slice().Width) })
	}
}

func (b *Broker) runLink(link *live.Link, index int) {
	ctx := b.shard.Context()
	for pause := backoff.ForConnecting(); ctx.Err() == nil; {
		if !link.Begin() {
			select {
			case <-link.Changed():
			case <-ctx.Done():
			}
			continue
		}
		f := follower{b: b, link: link, index: index, name: rand.Text()}
		if err := f.run(ctx); err != nil && ctx.Err() == nil {
			link.Break(fmt.Errorf("slice %d: %w", index, err))
			pause.Wait(ctx)
		}
	}
}

// follower is the far end of one feed.
type follower struct {
	b     *Broker
	link  *live.Link
	index int
	name  string
}

// run returns nil once nobody needs the feed, and else why it has ended.
func (f follower) run(ctx context.Context) error {
	var polling sync.WaitGroup
	defer polling.Wait()
	ctx, end := context.WithCancelCause(ctx)
	defer end(nil)
	for number := uint64(1); ctx.Err() == nil; {
		if update := f.link.Next(); len(update.Changes) > 0 {
			refused, err := callFeed(ctx, f, callUpdateFeed, feedUpdate{f.head(number), update.Changes})
			if err != nil {
				end(err)
				break
			}
			f.link.Confirm(update, refused)
			if number == 1 {
				polling.Go(func() { end(f.poll(ctx)) })
			}
			number++
		}
		select {
		case <-f.link.Changed():
		case <-ctx.Done():
		case <-time.After(feedLinger):
			if f.link.Retire() {
				return nil
			}
		}
	}
	return context.Cause(ctx)
}

func (f follower) poll(ctx context.Context) error {
	for number := uint64(1); ctx.Err() == nil; {
		coded, err := callFeed(ctx, f, callPollFeed, f.head(number))
		if err != nil {
			return err
		}
		if coded == nil {
			continue
		}
		var batch live.Batch
		if err := codec.Decode(coded, func(c *codec.Coder) { codeBatch(c, &batch) }); err != nil {
			return err
		}
		f.b.interests.Deliver(batch)
		number++
	}
	return nil
}

func (f follower) head(number uint64) feedCall { return feedCall{f.b.Slice().Index, f.name, number} }

func callFeed[In, Out any](ctx context.Context, f follower, call remoteCall[In, Out], in In) (Out, error) {
	ctx, cancel := context.WithTimeout(ctx, feedLife)
	defer cancel()
	return call.in(ctx, f.b.sliceLeader(f.index), f.b.Guard(f.b.auth.Owner(), f.b.options.part.namespace), in)
}
