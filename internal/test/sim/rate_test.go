package sim

import (
	"math"
	"time"

	"github.com/fanlog/fanlog/api"
)

// rates have the time that one delivery takes of each.
var rates = map[string]time.Duration{"2/s": time.Second / 2, "6/m": 10 * time.Second}

// maybeRate is for a new queue.
func (s *simulation) maybeRate(c *api.QueueConfig) {
	if s.oneIn(5) {
		c.Rate, c.Burst = pick(s, "2/s", "6/m"), pick(s, 1, 3, 8)
	}
}

// allowed counts the deliveries that the rate has room for. A full bucket lacks none, and each takes an interval to come back.
func (q *queue) allowed(now time.Time) int {
	interval := rates[q.config.Rate]
	switch {
	case interval == 0:
		return math.MaxInt
	case !q.fullAt.After(now):
		return q.config.Burst
	}
	return max(0, q.config.Burst-int((q.fullAt.Sub(now)+interval-1)/interval))
}

func (q *queue) spendRate(now time.Time) {
	if q.fullAt.Before(now) {
		q.fullAt = now
	}
	q.fullAt = q.fullAt.Add(rates[q.config.Rate])
}
