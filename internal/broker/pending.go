package broker

import (
	"cmp"
	"context"
	"sync"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/broker/auth"
	"github.com/fanlog/fanlog/internal/shard"
)

// Pending is a call that may still be on its way.
type Pending struct {
	// Either call is set, or the answer is already known.
	call    *shard.Call
	results []api.PublishResult
	err     error
	// who, if set, may not be told all of a refusal.
	who *auth.Identity
	// quiet says that only the end of the call counts, and not its answer.
	quiet bool
}

// Proposed returns the answer to a call.
func Proposed(call *shard.Call) *Pending { return &Pending{call: call} }

// Answered returns one that is known.
func Answered(results []api.PublishResult, err error) *Pending {
	return &Pending{results: results, err: err}
}

// Refusal returns the error that was known at once, if any.
func (p *Pending) Refusal() error { return p.err }

// Ready reports whether Wait would return at once.
func (p *Pending) Ready() bool {
	if p.call == nil {
		return true
	}
	select {
	case <-p.call.Done():
		return true
	default:
		return false
	}
}

// Signals is [shard.Call.Signals].
func (p *Pending) Signals(waiter *sync.Cond) bool { return p.call != nil && p.call.Signals(waiter) }

// MayBePassed reports whether later calls may take effect first, unless the same is true of them.
func (p *Pending) MayBePassed() bool { return p.call != nil && p.call.IsCostly() }

// Wait returns the answer: a result for each message that was published.
func (p *Pending) Wait(ctx context.Context) ([]api.PublishResult, error) {
	if p.call == nil {
		return p.results, p.err
	}
	result, err := p.call.Wait(ctx)
	switch {
	case result != nil && p.quiet:
		return nil, nil
	case err != nil || result.Published == nil:
		return nil, discreet(p.who, err)
	}
	return result.Published.Results, nil
}

// Outcomes is what becomes of messages that are each published or refused by themselves.
type Outcomes struct {
	// Decided is ready once all outcomes are known. It is never refused.
	Decided *Pending

	batch   *Pending
	singles []*Pending // nil unless each message has a call of its own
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
	o := &Outcomes{Decided: &Pending{quiet: true}, singles: singles}
	for _, single := range singles {
		o.Decided.call = cmp.Or(single.call, o.Decided.call)
	}
	return o
}

// Of returns the outcome of the message at that place, once it is decided.
func (o *Outcomes) Of(place int) (*api.PublishResult, error) {
	p := o.batch
	if p == nil {
		p, place = o.singles[place], 0
	}
	results, err := p.Wait(context.Background())
	if err != nil {
		return nil, err
	}
	if refusal := p.refusalOf(place); refusal != nil {
		return nil, discreet(p.who, refusal)
	}
	return &results[place], nil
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
