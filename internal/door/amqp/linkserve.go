package amqp

import (
	"context"
	"encoding/json"
	"strings"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/base/budget"
	"github.com/fanlog/fanlog/internal/broker"
	"github.com/fanlog/fanlog/internal/rules/access"
)

// This is the far end of a [link]: the channel of a connection that another slice's door has opened.

const (
	// maxAnswerBytes bounds the deliveries of one answer, beyond the first.
	maxAnswerBytes = 1 << 20
	// firstFit is how many a guest pulls at most before anything is known of their size.
	firstFit = 64
)

// guest is a consumer whose home is another slice.
type guest struct {
	*broker.Consumer
	ctx    context.Context
	cancel context.CancelCauseFunc
	// fit is about how many of its messages an answer has room for.
	fit int
}

// guestName says which consumer a method is about. The first to name one makes it.
type guestName struct {
	number          uint64
	queue, consumer string
}

func (n guestName) write(w writer) writer {
	return w.longLong(n.number).longString(n.queue).longString(n.consumer)
}

func (r *reader) guestName() guestName {
	return guestName{r.LongLong(), strings.Clone(r.LongString()), strings.Clone(r.LongString())}
}

func (ch *channel) serveLinkMethod(id methodID, r *reader) error {
	number := r.LongLong()
	switch id {
	case linkWatch, linkPull:
		name, count := r.guestName(), int(r.Short())
		ch.serveGuest(id, number, name, count)
	case linkGet:
		ch.getForLink(number, r.guestName())
	case linkDecline:
		if g := ch.guests[r.guestName().number]; g != nil {
			g.Decline()
		}
	case linkLeave:
		ch.dismiss(r.guestName().number)
	case linkSettle:
		for r.Rest != "" {
			outcome, first, end := broker.Outcome(r.Octet()), r.LongLong(), r.LongLong()
			ch.settle(ch.unacked.list[ch.unacked.search(first):ch.unacked.search(end)], outcome, nil)
		}
	case linkPublish:
		ch.publishForLink(number, r)
	case linkInbox:
		_, open := ch.server.inboxes.Load(r.ShortString())
		ch.send(ch.beginAnswer(number, nil).bit(open))
	case linkRenew:
		var voucher access.Voucher
		if json.Unmarshal([]byte(r.LongString()), &voucher) == nil {
			ch.session.Identity().Renew(ch.server.broker.Auth().Redeem(&voucher))
		}
	case linkSync:
		ch.send(ch.beginAnswer(number, ch.catchUp()))
	}
	if !r.Done() {
		return errMalformed
	}
	return nil
}

func (ch *channel) beginAnswer(number uint64, refusal error) writer {
	return ch.reply(linkAnswer).longLong(number).refusal(refusal)
}

// serveGuest starts a watch or a pull.
func (ch *channel) serveGuest(id methodID, number uint64, name guestName, count int) {
	ch.propose()
	g, err := ch.admit(name)
	switch {
	case err != nil:
		ch.send(ch.beginAnswer(number, err))
	case id == linkPull:
		limit := min(count, g.fit)
		ch.pullForLink(number, &deliveries{queue: g.FoundQueue}, &g.fit, func(ctx context.Context, d *deliveries) error { return g.Take(ctx, limit, d.add) })
	default:
		ch.tasks.Go(func() {
			err := g.AwaitInvitation(g.ctx, count)
			ch.mu.Lock()
			defer ch.unlock()
			ch.send(ch.beginAnswer(number, err))
		})
	}
}

func (ch *channel) admit(name guestName) (*guest, error) {
	if g := ch.guests[name.number]; g != nil && g.ctx.Err() == nil {
		return g, nil
	}
	ch.dismiss(name.number)
	q, err := ch.guard.FindQueue(ch.server.broker.Provisional(ch.ctx), name.queue)
	if err == nil {
		err = ch.keepIdle(consumerCost)
	}
	if err != nil {
		return nil, err
	}
	g := &guest{fit: firstFit}
	g.ctx, g.cancel = context.WithCancelCause(ch.ctx)
	if ch.guests == nil {
		ch.guests = map[uint64]*guest{}
	}
	ch.guests[name.number] = g
	g.Consumer, err = q.Stand(broker.Standing{Name: name.consumer, Roams: true, IsGuest: true, Deleted: func() { g.cancel(api.ErrNotFound) }})
	if err != nil {
		ch.dismiss(name.number)
	}
	return g, err
}

// dismiss ends a guest, if it is there. The channel keeps its deliveries.
func (ch *channel) dismiss(number uint64) {
	if g := ch.guests[number]; g != nil {
		delete(ch.guests, number)
		g.cancel(nil)
		g.Leave(false)
		ch.letGo(consumerCost)
	}
}

func (ch *channel) getForLink(number uint64, name guestName) {
	ch.pullForLink(number, &deliveries{byGet: true}, new(int), func(ctx context.Context, d *deliveries) (err error) {
		d.queue, err = ch.guard.FindQueue(ch.server.broker.Provisional(ctx), name.queue)
		if err != nil {
			return err
		}
		return d.queue.Hold(ctx, name.consumer, d.add)
	})
}

// pullForLink pulls on another goroutine, and answers. It keeps fit up to date.
func (ch *channel) pullForLink(number uint64, d *deliveries, fit *int, pull func(context.Context, *deliveries) error) {
	if !ch.account.Cover(ch.kept) { // it gets no more until it has settled some, or memory is free
		ch.send(ch.beginAnswer(number, budget.ErrExhausted))
		return
	}
	ch.tasks.Go(func() {
		request := ch.server.broker.Buffers().NewRequest(ch.conn.out.Holder())
		defer request.Close()
		err := pull(budget.With(ch.ctx, request), d)
		ch.mu.Lock()
		defer ch.unlock()
		sent := ch.answerPull(number, d.list, err)
		if sent < len(d.list) {
			*fit = max(sent, 1)
		} else if sent == *fit {
			*fit = min(sent+sent/2+1, maxPull)
		}
		var unsent settlements
		for i := sent; i < len(d.list); i++ {
			unsent.add(d.list[i].receipt, broker.Unsent)
		}
		ch.settleNow(&unsent)
		clear(d.list)
		d.release()
	})
}

// answerPull sends the first of some deliveries, and counts those. Each is
//
//	tag:8  redelivered:1  exchange  key  properties  body
func (ch *channel) answerPull(number uint64, list []delivery, err error) (sent int) {
	if ch.closed {
		return 0
	}
	if len(list) > 0 {
		err = nil
	}
	w := ch.beginAnswer(number, err)
	for ; sent < len(list) && len(w.buf)-w.start < maxAnswerBytes; sent++ {
		d := &list[sent]
		ch.unacked.lastTag++
		ch.remember(d.receipt, nil)
		w = w.longLong(ch.unacked.lastTag).bit(d.redelivered).shortString(d.exchange).shortString(d.key).longString(d.properties).longString(view(d.body))
	}
	ch.send(w)
	return sent
}
