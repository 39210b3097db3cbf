package broker

import (
	"context"
	"slices"
	"strings"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/machine"
	"github.com/fanlog/fanlog/internal/rules/route"
)

func (q queueHandle) AddFilter(ctx context.Context, filter string) error {
	return q.amend(ctx, filter, true)
}

func (q queueHandle) RemoveFilter(ctx context.Context, filter string) error {
	return q.amend(ctx, filter, false)
}

func (q queueHandle) amend(ctx context.Context, filter string, add bool) error {
	err := q.lookup(ctx, func(found machine.Queue) error {
		if !add {
			return nil
		}
		return route.CheckPrefixes(found.Settings().Syntax, filter)
	})
	if err != nil {
		return err
	}
	limits := q.b.options.Limits
	if err := (route.Spec{Filters: []string{filter}, Syntax: api.SyntaxExact}).Check(limits); add && err != nil {
		return err
	}
	return q.b.shard.Do(ctx, &machine.AmendQueueOp{Namespace: q.namespace.name, Name: q.name, Filter: strings.Clone(filter), Add: add, Limit: limits.Filters})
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

func (n namespace) QueuesWithFilter(ctx context.Context, filter string) (names []string, err error) {
	err = n.lookup(ctx, func(s machine.Namespace) error {
		names = s.QueuesWithFilter(filter)
		return nil
	})
	return names, err
}
