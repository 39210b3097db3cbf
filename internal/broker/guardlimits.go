package broker

import (
	"context"
	"slices"
	"strings"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/machine"
	"github.com/fanlog/fanlog/internal/machine/queue"
	"github.com/fanlog/fanlog/internal/rules/loss"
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
	var from *api.QueueConfig
	err = g.n.lookup(g.n.b.shard.Provisional(ctx), func(s machine.Namespace) error {
		if found, err := s.Queue(name); err == nil {
			from = new(found.Config())
		}
		return nil
	})
	if err != nil {
		return err
	}
	var to api.QueueConfig
	if from != nil {
		to = queue.Clone(*from)
	}
	change(&to)
	usual := g.n.b.options.QueueDefaults
	to, err = queue.Resolve(to, usual)
	if err != nil {
		return nil //nolint:nilerr // the call itself refuses these settings, in better words
	}
	if usual.Overflow != api.OverflowReject {
		usual = queue.Defaults
	}
	if refusesSooner(&usual, from, &to) {
		return refusal
	}
	return nil
}

// refusesSooner compares new settings with the usual ones, and with the queue's own, if it has any.
func refusesSooner(usual, from, to *api.QueueConfig) bool {
	fewer, smaller := loss.Lowers(usual.MaxMessages, to.MaxMessages), loss.Lowers(usual.MaxBytes, to.MaxBytes)
	switch {
	case to.Overflow != api.OverflowReject || (!fewer && !smaller):
		return false
	case from == nil || from.Overflow != api.OverflowReject || mayMatchMore(from, to):
		return true
	}
	return (fewer && loss.Lowers(from.MaxMessages, to.MaxMessages)) || (smaller && loss.Lowers(from.MaxBytes, to.MaxBytes))
}

func mayMatchMore(from, to *api.QueueConfig) bool {
	had := make(map[string]bool, len(from.Filters))
	for _, filter := range from.Filters {
		had[filter] = true
	}
	for _, filter := range to.Filters {
		if !had[filter] {
			return true
		}
	}
	kept := make(map[string]bool, len(to.Filters))
	for _, filter := range to.Filters {
		kept[filter] = true
	}
	lostExclusion := slices.ContainsFunc(from.Filters, func(filter string) bool { return !kept[filter] && strings.HasPrefix(filter, "!") })
	return lostExclusion || slices.ContainsFunc(queue.Differences(from, to), func(setting string) bool {
		return setting == "syntax" || setting == "match_headers" || setting == "exclude_from"
	})
}
