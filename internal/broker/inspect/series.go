package inspect

import (
	"time"

	"github.com/fanlog/fanlog/api"
)

// resolutions says how long a series keeps points of each step.
var resolutions = [...]struct{ step, span time.Duration }{
	{SampleInterval, 15 * time.Minute}, {time.Minute, 2 * time.Hour}, {10 * time.Minute, 24 * time.Hour},
}

// sample has counts of messages, and two levels.
type sample struct{ published, received, completed, backlog, lag int64 }

func (s sample) levels() sample { return sample{backlog: s.backlog, lag: s.lag} }

// series is a day of samples, in memory that never grows. While none is added, the levels stay and the rates are zero.
type series struct {
	// rings has the step with the number n, counted from 1970, at n modulo its length.
	rings [len(resolutions)][]sample
	// first and last are within the oldest and the newest interval that was sampled.
	first, last time.Time
	// totals is the last sample, whose counts are those since any time before.
	totals sample
	// weight is how busy it has been, and falls with time.
	weight float64
}

func newSeries(at time.Time, baseline sample) *series {
	s := &series{first: at, last: at, totals: baseline}
	for i, r := range resolutions {
		s.rings[i] = make([]sample, r.span/r.step+1)
	}
	return s
}

func stepOf(t time.Time, step time.Duration) int64 { return t.UnixNano() / int64(step) }

// add takes the totals at the end of the interval that has the given time, and returns what they have gained.
func (s *series) add(at time.Time, totals sample) (gain sample) {
	gain = sample{
		max(0, totals.published-s.totals.published), max(0, totals.received-s.totals.received), max(0, totals.completed-s.totals.completed),
		totals.backlog, totals.lag,
	}
	if at.Before(s.last) {
		at = s.last
	}
	for i, r := range resolutions {
		ring, now := s.rings[i], stepOf(at, r.step)
		size := int64(len(ring))
		for n := max(stepOf(s.last, r.step), now-size) + 1; n <= now; n++ {
			ring[n%size] = s.totals.levels()
		}
		p := &ring[now%size]
		if r.step == SampleInterval { // the level before is that of the point before
			p.backlog, p.lag = 0, 0
		}
		*p = sample{p.published + gain.published, p.received + gain.received, p.completed + gain.completed, max(p.backlog, gain.backlog), max(p.lag, gain.lag)}
	}
	s.last, s.totals = at, totals
	return gain
}

// read returns the points of a span that ends at the end of an interval. A nil series has none.
func (s *series) read(end time.Time, span time.Duration) api.History {
	i := 0
	for resolutions[i].span < span {
		i++
	}
	step := resolutions[i].step
	h := api.History{Step: step, Points: []api.HistoryPoint{}}
	if s == nil {
		return h
	}
	ring, newest, sampled := s.rings[i], stepOf(end.Add(-1), step), stepOf(s.last, step)
	for n := max(stepOf(s.first, step), stepOf(end.Add(-span), step), sampled-int64(len(ring))+1); n <= newest; n++ {
		p, start := s.totals.levels(), time.Unix(0, n*int64(step)).UTC()
		if n <= sampled {
			p = ring[n%int64(len(ring))]
		}
		seconds := min(step, end.Sub(start)).Seconds()
		h.Points = append(h.Points, api.HistoryPoint{
			Time: start, Published: float64(p.published) / seconds, Received: float64(p.received) / seconds, Completed: float64(p.completed) / seconds,
			Backlog: p.backlog, Lag: p.lag,
		})
	}
	return h
}
