package sim

import (
	"context"
	"slices"
	"time"

	"github.com/fanlog/fanlog/api"
)

// postponeLeases follows a start, which makes all leases end later by the time since
// the journal's last entry. The model does not know of every entry, so it takes that
// time from one lease, and holds the broker to it for the others.
func (s *simulation) postponeLeases(w *world) {
	by := s.downtime(w)
	for _, q := range w.allQueues {
		for _, e := range q.leases() {
			e.until = e.until.Add(by)
		}
	}
}

func (s *simulation) downtime(w *world) time.Duration {
	for sp, q := range w.allQueues {
		out := q.list(leased...)
		if len(out) == 0 {
			continue
		}
		v := view{Broker: s.broker.Namespace(sp.name), ctx: context.Background()}
		listed, _ := v.browse(q.name) // the check that follows meets any error too
		if i := slices.IndexFunc(listed, func(m api.QueuedMessage) bool { return slices.Contains(leased, m.State) }); i >= 0 {
			return max(listed[i].Until.Sub(out[0].until), 0)
		}
	}
	return 0
}

// noteLeases comes before whatever may end a lease, which counts as use until then.
func (q *queue) noteLeases(now time.Time) {
	if len(q.leases()) > 0 {
		q.lastUsed = now
	}
}

// renewLeases follows a jump of the clock.
func (w *world) renewLeases() {
	w.promise()
	w.jumped = false
	for _, q := range w.allQueues {
		q.lastUsed = w.now
		for _, e := range q.leases() {
			until := w.now.Add(q.config.Lease)
			if e.state == api.StateDelayed {
				until = w.now.Add(q.config.Grace)
			}
			if until.After(e.until) {
				e.until = until
			}
		}
	}
}
