package inspect

import (
	"slices"
	"time"

	"github.com/fanlog/fanlog/api"
)

// SumHistory adds up the series of a namespace's queues and groups that are visible.
func (in *Inspector) SumHistory(namespace string, span time.Duration, seesQueue, seesGroup func(name string) bool) (api.History, error) {
	span, err := checkSpan(span)
	if err != nil {
		return api.History{}, err
	}
	now, h := in.shard.Now().Time(), &in.history
	queues, groups := h.visible(&h.queues, namespace, seesQueue), h.visible(&h.groups, namespace, seesGroup)
	h.mu.Lock()
	defer h.mu.Unlock()
	// No series began before the overall one, and all end together.
	end := h.end(now)
	sum := h.overall.read(end, span)
	for i, p := range sum.Points {
		sum.Points[i] = api.HistoryPoint{Time: p.Time}
	}
	add := func(s *series, to func(sum *api.HistoryPoint, p api.HistoryPoint)) {
		points := s.read(end, span).Points
		for back := 1; back <= min(len(points), len(sum.Points)); back++ {
			to(&sum.Points[len(sum.Points)-back], points[len(points)-back])
		}
	}
	for _, s := range queues {
		add(s, func(sum *api.HistoryPoint, p api.HistoryPoint) {
			sum.Received, sum.Completed, sum.Backlog = sum.Received+p.Received, sum.Completed+p.Completed, sum.Backlog+p.Backlog
		})
	}
	for _, s := range groups {
		add(s, func(sum *api.HistoryPoint, p api.HistoryPoint) { sum.Lag += p.Lag })
	}
	return sum, nil
}

// AddHistory adds that of another slice, step by step.
func AddHistory(sum, other api.History) api.History {
	for _, p := range other.Points {
		i, found := slices.BinarySearchFunc(sum.Points, p.Time, func(q api.HistoryPoint, t time.Time) int { return q.Time.Compare(t) })
		if !found {
			sum.Points = slices.Insert(sum.Points, i, api.HistoryPoint{Time: p.Time})
		}
		s := &sum.Points[i]
		s.Published, s.Received, s.Completed = s.Published+p.Published, s.Received+p.Received, s.Completed+p.Completed
		s.Backlog, s.Lag = s.Backlog+p.Backlog, s.Lag+p.Lag
	}
	return sum
}

// visible judges the names with no lock held, since that may take the shard's.
func (h *history) visible(r *roster, namespace string, sees func(name string) bool) (found []*series) {
	all := map[string]*series{}
	h.mu.Lock()
	for name, s := range r.series {
		if name.namespace == namespace {
			all[name.name] = s
		}
	}
	h.mu.Unlock()
	for name, s := range all {
		if sees(name) {
			found = append(found, s)
		}
	}
	return found
}
