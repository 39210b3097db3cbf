package broker

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"strings"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/base/cause"
	"github.com/fanlog/fanlog/internal/delivery/live"
	"github.com/fanlog/fanlog/internal/rules/route"
	"github.com/fanlog/fanlog/internal/rules/slice"
)

// Inbox is a subscription to a new reply address. Whoever is told the address can publish to it, without
// any right. No other subscription, and no queue, gets those messages, so once it is closed they go nowhere.
type Inbox struct {
	Address string
	*live.Buffer
}

// OpenInbox returns one that the caller must close. It fails if the client loses its login.
func (g Guard) OpenInbox() (Inbox, error) {
	address, stop, release := g.n.b.newReplyAddress(), func() {}, func() {}
	buffer := live.NewBuffer(0, func() {
		stop()
		release()
	})
	permit, err := g.who.Permit(g.MayEnter, buffer.Fail)
	if err != nil {
		return Inbox{}, err
	}
	stop, release = g.n.b.live.Subscribe(strings.Clone(g.n.name), route.Inbox(address), buffer), permit
	return Inbox{address, buffer}, nil
}

// newReplyAddress returns one that leads to this shard.
func (b *Broker) newReplyAddress() string {
	for own := b.Slice(); ; {
		if address := route.ReplyAddress(rand.Text()); !own.IsWide() || slice.OfKey([]byte(address), own.Width) == own.Index {
			return address
		}
	}
}

// isReply reports whether a message is for an inbox.
func isReply(m *api.Message) bool { return route.IsReplyAddress(m.Topic) && m.Queue == "" }

// Request implements [api.Broker]. It takes only the right to publish the message.
func (g Guard) Request(ctx context.Context, m api.Message) (api.Record, error) {
	if m.ReplyTo != "" {
		return api.Record{}, api.ErrInvalid.Withf("a request gets its reply_to from the broker: leave it out, or just publish")
	}
	if _, bounded := ctx.Deadline(); !bounded {
		var cancel func()
		ctx, cancel = context.WithTimeout(ctx, api.DefaultRequestTimeout)
		defer cancel()
	}
	inbox, err := g.OpenInbox()
	if err != nil {
		return api.Record{}, err
	}
	defer inbox.Close()
	m.ReplyTo, m.CorrelationID = inbox.Address, cmp.Or(m.CorrelationID, strings.ToLower(rand.Text()))
	result, err := g.Publish(ctx, m)
	if errors.Is(err, context.DeadlineExceeded) {
		err = cause.ErrReplyTimeout
	}
	if err != nil {
		return api.Record{}, err
	}
	reply, err := inbox.awaitReply(ctx, result)
	g.n.b.inspector.Traffic.Requests.Add(1)
	if err != nil {
		g.n.b.inspector.Traffic.Unanswered.Add(1)
	}
	return reply, err
}

func (in Inbox) awaitReply(ctx context.Context, request api.PublishResult) (api.Record, error) {
	switch {
	case request.Duplicate:
		return api.Record{}, api.ErrNoReply.Withf("the request repeats a dedup_id, so no worker gets it again: give it a new one")
	case !request.Stored && request.Subscribers == 0:
		return api.Record{}, api.ErrNoReply.Withf(`no queue, subscriber or created topic took the request, so nobody can reply: start a worker, or ask "fanlog why"`)
	}
	reply, err := in.Next(ctx)
	switch {
	case errors.Is(err, context.DeadlineExceeded):
		return reply, cause.ErrReplyTimeout
	case err != nil:
		return reply, cause.Tag(err, api.ErrOutcomeUnknown.Withf("the request was published, but the wait for its reply has ended: %v", err))
	}
	return reply, nil
}
