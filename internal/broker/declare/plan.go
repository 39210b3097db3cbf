package declare

import (
	"bytes"
	"cmp"
	"context"
	"strings"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/machine"
)

// Report says, in words without secrets, what a plan does and what it leaves.
type Report struct {
	// Changes are made by the plan.
	Changes []string
	// Warnings are what the configuration newly says in vain, or no longer says.
	Warnings []string
	// Differences have been made by other means, or were warned of before.
	Differences []string
}

// Plan is changes that have been checked against a broker, and not yet made.
type Plan struct {
	Report
	// Losses have not been confirmed, and keep the plan from being applied.
	Losses []api.Loss
	broker Broker
	steps  []func(context.Context) error
	// marks are the objects to mark once the steps have ended.
	marks []machine.Object
	// These are the broker's memory. A start has none for a step that has failed.
	before, during, failed, after []byte
}

// Apply makes the changes, and has the broker remember the declaration. No other plan
// may be applied between the making of this one and its end.
func (p *Plan) Apply(ctx context.Context) error {
	if len(p.Losses) > 0 {
		details, ids := p.describeLosses()
		return api.ErrNotEmpty.Withf("nothing is applied, because %s: if that is meant, confirm %q", details, ids)
	}
	if len(p.steps) == 0 && bytes.Equal(p.before, p.after) {
		return nil
	}
	if len(p.steps) > 0 {
		if err := p.broker.SetDeclared(ctx, p.during); err != nil {
			return err
		}
	}
	failure := p.takeSteps(ctx)
	if failure != nil && len(p.marks) == 0 {
		return failure
	}
	if err := p.broker.Mark(ctx, p.marks); err != nil {
		return cmp.Or(failure, err)
	}
	if failure != nil {
		return cmp.Or(failure, p.broker.SetDeclared(ctx, p.failed))
	}
	return p.broker.SetDeclared(ctx, p.after)
}

func (p *Plan) takeSteps(ctx context.Context) error {
	for _, step := range p.steps {
		if err := step(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (p *Plan) describeLosses() (details, ids string) {
	var allDetails, allIDs []string
	for _, loss := range p.Losses {
		allDetails, allIDs = append(allDetails, loss.Detail), append(allIDs, loss.ID)
	}
	return strings.Join(allDetails, "; "), strings.Join(allIDs, ",")
}
