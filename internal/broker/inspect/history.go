package inspect

import (
	"cmp"
	"context"
	"math"
	"sync"
	"time"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/shard"
)

const (
	// SampleInterval is the shortest step of a history.
	SampleInterval = 10 * time.Second
	// MaxQueueHistories counts the queues that have a series, of about 14 KiB each.
	MaxQueueHistories = 200
	// MaxGroupHistories is the same for groups.
	MaxGroupHistories = 100
	// halfLife is how fast a series forgets that it was busy, and so gives way to another.
	halfLife = time.Hour
	// restFactor times as long as a sample took passes before the next, however many queues there are.
	restFactor = 100
)

// history is the series of the broker, and of its busiest queues and groups.
type history struct {
	mu             sync.Mutex
	overall        *series // nil until the first sample
	queues, groups roster
	// due is the end of the interval whose sample is awaited, or zero while the broker is idle.
	due time.Time
}

type objectName struct{ namespace, name string }

type candidate struct {
	objectName
	totals sample
}

// roster gives series to a limited number of objects. Only the sampler changes it.
type roster struct {
	limit  int
	series map[objectName]*series
	// complete reports that every object which had been used at the last sample has a series.
	complete bool
}

// round gathers a roster's next sample.
type round struct {
	roster  *roster
	tracked map[objectName]sample
	others  ranking[candidate]
	offered int
}

func (r *roster) newRound() *round {
	return &round{roster: r, tracked: map[objectName]sample{}, others: ranking[candidate]{limit: r.limit}}
}

// offer takes an object's totals, and whether anyone consumes it.
func (r *round) offer(name objectName, totals sample, consumed bool) {
	if r.roster.series[name] != nil {
		r.tracked[name] = totals
		return
	}
	if totals == (sample{}) {
		return
	}
	score := totals.backlog + totals.lag
	if consumed {
		score++
	}
	r.offered++
	r.others.offer(score, candidate{name, totals})
}

// commit lets a newcomer replace the series that has been least busy, if it is twice as busy.
func (r *round) commit(at time.Time) {
	all := r.roster.series
	for name, s := range all {
		s.weight *= math.Exp2(-float64(at.Sub(s.last)) / float64(halfLife))
		gain := s.add(at, r.tracked[name]) // of one that was deleted, all is zero
		s.weight = max(s.weight, float64(gain.received+gain.completed+gain.backlog+gain.lag))
	}
	fits := len(all)+r.offered <= r.roster.limit
	for i, c := range r.others.items {
		score := float64(r.others.scores[i])
		if len(all) == r.roster.limit {
			lightest := r.roster.lightest()
			if score <= 2*all[lightest].weight {
				break
			}
			delete(all, lightest)
		}
		s := newSeries(at, c.totals)
		if r.roster.complete {
			s.totals = sample{}
		}
		s.weight = score + float64(s.add(at, c.totals).received)
		all[c.objectName] = s
	}
	r.roster.complete = fits
}

func (r *roster) lightest() (found objectName) {
	least := math.Inf(1)
	for name, s := range r.series {
		if s.weight < least {
			found, least = name, s.weight
		}
	}
	return found
}

// KeepHistory samples the broker at the end of each interval in which it was active, until it stops.
// So an idle broker does nothing for it.
func (in *Inspector) KeepHistory() {
	for rest := time.Duration(0); ; {
		select {
		case <-in.shard.Active():
		case <-in.shard.Done():
			return
		}
		now := in.shard.Now().Time()
		due := now.Add(rest).Truncate(SampleInterval).Add(SampleInterval)
		if in.history.await(due) {
			in.sample(now) // the baseline
		}
		if in.WakeFirst != nil {
			in.WakeFirst()
		}
		select {
		case <-time.After(due.Sub(in.shard.Now().Time())):
		case <-in.shard.Done():
			return
		}
		rest = restFactor * in.sample(due.Add(-1))
		in.history.await(time.Time{})
	}
}

func (h *history) await(due time.Time) (isFirst bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.due = due
	return h.overall == nil
}

// sample returns how long it took. It adds nothing if the broker stops meanwhile.
func (in *Inspector) sample(at time.Time) time.Duration {
	h, began := &in.history, time.Now()
	queues, groups := h.queues.newRound(), h.groups.newRound()
	totals, err := in.readTotals(queues, groups)
	if err != nil {
		return 0
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.overall == nil {
		h.overall = newSeries(at, sample{received: totals.received, completed: totals.completed})
	}
	h.overall.add(at, totals)
	queues.commit(at)
	groups.commit(at)
	return time.Since(began)
}

func (in *Inspector) readTotals(queues, groups *round) (totals sample, _ error) {
	ctx := shard.Glimpsing(in.shard.Provisional(context.Background()))
	var namespaces []string
	err := in.shard.Read(ctx, func(v shard.View) error {
		namespaces = v.Namespaces()
		in.forgetDeleted(v.Catalog)
		return nil
	})
	for _, namespace := range namespaces {
		sum, queuesErr := in.sumQueues(ctx, namespace, func(r *reading) {
			queues.offer(objectName{namespace, r.name}, countsSample(r.counts), r.consumers > 0)
		})
		_, groupsErr := in.groups(ctx, namespace, math.MaxInt, func(g api.GroupInfo) {
			var s sample
			for _, p := range g.Partitions {
				s.completed, s.lag = s.completed+max(0, p.Committed), s.lag+p.Lag
			}
			totals.lag += s.lag
			groups.offer(objectName{namespace, g.Name}, s, len(g.Members) > 0)
		})
		if err := cmp.Or(queuesErr, groupsErr); err != nil {
			return totals, err
		}
		s := countsSample(sum.Counts)
		totals.received, totals.completed, totals.backlog = totals.received+s.received, totals.completed+s.completed, totals.backlog+s.backlog
	}
	totals.published = in.Traffic.Published.Load()
	return totals, err
}

func countsSample(c api.Counts) sample {
	return sample{received: c.TotalReceived, completed: c.TotalCompleted, backlog: c.Unfinished()}
}

// History answers a query, up to the last interval that has been sampled or was idle.
func (in *Inspector) History(namespace string, query api.HistoryQuery) (api.History, error) {
	span, err := checkSpan(query.Span)
	if err != nil {
		return api.History{}, err
	}
	now, h := in.shard.Now().Time(), &in.history
	h.mu.Lock()
	defer h.mu.Unlock()
	switch {
	case query.Queue != "":
		return h.queues.series[objectName{namespace, query.Queue}].read(h.end(now), span), nil
	case query.Group != "":
		return h.groups.series[objectName{namespace, query.Group}].read(h.end(now), span), nil
	}
	return h.overall.read(h.end(now), span), nil
}

func checkSpan(span time.Duration) (time.Duration, error) {
	if longest := resolutions[len(resolutions)-1].span; span < 0 || span > longest {
		return 0, api.ErrInvalid.Withf("span cannot be %v: the history goes back up to 24h", span)
	}
	return cmp.Or(span, resolutions[0].span), nil
}

// end is that of the last interval that has been sampled or was idle. The caller holds the lock.
func (h *history) end(now time.Time) time.Time {
	end := now.Truncate(SampleInterval)
	if !h.due.IsZero() && !end.Before(h.due) {
		return h.due.Add(-SampleInterval)
	}
	return end
}
