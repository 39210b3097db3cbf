package broker

import (
	"cmp"
	"context"
	"encoding/base64"
	"slices"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/base/budget"
	"github.com/fanlog/fanlog/internal/broker/inspect"
	"github.com/fanlog/fanlog/internal/machine"
	"github.com/fanlog/fanlog/internal/machine/table/retained"
	"github.com/fanlog/fanlog/internal/rules/route"
	"github.com/fanlog/fanlog/internal/shard"
)

// retainedSearch walks the retained messages that a filter matches, a bounded step at a time.
type retainedSearch struct {
	retained.Search
	n        namespace
	selector *route.Selector
}

func (g Guard) searchRetained(filter string, syntax api.Syntax) (s retainedSearch, err error) {
	if err := g.MaySubscribe([]string{filter}, syntax); err != nil {
		return s, err
	}
	s.selector, err = compileNew(route.Spec{Filters: []string{filter}, Syntax: syntax}, g.n.b.options.Limits)
	s.n, s.Filter = g.n, route.WidenToMQTT(filter, syntax)
	return s, err
}

func (s *retainedSearch) step(ctx context.Context) (found []api.Record, err error) {
	err = s.n.b.shard.Read(ctx, func(v shard.View) error {
		found = v.SearchRetained(v.Namespace(s.n.name), &s.Search, v.Now)
		return nil
	})
	return slices.DeleteFunc(found, func(r api.Record) bool { return !s.selector.MatchesTopic(r.Topic) }), err
}

// Retained implements [api.Broker]. It takes the right to subscribe to the filter.
func (g Guard) Retained(ctx context.Context, o api.RetainedOptions) (page api.RetainedPage, err error) {
	search, err := g.searchRetained(cmp.Or(o.Filter, "#"), o.Syntax)
	if err == nil {
		o.Limit, err = resolveLimit(o.Limit, defaultReadLimit)
	}
	if err == nil {
		ctx, err = g.n.confirm(ctx)
	}
	if err != nil {
		return page, err
	}
	if o.Cursor != "" {
		last, err := base64.RawURLEncoding.DecodeString(o.Cursor)
		if err != nil || !search.selector.MatchesTopic(string(last)) {
			return page, api.ErrInvalid.Withf("%.64q is not a cursor for this filter: pass the next_cursor of the page before, unchanged", o.Cursor)
		}
		search.Search = search.After(string(last))
	}
	for bytes, memory := 0, budget.From(ctx); !search.Done; {
		found, err := search.step(ctx)
		if err != nil {
			return api.RetainedPage{}, err
		}
		for _, r := range found {
			size := len(r.Topic) + inspect.PageBytes(&r)
			cost := size + shard.MessageCost + memory.EncodedSize(r.Value)
			if len(page.Messages) == 0 {
				err = memory.Need(ctx, cost)
			} else if len(page.Messages) == o.Limit || bytes >= inspect.MaxPageBytes || !memory.Try(cost) {
				page.NextCursor = base64.RawURLEncoding.EncodeToString([]byte(page.Messages[len(page.Messages)-1].Topic))
				return page, nil
			}
			if err != nil {
				return api.RetainedPage{}, err
			}
			page.Messages, bytes = append(page.Messages, r), bytes+size
		}
	}
	return page, nil
}

// DeleteRetained implements [api.Broker]. It also takes the right to publish to each topic, and
// checks them all before it deletes any.
func (g Guard) DeleteRetained(ctx context.Context, o api.DeleteRetainedOptions) (int64, error) {
	if o.Filter == "" {
		return 0, cmp.Or[error](g.MayEnter(), api.ErrInvalid.Withf(`deleting retained messages needs a filter: give a topic, or "#" for all`))
	}
	search, err := g.searchRetained(o.Filter, o.Syntax)
	if err == nil {
		ctx, err = g.n.confirm(ctx)
	}
	if err == nil && !o.DryRun && !g.who.IsAdmin() {
		_, err = g.deleteRetained(ctx, o.Filter, search, true)
	}
	if err != nil {
		return 0, err
	}
	return g.deleteRetained(ctx, o.Filter, search, o.DryRun)
}

func (g Guard) deleteRetained(ctx context.Context, filter string, search retainedSearch, dryRun bool) (count int64, _ error) {
	ctx = g.n.audit(ctx, "retained.delete", filter, "")
	for !search.Done {
		found, err := search.step(ctx)
		op := &machine.DeleteRetainedOp{Namespace: g.n.name}
		for _, r := range found {
			op.Topics, err = append(op.Topics, r.Topic), cmp.Or(err, g.MayPublish(api.Message{Topic: r.Topic}))
		}
		if err == nil && !dryRun && len(found) > 0 {
			err = g.n.b.shard.Do(ctx, op)
		}
		if err != nil {
			return count, err
		}
		count += int64(len(found))
	}
	return count, nil
}
