package metrics_test

import (
	"strings"
	"testing"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/broker"
	"github.com/fanlog/fanlog/internal/shard/repair"
)

func TestDeletingAQueueLowersNoCounter(t *testing.T) {
	ctx, options := t.Context(), broker.Options{Dir: t.TempDir()}
	b := must(broker.Open(options))
	n := b.Namespace("")
	q := must(n.CreateQueue(ctx, "q", api.QueueConfig{MaxMessages: 3, Overflow: api.OverflowDropNewest}))
	for range 4 {
		must(n.Publish(ctx, api.Message{Queue: "q"}))
	}
	must(0, q.Complete(ctx, must(q.Pull(ctx, api.PullOptions{}))[0].Receipt))
	must(0, n.DeleteQueue(ctx, "q", api.DeleteQueueOptions{}))
	for _, when := range []string{"after the deletion", "after a restart"} {
		series := scrape(b)
		for _, want := range []string{
			`received_messages_total{ns="default"} 4`, `completed_messages_total{ns="default"} 1`,
			`discarded_messages_total{ns="default",reason="dropped"} 1`, `discarded_messages_total{ns="default",reason="purged"} 2`,
			`messages{ns="default",state="pending"} 0`,
		} {
			if !strings.Contains(series, "\nfanlog_namespace_"+want+"\n") {
				t.Errorf("%s there is no %s", when, want)
			}
		}
		must(0, b.Close())
		must(repair.Check(ctx, options.Dir, repair.Options{}))
		b = must(broker.Open(options))
	}
	must(0, b.Close())
}
