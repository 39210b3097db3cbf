package broker

import (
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

// Company is [shard.Call.Company], or zero if the answer was known at once.
func (p *Pending) Company() int {
	if p.call == nil {
		return 0
	}
	return p.call.Company()
}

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
