package broker

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/machine"
	"github.com/fanlog/fanlog/internal/rules/route"
	"github.com/fanlog/fanlog/internal/rules/setting"
)

func (q queueHandle) Alter(ctx context.Context, change func(*api.QueueConfig) error) error {
	for {
		id, from, err := q.open(ctx)
		if err != nil {
			return err
		}
		op := &machine.AlterQueueOp{Queue: id, From: from, To: setting.Shown(from)}
		if err := change(&op.To); err != nil {
			return err
		}
		if !op.To.Since.IsZero() {
			return api.ErrInvalid.Withf("since counts only when a queue is created, and %q exists: replay into it instead", q.name)
		}
		op.To, err = q.b.ResolveQueue(op.From, op.To)
		if err != nil {
			return err
		}
		if err := checkNewPrefixes(&op.From, &op.To); err != nil {
			return err
		}
		err = q.b.redefine(q.auditSettings(ctx, "queue.alter", op.From, op.To), op)
		if err == nil && op.To.FairBy != from.FairBy {
			q.b.shard.AwaitRegrouping(ctx, q.fullName())
		}
		if !machine.IsStale(err) {
			return err
		}
	}
}

// pointEndpoint gives an endpoint the filter that a pull names.
func (q queueHandle) pointEndpoint(ctx context.Context, filter string) error {
	errUnchanged := errors.New("unchanged")
	err := q.Alter(ctx, func(c *api.QueueConfig) error {
		if c.Kind != api.KindEndpoint {
			return api.ErrInvalid.Withf(`a pull can set the filter of kind "endpoint" only, and %q is of kind %q: leave out filter, or alter the queue`, q.name, c.Kind)
		}
		if slices.Equal(c.Filters, []string{filter}) {
			return errUnchanged
		}
		c.Filters = []string{filter}
		return nil
	})
	if errors.Is(err, errUnchanged) {
		return nil
	}
	return err
}

func (q queueHandle) setPaused(ctx context.Context, paused bool) error {
	if _, err := q.id(ctx); err != nil {
		return err
	}
	ctx = q.audit(ctx, either(paused, "queue.pause", "queue.resume"), q.name, "")
	return q.b.redefine(ctx, &machine.PauseQueueOp{Namespace: q.namespace.name, Name: q.name, Paused: paused})
}

// amend adds a filter, or removes one.
func (q queueHandle) amend(ctx context.Context, filter string, add bool) error {
	limits := q.b.options.Limits
	_, config, err := q.open(ctx)
	if err == nil && add {
		err = cmp.Or(route.CheckPrefixes(config.Syntax, filter), route.Spec{Filters: []string{filter}, Syntax: api.SyntaxExact}.Check(limits))
	}
	if err != nil {
		return err
	}
	ctx = q.audit(ctx, either(add, "queue.add_filter", "queue.remove_filter"), q.name, filter)
	return q.b.redefine(ctx, &machine.AmendQueueOp{Namespace: q.namespace.name, Name: q.name, Filter: strings.Clone(filter), Add: add, Limit: limits.Filters})
}

// checkNewPrefixes lets a queue keep the filters with a reserved prefix that it has.
func checkNewPrefixes(from, to *api.QueueConfig) error {
	for _, filter := range to.Filters {
		err := route.CheckPrefixes(to.Syntax, filter)
		if err != nil && (to.Syntax != from.Syntax || !slices.Contains(from.Filters, filter)) {
			return err
		}
	}
	return nil
}
