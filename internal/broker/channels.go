package broker

import (
	"context"
	"maps"
	"slices"
	"sync"

	"github.com/fanlog/fanlog/internal/rules/route"
)

// channelCounts counts the subscribers of each of Redis's channels and patterns.
type channelCounts struct {
	mu     sync.Mutex
	counts map[channelScope]map[string]int
}

// channelScope is those who subscribe in one namespace and in one way.
type channelScope struct {
	namespace string
	glob      bool
}

func (cs *channelCounts) add(scope channelScope, name string, delta int) {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	if cs.counts == nil {
		cs.counts = map[channelScope]map[string]int{}
	}
	if cs.counts[scope] == nil {
		cs.counts[scope] = map[string]int{}
	}
	cs.counts[scope][name] += delta
	if cs.counts[scope][name] == 0 {
		delete(cs.counts[scope], name)
	}
	if len(cs.counts[scope]) == 0 {
		delete(cs.counts, scope)
	}
}

// list returns those of some names, or without any of all.
func (cs *channelCounts) list(scope channelScope, names [][]byte) (found []channelCount) {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	for _, name := range names {
		found = append(found, channelCount{name, cs.counts[scope][string(name)]})
	}
	if names == nil {
		for name, count := range cs.counts[scope] {
			found = append(found, channelCount{[]byte(name), count})
		}
	}
	return found
}

// These travel between nodes, with names that need not be text.
type (
	channelQuery struct {
		Glob bool
		// Names and Pattern each narrow the answer, unless nil.
		Names   [][]byte
		Pattern []byte
	}
	channelCount struct {
		Name        []byte
		Subscribers int
	}
)

var callChannels = declareCall("channels", func(ctx context.Context, g Guard, q channelQuery) ([]channelCount, error) {
	if err := g.MaySubscribe([]string{"*"}, route.SyntaxGlob); err != nil {
		return nil, err
	}
	if _, err := g.n.b.shard.Confirm(ctx); err != nil {
		return nil, err
	}
	found := g.n.b.channels.list(channelScope{g.n.name, q.Glob}, q.Names)
	if q.Pattern == nil {
		return found, nil
	}
	spec := route.Spec{Filters: []string{string(q.Pattern)}, Syntax: route.SyntaxGlob, AllowGlob: true}
	if err := spec.Check(g.n.b.options.Limits); err != nil {
		return nil, err
	}
	selector, err := route.Compile(spec)
	if err != nil {
		return nil, err
	}
	return slices.DeleteFunc(found, func(c channelCount) bool { return !selector.MatchesTopic(string(c.Name)) }), nil
})

// countChannels tells of all subscribers, so it is for those who may subscribe to all.
func (g Guard) countChannels(ctx context.Context, q channelQuery) (map[string]int, error) {
	own, err := callChannels.run(ctx, g, q)
	var others [][]channelCount
	if err == nil && g.IsWide() {
		others, err = callChannels.fromOthers(ctx, g, q)
	}
	sum := map[string]int{}
	for _, c := range slices.Concat(append(others, own)...) {
		sum[string(c.Name)] += c.Subscribers
	}
	return sum, err
}

// Channels returns those that have a subscriber and match a pattern, sorted.
func (g Guard) Channels(ctx context.Context, pattern string) ([]string, error) {
	counts, err := g.countChannels(ctx, channelQuery{Pattern: []byte(pattern)})
	return slices.Sorted(maps.Keys(counts)), err
}

// ChannelSubscribers counts those of some channels, by name.
func (g Guard) ChannelSubscribers(ctx context.Context, names []string) (map[string]int, error) {
	q := channelQuery{Names: [][]byte{}}
	for _, name := range slices.Compact(slices.Sorted(slices.Values(names))) {
		q.Names = append(q.Names, []byte(name))
	}
	return g.countChannels(ctx, q)
}

// Patterns counts the distinct ones that have a subscriber.
func (g Guard) Patterns(ctx context.Context) (int, error) {
	counts, err := g.countChannels(ctx, channelQuery{Glob: true})
	return len(counts), err
}
