package sim

import (
	"slices"

	"github.com/fanlog/fanlog/api"
)

// load is what a queue's limits bound.
type load struct{ messages, bytes int64 }

func (l load) plus(more load) load { return load{l.messages + more.messages, l.bytes + more.bytes} }

func (q *queue) load(states []api.State) (l load) {
	for _, e := range q.entries {
		if slices.Contains(states, e.state) {
			l = l.plus(load{1, e.size})
		}
	}
	return l
}

func (q *queue) allows(l load) bool {
	c := &q.config
	return (c.MaxMessages == 0 || l.messages <= c.MaxMessages) && l.bytes <= c.MaxBytes
}

func (q *queue) rejects(more load) bool {
	return q.config.Overflow == api.OverflowReject && !q.keeps(more)
}

func (q *queue) keeps(more load) bool {
	if q.config.Overflow == api.OverflowDropOldest {
		return q.allows(q.load(leased).plus(more))
	}
	return q.allows(q.load(unfinished).plus(more))
}

func (q *queue) overflowing() bool {
	return q.config.Overflow == api.OverflowDropOldest && !q.allows(q.load(unfinished)) && q.load(unfinished) != q.load(leased)
}

// overflowing reports whether a queue has to drop messages before it takes more.
// What it would otherwise drop depends on how a batch is cut into runs.
func (s *simulation) overflowing() bool {
	for _, q := range s.worlds[0].allQueues {
		if q.overflowing() {
			return true
		}
	}
	return false
}

func (q *queue) dropExcess() {
	for q.overflowing() {
		scheduled := q.list(api.StateScheduled)
		candidates := append(q.list(api.StatePending, api.StateFailed), scheduled[:min(1, len(scheduled))]...)
		q.remove(slices.MinFunc(candidates, func(a, b *entry) int { return a.seq - b.seq }), &q.counts.Dropped)
	}
}
