package amqp

import (
	"context"
	"errors"
	"math/rand/v2"
	"sync"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/base/backoff"
	"github.com/fanlog/fanlog/internal/base/budget"
	"github.com/fanlog/fanlog/internal/broker"
)

// watchCost is about what a consumer takes in memory for each slice of its queue.
const watchCost = 4 << 10

// roaming is a consumer's way through the slices of a wide queue. It pulls from one at a time, in turn, and
// never waits with a pull, so it takes no more than its credit. A slice that has nothing, or is away,
// is watched until that invites it.
type roaming struct {
	links *links
	home  *broker.Consumer
	name  guestName
	// watching ends the watches, which watches counts.
	watching context.Context
	stop     context.CancelFunc
	watches  sync.WaitGroup
	// news has a token when a watch has ended.
	news chan struct{}

	mu      sync.Mutex
	watched []bool
	turn    int
	// idle reports that it has credit, and waits for an invitation.
	idle bool
}

// newRoaming is for the holder of the connection's lock.
func (ls *links) newRoaming(ctx context.Context, home *broker.Consumer, name string) *roaming {
	ls.lastGuest++
	r := &roaming{
		links: ls, home: home, name: guestName{ls.lastGuest, home.Name, name},
		news: make(chan struct{}, 1), watched: make([]bool, ls.home.Width), turn: ls.home.Index,
	}
	r.watching, r.stop = context.WithCancel(budget.With(ctx, nil))
	return r
}

// leave takes it off the other slices. It does nothing on nil.
func (r *roaming) leave() {
	if r == nil {
		return
	}
	r.stop()
	r.watches.Wait()
	for index := range r.watched {
		if l := r.links.ifUp(index); l != nil {
			l.tell(linkLeave, r.name.write)
		}
	}
}

// pull takes up to limit messages of one slice.
func (r *roaming) pull(ctx context.Context, limit int, waits bool, d *deliveries) error {
	for ctx.Err() == nil {
		index := r.next(waits)
		switch {
		case index < 0 && !waits: // the invitation to what its own connection has published may still be on its way
			return r.home.Take(ctx, limit, d.add)
		case index < 0:
			select {
			case <-r.news:
			case <-ctx.Done():
			}
			continue
		}
		err := r.take(ctx, index, limit, d)
		if err != nil && !r.passes(index, err) {
			return err
		}
		if d.count < limit {
			r.watch(index, limit, err != nil)
		}
		if d.count > 0 {
			return nil
		}
	}
	return ctx.Err()
}

// next returns the slice whose turn it is among those that are not watched, or -1.
func (r *roaming) next(waits bool) int {
	r.mu.Lock()
	defer r.mu.Unlock()
	for step := range r.watched {
		if index := (r.turn + step) % len(r.watched); !r.watched[index] {
			r.turn, r.idle = index+1, false
			return index
		}
	}
	r.idle = waits
	return -1
}

// passes reports an error that leaves the consumer to the other slices for now. Its home tells whether the queue is there.
func (r *roaming) passes(index int, err error) bool {
	return index != r.links.home.Index && (api.IsTransient(err) || errors.Is(err, api.ErrNotFound))
}

func (r *roaming) take(ctx context.Context, index, limit int, d *deliveries) error {
	if index == r.links.home.Index {
		return r.home.Take(ctx, limit, d.add)
	}
	l := r.links.ifUp(index)
	if l == nil {
		return nil // its watch opens it
	}
	return l.pull(ctx, linkPull, func(w writer) writer { return r.name.write(w).short(uint16(limit)) }, d)
}

// watch leaves a slice out until it invites the consumer.
func (r *roaming) watch(index, wants int, failed bool) {
	r.mu.Lock()
	r.watched[index] = true
	r.mu.Unlock()
	r.watches.Go(func() {
		pause := backoff.ForConnecting()
		if failed {
			budget.Pause(r.watching)
		}
		decline, err := r.awaitInvitation(index, wants)
		for r.passes(index, err) && r.watching.Err() == nil {
			pause.Wait(r.watching)
			decline, err = r.awaitInvitation(index, wants)
		}
		if r.watching.Err() != nil {
			return
		}
		if !r.accept(index) && err == nil { // any error is left for a pull to meet
			decline()
		}
		r.mu.Lock()
		r.watched[index] = false
		r.mu.Unlock()
		select {
		case r.news <- struct{}{}:
		default:
		}
	})
}

func (r *roaming) awaitInvitation(index, wants int) (decline func(), _ error) {
	if index == r.links.home.Index {
		return r.home.Decline, r.home.AwaitInvitation(r.watching, wants)
	}
	l, err := r.links.reach(r.watching, index)
	if err != nil {
		return nil, err
	}
	err = l.ask(linkWatch, func(w writer) writer { return r.name.write(w).short(uint16(wants)) }).wait(r.watching)
	return func() { l.tell(linkDecline, r.name.write) }, err
}

// accept gives a slice the next turn, unless the consumer is busy and would keep others waiting.
func (r *roaming) accept(index int) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !r.idle {
		return false
	}
	r.turn, r.idle = index, false
	return true
}

// get takes a message from any slice in which [broker.FoundQueue.Gather] has found one. They have equal chances, so none starves.
func (ls *links) get(ctx context.Context, q *broker.FoundQueue, consumer string, d *deliveries) (trouble error) {
	for _, index := range rand.Perm(len(q.Slices)) {
		if q.Slices[index].Pending == 0 {
			continue
		}
		err := ls.getFrom(ctx, index, q, consumer, d)
		switch {
		case d.count > 0:
			return nil
		case api.IsTransient(err):
			trouble = err
		case err != nil:
			return err
		}
	}
	return trouble
}

func (ls *links) getFrom(ctx context.Context, index int, q *broker.FoundQueue, consumer string, d *deliveries) error {
	if index == ls.home.Index {
		return q.Hold(ctx, consumer, d.add)
	}
	l, err := ls.reach(ctx, index)
	if err != nil {
		return err
	}
	return l.pull(ctx, linkGet, guestName{queue: q.Name, consumer: consumer}.write, d)
}

// pull makes a call whose answer is deliveries: see [channel.answerPull]. That is near, and not waiting for it would strand them.
func (l *link) pull(ctx context.Context, id methodID, write fields, d *deliveries) error {
	c := l.ask(id, write)
	<-c.done
	if c.err != nil || c.result == "" {
		return c.err
	}
	var r reader
	for r.Rest = c.result; r.Rest != ""; {
		one := delivery{receipt: receipt{broker.Held{Seq: broker.DeliverySeq(r.LongLong())}, l}}
		r.bits(&one.redelivered)
		one.exchange, one.key, one.properties, one.body = r.ShortString(), r.ShortString(), r.LongString(), bytesOf(r.LongString())
		d.list = append(d.list, one)
	}
	err := budget.From(ctx).NeedToDeliver(ctx, len(c.result)+messageCost*len(d.list))
	if err != nil {
		first := uint64(d.list[0].Seq)
		l.tell(linkSettle, tagRange{l, broker.Unsent, first, first + uint64(len(d.list))}.write)
		clear(d.list)
		d.list = d.list[:0]
	}
	d.count = len(d.list)
	return err
}
