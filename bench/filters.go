package main

import (
	"context"
	"fmt"
	"math/rand/v2"
	"runtime"
	"strings"
	"time"

	"github.com/nats-io/nats-server/v2/server/gsl"

	"github.com/fanlog/fanlog/bench/contestant"
	"github.com/fanlog/fanlog/internal/rules/route"
)

// An index finds the filters that match a topic, and counts them.
type index func(topic string) int

// An indexer makes indexes. Filters and topics are first put into its spelling.
type indexer struct {
	spelling *strings.Replacer
	// prepare makes what a server has for each subscriber in any case. Build adds the index.
	prepare func(filters []string) (build func() (index, error), err error)
}

func filterRows(s settings) []row {
	filters := s.size(100_000)
	return []row{
		{"match", fmt.Sprintf("match among %s filters, %s distinct topics", count(filters), count(10*filters)), seconds, []entry{
			{contestant: contestant.FanlogIndex, measure: fanlogIndexer.matchTime(filters)},
			{contestant: contestant.NATSSublist, measure: natsIndexer.matchTime(filters), target: target{goal: 2.5}},
		}},
		{"match-memory", fmt.Sprintf("the index's heap for each of %s filters", count(filters)), memorySize, []entry{
			{contestant: contestant.FanlogIndex, measure: fanlogIndexer.memoryEach(filters), limit: 150},
			{contestant: contestant.NATSSublist, measure: natsIndexer.memoryEach(filters)},
		}},
	}
}

var fanlogIndexer = indexer{strings.NewReplacer(), func(filters []string) (_ func() (index, error), err error) {
	selectors := make([]*route.Selector, len(filters))
	for i := 0; i < len(filters) && err == nil; i++ {
		selectors[i], err = route.Compile(route.Spec{Filters: filters[i : i+1]})
	}
	return func() (index, error) {
		var x route.Index[int]
		for i, s := range selectors {
			x.Add(s, i)
		}
		var found []int
		return func(topic string) int {
			found = x.Match(topic, found[:0])
			return len(found)
		}, nil
	}, err
}}

var natsIndexer = indexer{strings.NewReplacer("/", "."), func(filters []string) (func() (index, error), error) {
	return func() (index, error) {
		list := gsl.NewSublist[int]()
		for i, filter := range filters {
			if err := list.Insert(filter, i); err != nil {
				return nil, err
			}
		}
		var found []int
		keep := func(i int) { found = append(found, i) }
		return func(topic string) int {
			found = found[:0]
			list.Match(topic, keep)
			return len(found)
		}, nil
	}, nil
}}

// Each device has a filter of one of these shapes, and a topic for each reading.
var (
	filterShapes = []struct {
		format  string
		matches string // the one reading that it matches, or "" for all
	}{
		{"site%d/dev%d/temp/now", "now"},
		{"site%d/dev%d/*/max", "max"},
		{"site%d/dev%d/>", ""},
		{"site%d/*/temp/alarm%d", "none"},
		{"site%d/dev%d/temp/*", ""},
	}
	readings = strings.Fields("now min max mean a b c d e f")
)

const sites = 100

func (x indexer) filters(devices int64) (filters []string) {
	for n := range int(devices) {
		filters = append(filters, x.spelling.Replace(fmt.Sprintf(filterShapes[n/sites%len(filterShapes)].format, n%sites, n)))
	}
	return filters
}

// topics are shuffled, in the same way for every contestant. Wanted counts the
// matches of them all.
func (x indexer) topics(devices int64) (topics []string, wanted int) {
	for _, i := range rand.New(rand.NewPCG(1, 1)).Perm(int(devices) * len(readings)) {
		n, reading := i/len(readings), readings[i%len(readings)]
		topics = append(topics, x.spelling.Replace(fmt.Sprintf("site%d/dev%d/temp/%s", n%sites, n, reading)))
		if matches := filterShapes[n/sites%len(filterShapes)].matches; matches == "" || matches == reading {
			wanted++
		}
	}
	return topics, wanted
}

// build returns an index, and the bytes that it takes.
func (x indexer) build(devices int64) (index, uint64, error) {
	build, err := x.prepare(x.filters(devices))
	if err != nil {
		return nil, 0, err
	}
	before := contestant.LiveHeap()
	match, err := build()
	after := contestant.LiveHeap()
	runtime.KeepAlive(build)
	return match, after - min(before, after), err
}

func (x indexer) memoryEach(devices int64) measure {
	return func(context.Context, *trial) (result, error) {
		_, bytes, err := x.build(devices)
		return result{figure: float64(bytes) / float64(devices)}, err
	}
}

func (x indexer) matchTime(devices int64) measure {
	return func(_ context.Context, t *trial) (result, error) {
		topics, wanted := x.topics(devices)
		match, _, err := x.build(devices)
		if err != nil {
			return result{}, err
		}
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		start, calls := time.Now(), 0.0
		for ; calls == 0 || time.Since(start) < t.duration/libraryShare; calls += float64(len(topics)) {
			found := 0
			for _, topic := range topics {
				found += match(topic)
			}
			if found != wanted {
				return result{}, fmt.Errorf("the topics had %d matches in place of %d", found, wanted)
			}
		}
		elapsed := time.Since(start)
		runtime.ReadMemStats(&after)
		return result{figure: elapsed.Seconds() / calls, note: allocationsEach(float64(after.Mallocs-before.Mallocs) / calls)}, nil
	}
}
