package brokertest

import (
	"testing"

	"github.com/fanlog/fanlog/api"
)

func TestNoMoreIsDiscardedThanWasAgreed(t *testing.T) {
	each(t, func(b *rig) {
		q := b.queue("q", api.QueueConfig{})
		atMost := func(n int64) *int64 { return &n }
		b.send("q", numbers(5000)...)
		for _, n := range []int64{0, 4999} {
			b.refused(errorOf(q.Purge(ctx, api.PurgeOptions{All: true, AtMost: atMost(n)})), api.ErrNotEmpty, "5000")
			if b.target.shards <= 1 {
				b.refused(b.DeleteQueue(ctx, "q", api.DeleteQueueOptions{AtMost: atMost(n)}), api.ErrNotEmpty, "5000")
			}
		}
		b.refused(errorOf(q.Purge(ctx, api.PurgeOptions{All: true, AtMost: atMost(-1)})), api.ErrInvalid, "at_most")
		b.refused(b.DeleteQueue(ctx, "q", api.DeleteQueueOptions{AtMost: atMost(-1)}), api.ErrInvalid, "at_most")
		b.want("one by its value", must(q.Purge(ctx, api.PurgeOptions{Where: "$value = '7'", AtMost: atMost(1)})), int64(1))
		b.want("the rest", must(q.Purge(ctx, api.PurgeOptions{All: true, AtMost: atMost(4999)})), int64(4999))
		b.send("q", "a", "b")
		check(b.DeleteQueue(ctx, "q", api.DeleteQueueOptions{AtMost: atMost(2)}))
	})
}

func TestADryRunOfWhyTellsWhatFullQueuesWouldDo(t *testing.T) {
	each(t, func(b *rig) {
		b.needs(oneLimit)
		full := func(overflow api.Overflow) {
			b.queue(string(overflow), api.QueueConfig{Filters: []string{"t"}, MaxMessages: 1, Overflow: overflow})
			b.publish(api.Message{Queue: string(overflow)})
		}
		full(api.OverflowDropNewest)
		full(api.OverflowDropOldest)
		x := must(b.Why(ctx, api.WhyQuery{Topic: "t"}))
		b.want("refused", x.Refused, false)
		b.mentions(x.Queues[0].Summary, "would drop it")
		b.mentions(x.Queues[1].Summary, "drop its oldest")

		full(api.OverflowReject)
		x = must(b.Why(ctx, api.WhyQuery{Topic: "t"}))
		b.want("refused", x.Refused, true)
		b.mentions(x.Queues[1].Summary, "would not get it")
		b.want("the cause", x.Queues[2].Full, api.OverflowReject)
		b.refused(errorOf(b.Publish(ctx, api.Message{Topic: "t"})), api.ErrQueueFull)

		b.want("verdicts of one queue", len(must(b.Why(ctx, api.WhyQuery{Topic: "t", Queue: "reject"})).Queues), 1)
		b.refused(errorOf(b.Why(ctx, api.WhyQuery{Topic: "t", Queue: "none"})), api.ErrNotFound)
	})
}

func TestAResetCanBePreviewedAndExact(t *testing.T) {
	each(t, func(b *rig) {
		b.topic("t", api.TopicConfig{Partitions: 1})
		b.send("t", numbers(5)...)
		g := b.Group("g")
		member := must(g.Join(ctx, api.JoinOptions{Topics: []string{"t"}, FromLatest: true}))
		b.want("preview", must(g.Reset(ctx, api.ResetOptions{To: api.Earliest, DryRun: true})), api.Offsets{"t": {0: 0}})
		b.want("next", must(g.Info(ctx)).Partitions[0].Next, int64(5))
		check(g.Leave(ctx, member.MemberID))

		b.refused(errorOf(g.Reset(ctx, api.ResetOptions{Offsets: api.Offsets{"t": {0: 6}}})), api.ErrOffsetOutOfRange)
		b.refused(errorOf(g.Reset(ctx, api.ResetOptions{Offsets: api.Offsets{"t": {1: 0}}})), api.ErrInvalid, "has no partition")
		b.refused(errorOf(g.Reset(ctx, api.ResetOptions{Offsets: api.Offsets{"t": {0: 0}}, To: api.Latest})), api.ErrInvalid, "leave out")
		must(g.Reset(ctx, api.ResetOptions{Offsets: api.Offsets{"t": {0: 3}}}))
		b.want("next", must(g.Info(ctx)).Partitions[0].Next, int64(3))
	})
}

func TestARoleCanBeTried(t *testing.T) {
	each(t, func(b *rig) {
		b.queue("jobs-wide", api.QueueConfig{Filters: []string{"#"}})
		own := api.Rule{Except: []string{"devices/$user/#"}}
		check(b.Accounts().SetRole(ctx, "device", api.RoleConfig{Publish: own, Subscribe: own, Consume: []string{"jobs*"}}))
		try := func(namespace string, c api.AccessCheck) (api.AccessReport, error) {
			return b.Accounts().CheckAccess(ctx, api.AccessQuery{Role: "device", User: "d1", Namespace: namespace, Checks: []api.AccessCheck{c}})
		}
		for c, refusal := range map[api.AccessCheck]string{
			{Action: api.ActionPublish, Name: "devices/d1/a"}: "",
			{Action: api.ActionPublish, Name: "devices/d2/a"}: "publish rule",
			{Action: api.ActionSubscribe, Name: "devices/#"}:  "subscribe rule",
			{Action: api.ActionConsume}:                       "",
			{Action: api.ActionConsume, Name: "jobs"}:         "",
			{Action: api.ActionConsume, Name: "jobs-wide"}:    "has filters",
			{Action: api.ActionManageQueue, Name: "jobs"}:     "only consume",
			{Action: api.ActionUseGroup}:                      "no right",
			{Action: api.ActionAdminister}:                    "only an admin",
		} {
			result := must(try("", c)).Results[0]
			b.want(string(c.Action)+" "+c.Name, result.Allowed, refusal == "")
			b.mentions(result.Reason, refusal)
		}
		b.mentions(must(try("eu", api.AccessCheck{Action: api.ActionConsume})).Results[0].Reason, "namespace")
		b.refused(errorOf(try("", api.AccessCheck{Action: "fly"})), api.ErrInvalid, "manage_queue")
		b.refused(errorOf(b.Accounts().CheckAccess(ctx, api.AccessQuery{Role: "none"})), api.ErrNotFound)
	})
}
