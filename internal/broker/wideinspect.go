package broker

import (
	"context"
	"errors"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/broker/inspect"
	"github.com/fanlog/fanlog/internal/rules/slice"
)

// Package wide adds up what the slices' own answers allow. A ranking, a list of tenants and a history
// need more than those, and so the slice that is asked gathers them.

// fromOthers makes a call in each other slice, if there are any. One that has yet to hear of a queue is left out.
func (c remoteCall[In, Out]) fromOthers(ctx context.Context, g Guard, in In) (all []Out, _ error) {
	own := g.n.b.Slice()
	for index := 0; index < own.Width && g.n.name == g.n.b.options.part.namespace; index++ {
		if index == own.Index {
			continue
		}
		id, _ := g.n.b.Locate(slice.Slice{Index: index, Width: own.Width}.Name(g.n.name))
		switch out, err := c.in(ctx, Callee{Shard: id}, g, in); {
		case err == nil:
			all = append(all, out)
		case !errors.Is(err, api.ErrNotFound):
			return nil, err
		}
	}
	return all, nil
}

var (
	callScoreQueues = declareCall("score queues", func(ctx context.Context, g Guard, o api.QueueRankOptions) (inspect.Scores, error) {
		ctx, visible, err := g.beginRanking(ctx, g.MayConsume)
		if err != nil {
			return inspect.Scores{}, err
		}
		return g.n.b.inspector.ScoreQueues(ctx, g.n.name, o, visible)
	})
	callCensus = declareCall("census", func(ctx context.Context, g Guard, in named[api.TenantOptions]) (inspect.Census, error) {
		return g.queue(in.Name).census(ctx, in.Value)
	})
	callHistory = declareCall("history", func(ctx context.Context, g Guard, query api.HistoryQuery) (api.History, error) {
		return g.ownHistory(ctx, query)
	})
	callNoteActivity = declareCall("note activity", func(_ context.Context, g Guard, _ nothing) (nothing, error) {
		g.n.b.shard.NoteActivity()
		return nothing{}, nil
	})
)

func (b *Broker) wakeFirstSlice() {
	ctx, cancel := context.WithTimeout(b.shard.Context(), measureTime)
	defer cancel()
	name := b.options.part.namespace
	id, _ := b.Locate(slice.Slice{Width: b.Slice().Width}.Name(name))
	_, _ = callNoteActivity.in(ctx, Callee{Shard: id}, b.Guard(b.auth.Owner(), name), nothing{}) // one that is away keeps no history
}

// restOfQueues is how a ranking sees the other slices.
func (g Guard) restOfQueues(ctx context.Context) *inspect.Rest {
	if !g.n.b.Slice().IsWide() {
		return nil
	}
	return &inspect.Rest{
		Scores: func(o api.QueueRankOptions) ([]inspect.Scores, error) { return callScoreQueues.fromOthers(ctx, g, o) },
		Info:   func(name string) (api.QueueInfo, error) { return g.widened().QueueNamed(name).Info(ctx) },
	}
}
