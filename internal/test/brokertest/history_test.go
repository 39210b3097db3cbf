package brokertest

import (
	"testing"
	"time"

	"github.com/fanlog/fanlog/api"
)

func TestHistoryHasRatesBacklogAndLag(t *testing.T) {
	each(t, func(b *rig) {
		b.topic("t", api.TopicConfig{Partitions: 1})
		q := b.queue("q", api.QueueConfig{Filters: []string{"t"}})
		must(b.Group("g").Join(ctx, api.JoinOptions{Topics: []string{"t"}}))
		pass(20 * time.Second)
		b.send("t", numbers(30)...)
		q.complete(must(q.Pull(ctx, api.PullOptions{Limit: 10}))...)
		pass(20 * time.Second)

		for query, want := range map[api.HistoryQuery]api.HistoryPoint{
			{}:           {Published: 3, Received: 3, Completed: 1, Backlog: 20, Lag: 30},
			{Queue: "q"}: {Received: 3, Completed: 1, Backlog: 20},
			{Group: "g"}: {Lag: 30},
			{Sum: true}:  {Received: 3, Completed: 1, Backlog: 20, Lag: 30},
		} {
			var sum api.HistoryPoint
			for _, p := range must(b.History(ctx, query)).Points {
				sum = api.HistoryPoint{Published: sum.Published + p.Published, Received: sum.Received + p.Received, Completed: sum.Completed + p.Completed, Backlog: p.Backlog, Lag: p.Lag}
			}
			b.want("summed rates and last levels", sum, want)
		}
		b.refused(errorOf(b.History(ctx, api.HistoryQuery{Queue: "none"})), api.ErrNotFound)
		b.refused(errorOf(b.History(ctx, api.HistoryQuery{Span: 25 * time.Hour})), api.ErrInvalid, "24h")
	})
}
