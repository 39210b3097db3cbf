package broker

import (
	"cmp"
	"context"
	"errors"

	"github.com/fanlog/fanlog/api"
)

// Outcomes is what becomes of messages that are each published or refused by themselves.
type Outcomes struct {
	// Decided is ready once all outcomes are known. It is never refused.
	Decided *Pending

	batch *Pending
	parts []placed // has one for each message, unless they are all in batch
	// sessions has that of each message, if they are merged.
	sessions []*Session
}

// placed is a message's call, and its place in that.
type placed struct {
	call  *Pending
	place int
}

// EachInParts is [EachOf] for a caller that can propose any stretch of the messages. A batch that is too
// large goes in halves, so that the many queues of a wide fan-out still take their messages by the run.
func EachInParts(count int, batch func(from, to int) *Pending, single func(place int) *Pending) *Outcomes {
	whole := batch(0, count)
	if !errors.Is(whole.err, api.ErrTooLarge) {
		return EachOf(whole, count, single)
	}
	parts := make([]placed, count)
	var list func(p *Pending, from, to int)
	list = func(p *Pending, from, to int) {
		if middle := (from + to) / 2; middle > from && errors.Is(p.err, api.ErrTooLarge) {
			list(batch(from, middle), from, middle)
			list(batch(middle, to), middle, to)
			return
		}
		for place := from; place < to; place++ {
			parts[place] = placed{p, place - from}
			if p.err != nil {
				parts[place] = placed{single(place), 0}
			}
		}
	}
	list(whole, 0, count)
	return outcomesOf(parts)
}

// EachOf returns the outcomes of so many messages. If their batch was refused before it was
// proposed, single proposes each by itself.
func EachOf(batch *Pending, count int, single func(place int) *Pending) *Outcomes {
	if batch.err == nil {
		return &Outcomes{Decided: &Pending{call: batch.call, quiet: true}, batch: batch}
	}
	singles := make([]*Pending, count)
	for place := range singles {
		singles[place] = single(place)
	}
	return OneByOne(singles)
}

// OneByOne returns the outcomes of publishes of one message, which were proposed in order.
func OneByOne(singles []*Pending) *Outcomes {
	parts := make([]placed, len(singles))
	for i, single := range singles {
		parts[i].call = single
	}
	return outcomesOf(parts)
}

func outcomesOf(parts []placed) *Outcomes {
	o := &Outcomes{Decided: &Pending{quiet: true}, parts: parts}
	for _, part := range parts {
		o.Decided.call = cmp.Or(part.call.call, o.Decided.call)
	}
	return o
}

// Of returns the outcome of the message at that place, once it is decided.
func (o *Outcomes) Of(place int) (*api.PublishResult, error) {
	p := o.batch
	if p == nil {
		p, place = o.parts[place].call, o.parts[place].place
	}
	results, err := p.Wait(context.Background())
	if err == nil {
		err = p.refusalOf(place)
	}
	switch {
	case err == nil:
		return &results[place], nil
	case o.sessions != nil:
		return nil, discreet(o.sessions[place].Identity(), err)
	}
	return nil, discreet(p.who, err)
}

// refusalOf returns that of one message, in a publish that has been answered and goes a message at a time if it must.
func (p *Pending) refusalOf(place int) error {
	if p.call == nil {
		return nil
	}
	if result, _ := p.call.Wait(context.Background()); result.Published.Refusals != nil {
		return result.Published.Refusals[place]
	}
	return nil
}

// Await returns the same as an answer that is known.
func (o *Outcomes) Await(ctx context.Context, place int) *Pending {
	if _, err := o.Decided.Wait(ctx); err != nil {
		return Answered(nil, err)
	}
	result, err := o.Of(place)
	if err != nil {
		return Answered(nil, err)
	}
	return Answered([]api.PublishResult{*result}, nil)
}
