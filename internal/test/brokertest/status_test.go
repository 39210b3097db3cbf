package brokertest

import (
	"testing"

	"github.com/fanlog/fanlog/api"
)

func TestStatusSumsUpOneNamespace(t *testing.T) {
	each(t, func(b *rig) {
		billing := b.queue("billing", api.QueueConfig{Filters: []string{"t"}})
		b.send("t", "abc")
		billing.failForGood("bad card", billing.take("abc")...)

		status := must(b.Status(ctx))
		b.want("counts", status.Counts, api.Counts{Failed: 1, TotalReceived: 1})
		b.want("largest queues", status.LargestQueues, []api.Usage{{Name: "billing", Messages: 1, Bytes: 3}})
		b.want("concern", status.Attention[0].Kind, api.ConcernFailed)
		b.want("published", status.Server.Published, int64(1))
		b.want("queues elsewhere", must(b.Namespace("elsewhere").Status(ctx)).Queues, 0)
	})
}
