package amqp

import (
	"context"
	"slices"
	"sync"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/base/budget"
	"github.com/fanlog/fanlog/internal/broker"
	"github.com/fanlog/fanlog/internal/protocol/amqpform"
	"github.com/fanlog/fanlog/internal/protocol/wire"
	"github.com/fanlog/fanlog/internal/storage/envelope"
)

// In a wide namespace a message stays in its connection's slice, unless its key or its reply address names another.
// Then it goes there by a link, and not by the outbox, so that its publisher hears of a full queue or of no route.

// scattered is the outcomes of messages that have gone to several slices.
type scattered struct {
	parts  []outcomes // by slice, and nil for one that has got none
	places []placeInPart
}

type placeInPart struct{ slice, place int }

// scatter publishes each message in the slice that is given for it. It lets go of the lock while it opens a link.
func (c *conn) scatter(ctx context.Context, messages []api.Message, indexes []int) outcomes {
	s := &scattered{parts: make([]outcomes, c.links.home.Width), places: make([]placeInPart, len(messages))}
	parts := make([][]api.Message, len(s.parts))
	for i, index := range indexes {
		s.places[i] = placeInPart{index, len(parts[index])}
		parts[index] = append(parts[index], messages[i])
	}
	for index, part := range parts {
		switch {
		case part == nil:
		case index == c.links.home.Index:
			s.parts[index] = c.publishHere(ctx, part)
		default:
			s.parts[index] = c.publishIn(index, part)
		}
	}
	return s
}

func (s *scattered) ready() bool {
	return !slices.ContainsFunc(s.parts, func(part outcomes) bool { return part != nil && !part.ready() })
}

func (s *scattered) await(ctx context.Context) error {
	for _, part := range s.parts {
		if part == nil {
			continue
		}
		if err := part.await(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (s *scattered) Of(place int) (*api.PublishResult, error) {
	at := s.places[place]
	return s.parts[at.slice].Of(at.place)
}

// linkedOutcomes are those of messages that have gone by a link.
type linkedOutcomes struct {
	*call
	read sync.Once
	each []linkedOutcome
}

type linkedOutcome struct {
	routed  bool
	refusal error
}

func (c *conn) publishIn(index int, messages []api.Message) outcomes {
	l, err := c.links.ifUp(index), error(nil)
	if l == nil {
		c.unlocked(func() { l, err = c.links.reach(c.links.open, index) })
	}
	if err != nil {
		refused := &call{done: make(chan struct{}), err: err}
		close(refused.done)
		return &linkedOutcomes{call: refused}
	}
	c.links.touch(l)
	return &linkedOutcomes{call: l.ask(linkPublish, func(w writer) writer {
		for i := range messages {
			m := &messages[i]
			w = w.longString(m.Topic).longString(m.Queue).longString(string(m.Envelope)).longString(view(m.Value))
		}
		return w
	})}
}

func (o *linkedOutcomes) ready() bool { return isClosed(o.done) }

func (o *linkedOutcomes) await(ctx context.Context) error {
	select {
	case <-o.done:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Of tells only whether anything has taken the message.
func (o *linkedOutcomes) Of(place int) (*api.PublishResult, error) {
	if o.err != nil {
		return nil, o.err
	}
	o.read.Do(func() {
		var r reader
		for r.Rest = o.result; r.Rest != ""; {
			one := linkedOutcome{refusal: r.refusal()}
			if one.refusal == nil {
				r.bits(&one.routed)
			}
			o.each = append(o.each, one)
		}
	})
	return &api.PublishResult{Stored: o.each[place].routed}, o.each[place].refusal
}

// publishForLink is the far end of [conn.publishIn]. The home has judged the properties, and has paced the client.
func (ch *channel) publishForLink(number uint64, r *reader) {
	var messages []api.Message
	for r.Rest != "" {
		m := api.Message{Topic: r.LongString(), Queue: r.LongString(), Envelope: api.Envelope(r.LongString()), Value: bytesOf(r.LongString())}
		encoded, _ := envelope.AMQP(m.Envelope)
		p, _ := amqpform.ParseProperties(encoded)
		ttl, _ := expirationOf(&p)
		describe(&m, &p, ttl)
		messages = append(messages, m)
	}
	defer ch.request.Reset()
	each := ch.session.PublishEach(budget.With(ch.server.Alive, ch.request), ch.namespace(), messages)
	ch.note(each.Decided)
	ch.writing().Reserve(&publishAnswer{number, len(messages), each}, len(messages)*messageCost/4)
}

// publishAnswer keeps a place among a link's answers.
type publishAnswer struct {
	number uint64
	count  int
	each   *broker.Outcomes
}

func (a *publishAnswer) Ready() bool { return a.each.Decided.Ready() }

func (a *publishAnswer) Keep(to *wire.Writer) {
	_, _ = a.each.Decided.Wait(context.Background()) // it is never refused
	w := beginMethod(to.Buf, linkChannel, linkAnswer).longLong(a.number).refusal(nil)
	for place := range a.count {
		result, err := a.each.Of(place)
		w = w.refusal(err)
		if err == nil {
			w = w.bit(isRouted(result))
		}
	}
	to.Buf = w.end()
}
