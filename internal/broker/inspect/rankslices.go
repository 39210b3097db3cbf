package inspect

import (
	"context"
	"slices"
	"strings"

	"github.com/fanlog/fanlog/api"
)

// Rest is the other slices of a wide namespace.
type Rest struct {
	Scores func(api.QueueRankOptions) ([]Scores, error)
	// Info describes all of a queue.
	Info func(name string) (api.QueueInfo, error)
}

// Scores is one slice's part in a ranking. It leaves out the queues that have nothing to add.
type Scores struct{ Entrants, Totals []Score }

// Score is one queue's.
type Score struct {
	Name                       string
	Score, Received, Completed int64
}

// ScoreQueues returns this slice's, for options that have been checked.
func (in *Inspector) ScoreQueues(ctx context.Context, namespace string, o api.QueueRankOptions, visible func(name string) bool) (s Scores, _ error) {
	var c tally
	err := in.countQueues(ctx, namespace, o, visible, &c)
	for _, e := range c.entrants {
		if e.score+e.received+e.completed > 0 {
			s.Entrants = append(s.Entrants, Score{e.name, e.score, e.received, e.completed})
		}
	}
	for _, totals := range c.list {
		s.Totals = append(s.Totals, Score{Name: totals.name, Received: totals.received, Completed: totals.completed})
	}
	return s, err
}

// add adds another slice's. The entrants must still be sorted by name.
func (c *tally) add(other Scores, by api.Measure) {
	for _, s := range other.Entrants {
		i, found := slices.BinarySearchFunc(c.entrants, s.Name, func(e entrant, name string) int { return strings.Compare(e.name, name) })
		if !found {
			continue
		}
		e := &c.entrants[i]
		e.received, e.completed = e.received+s.Received, e.completed+s.Completed
		if by == api.ByAge {
			e.score = max(e.score, s.Score)
		} else {
			e.score += s.Score
		}
	}
	own := len(c.list)
	for _, s := range other.Totals {
		if i, found := slices.BinarySearchFunc(c.list[:own], s.Name, func(c counter, name string) int { return strings.Compare(c.name, name) }); found {
			c.list[i].received, c.list[i].completed = c.list[i].received+s.Received, c.list[i].completed+s.Completed
		} else {
			c.list = append(c.list, counter{s.Name, s.Received, s.Completed})
		}
	}
	slices.SortFunc(c.list, func(a, b counter) int { return strings.Compare(a.name, b.name) })
}
