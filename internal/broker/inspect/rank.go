package inspect

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/base/budget"
)

const (
	defaultRanked = 20
	// entrantBytes is about what a ranking holds for each queue or group, and rankedBytes for each that it describes.
	entrantBytes, rankedBytes = 192, 4 << 10
)

// entrant is a queue or a group in a ranking.
type entrant struct {
	counter
	score int64
}

// tally is one reading of all the queues, or all the groups, of a namespace.
type tally struct {
	// entrants are those that the caller has asked for, and may see.
	entrants []entrant
	// counters has the others too, since the next caller may ask for those.
	counters
	// base is what rates are measured from, and window how long ago that was, or zero.
	base   counters
	window time.Duration
}

func (c *tally) count(totals counter) {
	if totals.received+totals.completed > 0 {
		c.list = append(c.list, totals)
	}
}

// measure takes a tally by read. If rates are needed and there is nothing to measure from, it takes another a little later.
func (in *Inspector) measure(ctx context.Context, name meterName, by api.Measure, read func(*tally) error) (*tally, error) {
	for {
		c := &tally{counters: counters{at: time.Now()}}
		if err := read(c); err != nil {
			return nil, err
		}
		c.base = in.meters.note(name, c.counters)
		window := c.at.Sub(c.base.at)
		if window >= shortestWindow {
			c.window = window
		}
		if c.window > 0 || by != api.ByRate {
			return c, nil
		}
		select {
		case <-time.After(shortestWindow - window):
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

// page sorts the entrants, and returns those on one page.
func (c *tally) page(ctx context.Context, by api.Measure, skip, limit int) ([]entrant, error) {
	if by == api.ByRate {
		for i := range c.entrants {
			received, completed := c.base.gain(c.entrants[i].counter)
			c.entrants[i].score = received + completed
		}
	}
	slices.SortFunc(c.entrants, func(a, b entrant) int {
		if a.score != b.score {
			return cmp.Compare(b.score, a.score)
		}
		return strings.Compare(a.name, b.name)
	})
	rest := c.entrants[min(skip, len(c.entrants)):]
	rest = rest[:min(limit, len(rest))]
	return rest, budget.From(ctx).Need(ctx, rankedBytes*len(rest))
}

// rates are in messages a second.
func (c *tally) rates(e entrant) (received, completed float64) {
	if c.window == 0 {
		return 0, 0
	}
	in, out := c.base.gain(e.counter)
	return float64(in) / c.window.Seconds(), float64(out) / c.window.Seconds()
}

func checkRanking(by api.Measure, skip, limit int, measures ...api.Measure) error {
	switch {
	case !slices.Contains(measures, by):
		return api.ErrInvalid.Withf("by cannot be %.64q: use one of %v", by, measures)
	case skip < 0:
		return api.ErrInvalid.Withf("skip cannot be %d: it must not be negative", skip)
	case limit < 0 || limit > api.MaxRanked:
		return api.ErrInvalid.Withf("limit %d is out of range: ask for 1 to %d at a time, and skip those that you have", limit, api.MaxRanked)
	}
	return nil
}

// containing returns a test of names that ignores case.
func containing(text string) func(name string) bool {
	text = strings.ToLower(text)
	return func(name string) bool { return text == "" || strings.Contains(strings.ToLower(name), text) }
}
