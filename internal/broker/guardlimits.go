package broker

import (
	"context"
	"slices"
	"strings"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/rules/loss"
	"github.com/fanlog/fanlog/internal/rules/setting"
)

// A full queue that rejects refuses the publishes which match it, whoever's they are. So
// it takes a grant to make one fill up sooner than the broker's defaults would: by lowering
// a limit, by turning a small queue to reject, or by having a small one match more.

// mayLimit checks the settings that change would give a queue, which need not exist yet.
func (g Guard) mayLimit(ctx context.Context, name string, change func(*api.QueueConfig)) error {
	rights, err := g.enter()
	if err != nil {
		return err
	}
	refusal := rights.LimitQueue(name)
	if refusal == nil {
		return nil
	}
	_, from, err := queueHandle{g.n, name}.find(g.n.b.shard.Provisional(ctx))
	if err != nil {
		return err
	}
	to := setting.CloneQueue(from)
	change(&to)
	usual := g.n.b.options.QueueDefaults
	to, err = setting.ResolveQueue(to, usual)
	if err != nil {
		return nil //nolint:nilerr // the call itself refuses these settings, in better words
	}
	if usual.Overflow != api.OverflowReject {
		usual = setting.Queue.Defaults()
	}
	if refusesSooner(&usual, &from, &to) {
		return refusal
	}
	return nil
}

// refusesSooner compares new settings with the usual ones, and with the queue's own, which
// are zero if it is new.
func refusesSooner(usual, from, to *api.QueueConfig) bool {
	fewer, smaller := loss.Lowers(usual.MaxMessages, to.MaxMessages), loss.Lowers(usual.MaxBytes, to.MaxBytes)
	switch {
	case to.Overflow != api.OverflowReject || (!fewer && !smaller):
		return false
	case from.Overflow != api.OverflowReject || mayMatchMore(from, to):
		return true
	}
	return (fewer && loss.Lowers(from.MaxMessages, to.MaxMessages)) || (smaller && loss.Lowers(from.MaxBytes, to.MaxBytes))
}

func mayMatchMore(from, to *api.QueueConfig) bool {
	lostExclusion := slices.ContainsFunc(without(from.Filters, to.Filters), func(filter string) bool { return strings.HasPrefix(filter, "!") })
	return lostExclusion || len(without(to.Filters, from.Filters)) > 0 || slices.ContainsFunc(setting.Queue.Differences(from, to), func(name string) bool {
		return name == "syntax" || name == "match_headers" || name == "exclude_from" || name == "where"
	})
}

// without returns the filters that are not among the others.
func without(filters, others []string) []string {
	sorted := slices.Sorted(slices.Values(others))
	return slices.DeleteFunc(slices.Clone(filters), func(filter string) bool {
		_, found := slices.BinarySearch(sorted, filter)
		return found
	})
}
