package brokertest

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/broker"
)

func sale(value, region, amount string) api.Message {
	return api.Message{Topic: "t/" + region, Value: []byte(value), Headers: api.Headers{{Key: "region", Value: region}, {Key: "amount", Value: amount}}}
}

func TestWhereNarrowsQueuesSubscriptionsAndReads(t *testing.T) {
	eachDurable(t, func(b *rig) {
		const where = "region = 'eu' AND amount > 100 OR $priority >= 5 OR $key = 'k'"
		b.topic("t", api.TopicConfig{Partitions: 1})
		config := api.QueueConfig{Filters: []string{"t/#"}, Where: where}
		q, twin := b.queue("q", config), b.queue("twin", config)
		b.restart(0)
		sub := b.subscribe(api.SubscribeConfig{Filters: config.Filters, Where: where})
		results := must(b.PublishBatch(ctx, []api.Message{
			{Topic: "t", Value: []byte("urgent"), Priority: 5}, sale("big", "eu", "1e3"), sale("small", "eu", "99"),
			sale("far", "us", "500"), sale("odd", "eu", "many"), {Topic: "t", Value: []byte("keyed"), Key: []byte("k")},
		}))
		const want = "urgent big keyed"
		q.takeAll(want)
		twin.takeAll(want)
		b.want("heard", values([]api.Record{must(sub.Next(ctx)), must(sub.Next(ctx)), must(sub.Next(ctx))}), want)
		page := must(must(b.Topic(ctx, "t")).Read(ctx, api.ReadOptions{Where: where}))
		b.want("read", values(page.Messages), want)
		b.want("replayed", must(q.Replay(ctx, api.ReplayOptions{Since: time.Unix(1, 0)})), int64(3))
		b.mentions(must(b.Why(ctx, api.WhyQuery{ID: results[2].ID})).Queues[0].Reason, "where is unknown", `amount is "99"`, "$key is missing")

		b.publish(api.Message{Queue: "twin", Value: []byte("named")})
		check(twin.alter(func(c *api.QueueConfig) { c.Where = "" }))
		b.publish(sale("any", "us", "1"))
		twin.takeAll("named any")
	})
}

func TestASubscriptionSelectsFromWhatIsNotStored(t *testing.T) {
	each(t, func(b *rig) {
		sub := b.subscribe(api.SubscribeConfig{Filters: []string{"t"}, Where: "$value.order.id = 9007199254740993 AND $priority = 1"})
		for _, value := range []string{`{"order":{"id":9007199254740992}}`, `not JSON`, `{"order":{"id":9007199254740993}}`} {
			b.publish(api.Message{Topic: "t", Value: []byte(value), Priority: 1})
		}
		b.want("heard", string(must(sub.Next(ctx)).Value), `{"order":{"id":9007199254740993}}`)
	})
}

func TestAWrongSelectorIsRefusedWithItsColumn(t *testing.T) {
	each(t, func(b *rig) {
		const wrong = "a = 1 AND"
		topic, q := b.topic("t", api.TopicConfig{}), b.queue("q", api.QueueConfig{})
		for _, err := range []error{
			errorOf(b.CreateQueue(ctx, "new", api.QueueConfig{Where: wrong})), q.alter(func(c *api.QueueConfig) { c.Where = wrong }),
			errorOf(b.Subscribe(ctx, api.SubscribeConfig{Filters: []string{"t"}, Where: wrong})), errorOf(topic.Read(ctx, api.ReadOptions{Where: wrong})),
			errorOf(b.Group("g").Join(ctx, api.JoinOptions{Topics: []string{"t"}, Where: wrong})), errorOf(q.Browse(ctx, api.BrowseOptions{Where: wrong})),
			errorOf(q.Retry(ctx, api.RetryOptions{Where: wrong})), errorOf(q.Purge(ctx, api.PurgeOptions{Where: wrong})),
		} {
			b.refused(err, api.ErrInvalid, "column 10")
		}
		b.refused(errorOf(b.CreateQueue(ctx, "new", api.QueueConfig{Where: "$value.id = 1"})), api.ErrInvalid, "cannot read $value")
	})
}

func TestWhereChoosesWhatToBrowseRetryAndPurgeInALongQueue(t *testing.T) {
	t.Parallel()
	for name, config := range map[string]api.QueueConfig{"plain": {}, "by key": {Order: api.OrderKey}, "fair": {FairBy: "key"}} {
		t.Run(name, func(t *testing.T) {
			run(t, []target{memory}, broker.Options{}, func(b *rig) {
				const count = 5000
				q, messages := b.queue("q", config), make([]api.Message, count)
				for i := range messages {
					messages[i] = api.Message{Topic: "q", Key: []byte(strconv.Itoa(i % 50)), Value: fmt.Appendf(nil, `{"n":%d,"odd":%v}`, i, i%2 == 1)}
				}
				must(b.PublishBatch(ctx, messages))
				page := must(q.Browse(ctx, api.BrowseOptions{Where: "$value.n = 4998"}))
				b.want("found", []int{len(page.Messages), page.Skipped, len(page.NextCursor)}, []int{1, count - 1, 0})

				failed := must(q.Pull(ctx, api.PullOptions{Limit: 10}))
				q.failForGood("broken", failed...)
				two := fmt.Sprintf("$value IN ('%s', '%s', 'other')", failed[1].Value, failed[7].Value)
				b.want("retried", must(q.Retry(ctx, api.RetryOptions{Where: two, ErrorContains: "broken"})), int64(2))
				must(q.Pull(ctx, api.PullOptions{Limit: 10}))
				b.want("purged by id", must(q.Purge(ctx, api.PurgeOptions{IDs: []api.ID{page.Messages[0].ID}, Where: "$value.odd = TRUE"})), int64(0))
				for _, dryRun := range []bool{true, false} {
					b.want("purged", must(q.Purge(ctx, api.PurgeOptions{Where: "$value.odd = TRUE", DryRun: dryRun})), int64(count/2))
				}
				b.want("left", q.info().Counts.Unfinished(), int64(count/2))
				b.want("odd ones left", len(must(q.Browse(ctx, api.BrowseOptions{Where: "$value.odd = TRUE"})).Messages), 0)
			})
		})
	}
}

