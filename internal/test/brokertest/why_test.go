package brokertest

import (
	"testing"
	"time"

	"github.com/fanlog/fanlog/api"
)

func (b *rig) verdict(query api.WhyQuery, queue string) api.Verdict {
	b.t.Helper()
	for _, v := range must(b.Why(ctx, query)).Queues {
		if v.Queue == queue {
			return v
		}
	}
	b.t.Fatalf("no verdict on queue %q", queue)
	return api.Verdict{}
}

func TestWhyTellsEachQueuesState(t *testing.T) {
	each(t, func(b *rig) {
		queues := make(map[api.State]*mailbox)
		for _, state := range []api.State{api.StateScheduled, api.StatePending, api.StateActive, api.StateFailed, api.StateCompleted} {
			queues[state] = b.queue(string(state), api.QueueConfig{Filters: []string{"t"}})
		}
		purged := b.queue("purged", api.QueueConfig{Filters: []string{"t"}})
		query := api.WhyQuery{ID: b.send("t", "a")[0].ID}
		check(queues[api.StateScheduled].Fail(ctx, api.Failure{RetryAfter: time.Hour}, queues[api.StateScheduled].take("a")[0].Receipt))
		queues[api.StateActive].pull(api.PullOptions{Consumer: "worker-7"}, "a")
		queues[api.StateFailed].failForGood("bad card", queues[api.StateFailed].take("a")...)
		queues[api.StateCompleted].complete(queues[api.StateCompleted].take("a")...)
		must(purged.Purge(ctx, api.PurgeOptions{All: true}))

		b.want("value", string(must(b.Why(ctx, query)).Message.Value), "a")
		for state := range queues {
			b.want("state", b.verdict(query, string(state)).Held.State, state)
		}
		b.want("due", time.Until(b.verdict(query, "scheduled").Held.Until), time.Hour)
		b.mentions(b.verdict(query, "active").Summary, "worker-7")
		b.mentions(b.verdict(query, "failed").Summary, "bad card")
		gone := b.verdict(query, "purged")
		b.want("gone, though it matches", gone.Held == nil && gone.Matches, true)
	})
}

func TestWhyFindsAKeysNewestMessageAndWhatItWaitsBehind(t *testing.T) {
	each(t, func(b *rig) {
		b.topic("t", api.TopicConfig{})
		q := b.queue("q", api.QueueConfig{Filters: []string{"t/#"}, Order: api.OrderKey})
		results := b.sendKeyed("t/x", "a1")
		q.take("a1")
		results = append(results, b.sendKeyed("t/x", "b1", "a2", "c1")...)
		query := api.WhyQuery{Topic: "t/x", Key: []byte("a")}
		explanation := must(b.Why(ctx, query))
		b.want("message and log", string(explanation.Message.Value)+" "+explanation.Log, "a2 t")
		v := b.verdict(query, "q")
		b.want("blocked", v.Held.Blocked, true)
		b.want("behind", v.Behind, results[0].ID)
		b.refused(errorOf(b.Why(ctx, api.WhyQuery{Topic: "t/x", Key: []byte("z")})), api.ErrNotFound)
		b.needs(oneOrder)
		b.want("ahead of c1", b.verdict(api.WhyQuery{ID: results[3].ID}, "q").Ahead, int64(1))
	})
}

func TestWhyDryRunNamesWhatSaysNo(t *testing.T) {
	each(t, func(b *rig) {
		b.queue("yes", api.QueueConfig{Filters: []string{"other", "orders/#"}})
		b.queue("excluded", api.QueueConfig{Filters: []string{"orders/>", "!orders/us"}})
		b.queue("header", api.QueueConfig{Filters: []string{"orders/#"}, MatchHeaders: api.HeaderMatch{"tier": {"gold"}}})
		b.subscribe(api.SubscribeConfig{Filters: []string{"orders/*"}})
		query := api.WhyQuery{Topic: "orders/us"}
		b.want("subscribers", must(b.Why(ctx, query)).Subscribers, 1)
		for queue, reason := range map[string]string{"yes": "orders/#", "excluded": "!orders/us", "header": "tier"} {
			b.want(queue+" matches", b.verdict(query, queue).Matches, queue == "yes")
			b.mentions(b.verdict(query, queue).Reason, reason)
		}
		query.Headers = api.Headers{{Key: "tier", Value: "gold"}}
		b.want("with the header", b.verdict(query, "header").Matches, true)
	})
}
