package brokertest

import (
	"testing"

	"github.com/fanlog/fanlog/api"
)

func TestFailedMessagesAreGroupedAndChosenByTheirErrors(t *testing.T) {
	each(t, func(b *rig) {
		q, other := b.queue("q", api.QueueConfig{}), b.queue("other", api.QueueConfig{})
		b.send("q", "a", "b", "c", "d", "e")
		reasons := []string{"order 10421 not found", "order 99f3a-10422 not found\nat line 7", "status 500", "status 500 twice", ""}
		for i, d := range q.takeAll("a b c d e") {
			q.failForGood(reasons[i], d)
		}
		b.want("groups", must(q.ErrorGroups(ctx)).Groups, []api.ErrorGroup{
			{Name: "order * not found", Count: 2}, {Name: "(no error)", Count: 1}, {Name: "status 500", Count: 1}, {Name: "status 500 twice", Count: 1},
		})
		b.want("listed", len(must(q.Browse(ctx, api.BrowseOptions{ErrorGroup: "order * not found"})).Messages), 2)
		b.want("purged", must(q.Purge(ctx, api.PurgeOptions{ErrorGroup: "status 500"})), int64(1))
		b.want("moved", must(q.Move(ctx, api.MoveOptions{To: "other", ErrorGroup: "(no error)"})), int64(1))
		other.take("e")
		b.want("retried", must(q.Retry(ctx, api.RetryOptions{ErrorGroup: "order * not found"})), int64(2))
		b.want("a retried message is in no group", must(q.Purge(ctx, api.PurgeOptions{ErrorGroup: "order * not found"})), int64(0))
		q.takeAll("a b")
	})
}
