package broker

import (
	"testing"
	"time"

	"github.com/fanlog/fanlog/api"
)

func TestASumOfHistoriesHasOnlyWhatTheClientMayUse(t *testing.T) {
	withTenants(t, func(x tenancy) {
		other := x.owner.Namespace("other")
		x.queue(x.owner, "ana", "ana/a")
		x.queue(x.owner, "bob", "ana/a")
		x.queue(other, "ana", "ana/a")
		x.publish(x.owner, api.Message{Topic: "ana/a"})
		x.publish(other, api.Message{Topic: "ana/a"})
		time.Sleep(time.Minute)
		for backlog, by := range map[int64]api.Broker{1: x.ana, 2: x.owner} {
			h, err := by.History(x.Context(), api.HistoryQuery{Sum: true})
			x.is(err, nil)
			if got := h.Points[len(h.Points)-1].Backlog; got != backlog {
				t.Errorf("the backlog is %d, want %d", got, backlog)
			}
		}
		x.is(errorOf(x.ana.History(x.Context(), api.HistoryQuery{Sum: true, Queue: "ana"})), api.ErrInvalid)
	})
}