func TestALongSearchGoesAStepACall(t *testing.T) {
	run(t, []target{memory, network}, broker.Options{}, func(b *rig) {
		const count = 40_000
		q, to := b.queue("q", api.QueueConfig{}), b.queue("to", api.QueueConfig{})
		ids := b.send("q", numbers(count)...)
		q.failForGood("broken", q.take("0 1")...)
		var at api.Progress
		b.want("moved", must(q.Move(ctx, api.MoveOptions{To: "to", Where: "$value IN (1, 7, 39999)", Progress: &at})), int64(2))
		b.refused(errorOf(to.Purge(ctx, api.PurgeOptions{Where: "$value = 1", Progress: &at})), api.ErrInvalid, "cursor")
		b.send("q", "7") // which is too late
		b.want("moved next", must(q.Move(ctx, api.MoveOptions{To: "to", Where: "$value IN (1, 7, 39999)", Progress: &at})), int64(1))
		b.want("the end", []bool{at.Cursor == "", at.Examined >= count}, []bool{true, true})
		b.want("moved by id", must(q.Move(ctx, api.MoveOptions{To: "to", IDs: []api.ID{ids[3].ID, ids[4].ID, ids[39998].ID}})), int64(3))
		to.takeAll("1 7 39999 3 4 39998")

		var purged []int64
		for at := new(api.Progress); len(purged) == 0 || at.Cursor != ""; {
			purged = append(purged, must(q.Purge(ctx, api.PurgeOptions{Where: "$value IN (0, 2, 39000)", Progress: at})))
		}
		b.want("purged in each call", purged, []int64{1, 2})
	})
}

func TestRepeatedDedupIDsCountTowardsTheLimitOnFanout(t *testing.T) {
	run(t, []target{memory}, broker.Options{}, func(b *rig) {
		// Routing tests the selector once for all of these, but a repeated id asks each.
		for _, name := range numbers(64) {
			b.queue(name, api.QueueConfig{Filters: []string{"t"}, Where: "$key IS NULL" + strings.Repeat(" OR $key IS NULL", 127)})
		}
		m := api.Message{Topic: "t", Key: make([]byte, 1<<18), DedupID: "a"}
		b.publish(m)
		b.refused(errorOf(b.PublishBatch(ctx, []api.Message{m, m})), api.ErrTooLarge, "selectors")
	})
}

func TestACostlySearchComesBackWithACursor(t *testing.T) {
	run(t, []target{memory}, broker.Options{}, func(b *rig) {
		topic, q := b.topic("q", api.TopicConfig{Partitions: 1}), b.queue("q", api.QueueConfig{})
		for range 5 {
			b.publish(api.Message{Topic: "q", Value: make([]byte, 1<<20)})
		}
		where := "$value.a = 1" + strings.Repeat(" OR $value.a = 1", 15)
		page := must(q.Browse(ctx, api.BrowseOptions{Where: where}))
		b.want("a page's work", []any{page.Skipped, page.NextCursor != ""}, []any{2, true})
		b.want("a read's work", must(topic.Read(ctx, api.ReadOptions{Where: where})).NextOffset, int64(2))
	})
}

func TestSelectorsCountTowardsTheLimitOnFanout(t *testing.T) {
	run(t, []target{memory}, broker.Options{}, func(b *rig) {
		q := b.queue("q", api.QueueConfig{Where: "$key IS NULL" + strings.Repeat(" OR $key IS NULL", 127)})
		b.refused(errorOf(b.Publish(ctx, api.Message{Topic: "q", Key: make([]byte, 4<<20)})), api.ErrTooLarge, "selectors")
		b.send("q", "a")
		q.takeAll("a")
	})
}

func TestAGroupCommitsPastWhatItsSelectorSkips(t *testing.T) {
	each(t, func(b *rig) {
		b.topic("t", api.TopicConfig{Partitions: 1})
		g := b.Group("g")
		options := api.JoinOptions{Topics: []string{"t"}, Filters: []string{"t/eu", "t/us"}, MatchHeaders: api.HeaderMatch{"region": {"eu", "ch"}}, Where: "amount > 10"}
		member := must(g.Join(ctx, options))
		poll := later(func() (api.PollResult, error) {
			return g.Poll(ctx, member.MemberID, api.PollOptions{Wait: time.Minute})
		})
		for _, m := range []api.Message{sale("a", "ch", "50"), sale("b", "us", "50"), sale("c", "eu", "5"), sale("d", "eu", "50")} {
			b.publish(m)
			pass(0)
		}
		result := must(poll())
		b.want("polled", []any{values(result.Messages), result.Next}, []any{"d", api.Offsets{"t": {0: 4}}})
		check(g.Leave(ctx, member.MemberID))

		var seen []api.Record
		stop := start(func(ctx context.Context) error {
			return g.Consume(ctx, options, func(_ context.Context, r api.Record) error { seen = append(seen, r); return nil })
		})
		pass(time.Second)
		b.publish(sale("e", "us", "50"))
		pass(time.Minute)
		b.want("lag", must(g.Info(ctx)).Partitions[0].Lag, int64(0))
		check(stop())
		b.want("handled", values(seen), "d")
	})
}
