package shard

import (
	"slices"
	"time"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/storage/record"
)

// Standing consumers expect to get equal numbers of messages, and those with a priority to get all
// that they can take. But each is out of line while it delivers what it has pulled. So one that could
// have taken more keeps its turn for a moment, and the next turn is that of whoever has had the fewest.

const (
	// keptTurn is the longest that a consumer which has stalled can hold up the others.
	keptTurn = 50 * time.Millisecond
	// maxDealtTo is how many consumers are dealt to, if none has a priority. More are served as they come.
	maxDealtTo = 64
)

func (l *line) deals() bool {
	return len(l.standing) > 1 && !l.roamed && (l.ranked || len(l.standing) <= maxDealtTo)
}

// expect keeps a consumer's turn from now. One that has been away is owed nothing for that time.
func (l *line) expect(c *Standing, now record.Time) {
	if c.backBy <= now {
		c.served = max(c.served, l.dealt)
	}
	c.backBy = now.Add(keptTurn)
}

// nextDealt returns the place of the waiter to serve next. Or it returns -1, and notes until when another has the turn.
func (l *line) nextDealt(now record.Time) int {
	if l.waiting[0].standing == nil {
		return 0
	}
	for _, w := range l.waiting {
		if w.standing != nil {
			w.standing.backBy = now.Add(keptTurn)
		}
	}
	var next *Standing
	for _, c := range l.standing {
		if c.backBy > now && (next == nil || c.Priority > next.Priority || (c.Priority == next.Priority && c.served < next.served)) {
			next = c
		}
	}
	if next == nil { // those who wait are about to leave
		return 0
	}
	at := slices.IndexFunc(l.waiting, func(w *waiter) bool { return w.standing == next })
	if at < 0 {
		l.keptUntil = next.backBy
	}
	return at
}

// deal returns the limit of a pull whose turn it is, with so many messages left.
func (l *line) deal(w *waiter, limit, left int64, settings *api.QueueConfig, now record.Time) int64 {
	c := w.standing
	switch {
	case c == nil || settings.Access == api.AccessExclusive:
		return limit
	case !l.deals():
		return min(limit, (left-1)/int64(len(l.waiting)+1)+1)
	}
	sum, peers := left+c.served, int64(1)
	for _, other := range l.standing {
		if other != c && other.backBy > now && other.Priority == c.Priority {
			sum, peers = sum+other.served, peers+1
		}
	}
	limit = max(min(limit, left, (sum+peers-1)/peers-c.served), 1)
	l.dealt, c.served = c.served, c.served+limit
	if limit == int64(w.limit) {
		c.backBy = 0
	}
	return limit
}
