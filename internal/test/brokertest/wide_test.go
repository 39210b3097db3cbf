package brokertest

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/broker"
	"github.com/fanlog/fanlog/internal/rules/slice"
)

const width = 3

func bare(targets ...target) []target {
	for i := range targets {
		targets[i].bare = true
	}
	return targets
}

func eachWide(t *testing.T, test func(b *rig)) {
	run(t, bare(wide, wideNetwork, wideReplicated), broker.Options{}, test)
}

// inWideCluster is for a test that takes a slice's leader away.
func inWideCluster(t *testing.T, test func(b *rig)) {
	run(t, bare(wideReplicated), broker.Options{}, test)
}

// keyOf returns a key of a slice.
func keyOf(index int) []byte {
	for n := 0; ; n++ {
		if key := fmt.Append(nil, "k", n); slice.OfKey(key, width) == index {
			return key
		}
	}
}

// to returns a message for a slice, whose value is that slice's index unless it is given one.
func to(index int, topic string, value ...string) api.Message {
	return api.Message{Topic: topic, Key: keyOf(index), Value: []byte(append(value, fmt.Sprint(index))[0])}
}

func toEach(topic string) []api.Message {
	return []api.Message{to(0, topic), to(1, topic), to(2, topic)}
}

func slicesOf(results []api.PublishResult) (indexes []int) {
	for _, r := range results {
		indexes = append(indexes, slice.OfID(r.ID, width))
	}
	return indexes
}

func TestWideKeyHasOneSliceInEveryTopicAndItsQueueIsOne(t *testing.T) {
	eachWide(t, func(b *rig) {
		b.want("default partitions", must(b.topic("a", api.TopicConfig{}).Info(ctx)).Config.Partitions, 3)
		twelve := b.topic("b", api.TopicConfig{Partitions: 12})
		q := b.queue("q", api.QueueConfig{Filters: []string{"#"}, Order: api.OrderKey})
		var results []api.PublishResult
		for _, topic := range []string{"a", "b", "hidden"} {
			results = must(b.PublishBatch(ctx, toEach(topic)))
			b.want("the slices in "+topic, slicesOf(results), []int{0, 1, 2})
		}
		q.has("pending=9 blocked=6")
		b.want("why", b.verdict(api.WhyQuery{ID: results[2].ID}, "q").Ahead, int64(2))
		b.want("listed", must(b.Queues(ctx, api.Page{}))[0].Counts.Pending, int64(9))
		status := must(b.Status(ctx))
		b.want("status", fmt.Sprint(status.Queues, status.Counts.Pending, status.Concerns), "1 9 1")
		b.mentions(status.Attention[0].Detail, "9 pending")
		var stored int64
		for p, info := range must(twelve.Info(ctx)).Partitions {
			stored += info.Messages
			if info.Messages > 0 {
				b.want("read", read(twelve, api.ReadOptions{Partition: p}), fmt.Sprint(p%width))
			}
		}
		b.want("stored", stored, int64(3))
		for _, topic := range []string{"a", "b"} {
			d := q.takeAll("0 1 2")
			b.want("the topic", d[1].Topic, topic)
			q.complete(d...)
		}
		b.want("purged", must(q.Purge(ctx, api.PurgeOptions{IDs: []api.ID{results[1].ID}})), int64(1))
		b.refused(errorOf(q.Purge(ctx, api.PurgeOptions{All: true, AtMost: new(int64(1))})), api.ErrNotEmpty, "2 messages")
		q.takeAll("0 2")
	})
}

func TestWidePullsTakeTheSlicesInTurn(t *testing.T) {
	eachWide(t, func(b *rig) {
		q := b.queue("q", api.QueueConfig{})
		must(b.PublishBatch(ctx, slices.Repeat(toEach("q")[:2], 50)))
		pulled := map[string]int{}
		for n := range 60 {
			if n == 20 {
				must(b.PublishBatch(ctx, slices.Repeat(toEach("q")[2:], 50)))
				pass(0)
			}
			pulled[delivered(must(q.Pull(ctx, api.PullOptions{Wait: time.Minute})))]++
		}
		if pulled["2"] < 13 || pulled["0"] < 23 || pulled["1"] < 23 {
			b.t.Errorf("pulled %v", pulled)
		}
		b.want("leased", q.info().Counts.Active, int64(60))
	})
}

func TestWideMessagesWithoutAKeySpreadAndHaveAllOfALimit(t *testing.T) {
	run(t, bare(wide, wideNetwork), broker.Options{}, func(b *rig) {
		q := b.queue("q", api.QueueConfig{MaxMessages: 7})
		var used []int
		for range width {
			used = append(used, slicesOf(b.send("q", "a"))...)
			pass(time.Second)
		}
		slices.Sort(used)
		b.want("the slices", used, []int{0, 1, 2})
		for range 4 {
			b.send("q", "b")
		}
		b.refused(errorOf(b.Publish(ctx, api.Message{Topic: "q"})), api.ErrQueueFull, "share of queue")
		q.has("pending=7")
	})
}

func TestWideDedupAndKeyLevelFindTheirSlices(t *testing.T) {
	eachWide(t, func(b *rig) {
		b.topic("levels", api.TopicConfig{KeyLevel: 2})
		q := b.queue("q", api.QueueConfig{Filters: []string{"#"}})
		for index := range width {
			b.want("by key_level", slicesOf(b.send("levels/"+string(keyOf(index)), "x")), []int{index})
			m := api.Message{Topic: "t", DedupID: string(keyOf(index))}
			first := b.publish(m)
			pass(time.Second)
			again := b.publish(m)
			b.want("the repeat", []any{again.Duplicate, again.ID}, []any{true, first.ID})
		}
		q.has("pending=6")
		b.refused(errorOf(b.slice(0).Publish(ctx, to(1, "t"))), slice.ErrMisplaced)
	})
}

func TestWideBatchSaysWhichOfItsPartsAreStored(t *testing.T) {
	eachWide(t, func(b *rig) {
		q := b.queue("q", api.QueueConfig{MaxMessages: width})
		b.publish(to(1, "q"))
		refusal := b.refusal(errorOf(b.PublishBatch(ctx, toEach("q"))), api.ErrOutcomeUnknown, "2 of its 3", "is full")
		b.want("stored", refusal.Stored, []int{0, 2})
		b.want("it passes for a refusal", errors.Is(refusal, api.ErrQueueFull), false)
		b.refused(errorOf(b.PublishBatch(ctx, toEach("q"))), api.ErrQueueFull)
		q.has("pending=3")
	})
}

func TestWideClientNamesABadMessageByItsPlaceInTheWholeBatch(t *testing.T) {
	run(t, bare(wideNetwork), broker.Options{}, func(b *rig) {
		bad := to(2, "t")
		bad.Priority = -1
		b.refused(errorOf(b.PublishBatch(ctx, []api.Message{to(0, "t"), to(2, "t"), to(1, "t"), bad})), api.ErrOutcomeUnknown, "message 4 of 4")
	})
}

func TestWideResultsReachOtherSlicesOnceOrAreKeptAsFailed(t *testing.T) {
	eachWide(t, func(b *rig) {
		b.topic("out", api.TopicConfig{})
		in, out := b.queue("in", api.QueueConfig{}), b.queue("out", api.QueueConfig{MaxMessages: width})
		must(b.PublishBatch(ctx, toEach("in")))
		d := in.takeAll("0 1 2")
		b.refused(errorOf(in.CompleteAndPublish(ctx, receipts(d), toEach("out"))), api.ErrInvalid, "one pull")
		b.want("the results", slicesOf(must(in.CompleteAndPublish(ctx, receipts(d[1:2]), toEach("out")))), []int{0, 1, 2})
		must(in.CompleteAndPublish(ctx, receipts(d[1:2]), toEach("out")))
		out.has("pending=3")

		late := []api.Message{to(2, "out", "no room"), {Queue: "out", Key: keyOf(1), Value: []byte("by name")}}
		must(in.CompleteAndPublish(ctx, receipts(d[:1]), late))
		pass(time.Second)
		in.has("active=1 completed=2")
		kept := &mailbox{must(b.Queue(ctx, api.UndeliveredQueue)), b}
		kept.has("failed=2")
		for _, m := range kept.browse(api.StateFailed) {
			b.mentions(m.Error+" to "+m.Headers.Get(api.HeaderUndeliveredTo), map[string][]string{"no room": {"is full"}, "by name": {"is full", " to out"}}[string(m.Value)]...)
		}
		out.complete(out.takeAll("0 1 2")...)
		must(in.CompleteAndPublish(ctx, receipts(d[2:]), []api.Message{to(1, "out", "next")}))
		out.takeAll("next")
	})
}

func TestWideRequestsSchedulesAndSubscriptionsCrossSlices(t *testing.T) {
	eachWide(t, func(b *rig) {
		q, sub := b.queue("q", api.QueueConfig{}), b.subscribe(api.SubscribeConfig{Filters: []string{"q"}})
		for index := range width {
			asking := later(func() (api.Record, error) { return b.Request(ctx, to(index, "q")) })
			reply := q.takeAll(fmt.Sprint(index))[0].Reply([]byte("yes"))
			reply.Key = keyOf((index + 1) % width)
			b.want("subscribers", b.publish(reply).Subscribers, 1)
			b.want("the reply", string(must(asking()).Value), "yes")
		}
		must(b.Schedules().Set(ctx, "s", api.ScheduleConfig{Cron: "@every 10s", Message: to(2, "q", "due")}))
		pass(15 * time.Second)
		b.want("its slice", slice.OfID(q.takeAll("due")[0].ID, width), 2)
		heard := strings.Fields(received(sub))
		slices.Sort(heard)
		b.want("heard", heard, []string{"0", "1", "2", "due"})
	})
}

func TestWideNamespaceRefusesWhatItCannotHonour(t *testing.T) {
	eachWide(t, func(b *rig) {
		for word, config := range map[string]api.QueueConfig{
			"exclusive": {Access: api.AccessExclusive}, "expires_after": {ExpiresAfter: time.Hour}, "max_messages": {MaxMessages: 2},
			"max_bytes": {MaxBytes: 2}, "max_active": {MaxActive: 1}, "max_active_each": {FairBy: "key", MaxActiveEach: 2},
			"burst": {Rate: "20/m"}, "push.concurrency": {Push: api.Push{URL: "http://hooks.test/in", Concurrency: 2}},
		} {
			b.refused(errorOf(b.CreateQueue(ctx, "q", config)), api.ErrInvalid, "wide namespace", word, "one shard")
		}
		q := b.queue("q", api.QueueConfig{})
		b.refused(q.alter(func(c *api.QueueConfig) { c.Order = api.OrderKey }), api.ErrInvalid, "order", "move")
		b.refused(errorOf(b.CreateTopic(ctx, "t", api.TopicConfig{Partitions: 4})), api.ErrInvalid, "such as 6")
		b.refused(alterTopic(b.topic("t", api.TopicConfig{}), func(c *api.TopicConfig) { c.Partitions = 5 }), api.ErrInvalid, "multiple of 3")
		b.refused(errorOf(b.Publish(ctx, api.Message{Topic: "t", Value: []byte("v"), Retain: true})), api.ErrInvalid, "retained", "compacted")
		b.refused(b.SetQuotas(ctx, api.Quotas{Connections: 2}), api.ErrInvalid, "connections")
		b.refused(errorOf(b.slice(1).CreateQueue(ctx, "own", api.QueueConfig{})), api.ErrInvalid, "one shard")
	})
}

func TestWideQueueMadeWhileASliceIsAwayReachesItLater(t *testing.T) {
	inWideCluster(t, func(b *rig) {
		b.cluster.depose(2)
		b.refused(errorOf(b.CreateQueue(ctx, "q", api.QueueConfig{Filters: []string{"q"}})), api.ErrOutcomeUnknown, "has been made", "every shard")
		b.refused(errorOf(b.EnsureQueue(ctx, "q", api.QueueConfig{})), api.ErrOutcomeUnknown)
		b.restart(0)
		q := &mailbox{must(b.EnsureQueue(ctx, "q", api.QueueConfig{})), b}
		must(b.PublishBatch(ctx, toEach("q")))
		q.takeAll("0 1 2")
	})
}

func TestWideQueueGoesOnWithoutOneSlice(t *testing.T) {
	inWideCluster(t, func(b *rig) {
		q, out := b.queue("q", api.QueueConfig{}), b.queue("out", api.QueueConfig{})
		must(b.PublishBatch(ctx, toEach("q")))
		b.cluster.depose(1)
		var seen diary
		stop := start(func(ctx context.Context) error {
			for ctx.Err() == nil {
				pulled, _ := q.Pull(ctx, api.PullOptions{Wait: time.Minute})
				for _, d := range pulled {
					seen.note(string(d.Value))
					if _, err := q.CompleteAndPublish(ctx, []api.Receipt{d.Receipt}, []api.Message{to(1, "out", "from"+string(d.Value))}); err != nil {
						return err
					}
				}
			}
			return nil
		})
		pass(5 * time.Second)
		b.publish(to(2, "q", "new"))
		pass(time.Second)
		b.want("handled", len(strings.Fields(seen.String())), 3)
		b.refused(errorOf(q.Info(ctx)), api.ErrUnavailable, "slice 1")
		b.want("the first concern", must(b.Status(ctx)).Attention[0].Kind, api.ConcernUnreachable)

		b.cluster.elect(1)
		pass(5 * time.Second)
		check(stop())
		q.has("completed=4")
		out.has("pending=4")
	})
}

func TestWideNamespaceIsDeletedWholeAndMadeAgainWithAnotherWidth(t *testing.T) {
	eachWithShards(t, broker.Options{}, func(b *rig) {
		for _, shards := range []int{4, 2, 1, 2} {
			check(b.CreateNamespace(ctx, "acme", api.Placement{Shards: shards}))
			b.want("its shards", len(must(b.NamespaceInfo(ctx, "acme")).ShardIDs), shards)
			q := must(b.Namespace("acme").CreateQueue(ctx, "q", api.QueueConfig{Filters: []string{"q"}}))
			must(b.Namespace("acme").PublishBatch(ctx, toEach("q")))
			b.restart(0)
			q = must(b.Namespace("acme").Queue(ctx, q.Name()))
			b.want("pending", must(q.Info(ctx)).Counts.Pending, int64(3))
			b.wantNamespaces("acme default")
			check(b.DeleteNamespace(ctx, "acme"))
			b.wantNamespaces("default")
		}
	})
}

func TestWideNamespaceIsDefinedByAFile(t *testing.T) {
	eachWithShards(t, broker.Options{}, func(b *rig) {
		d := api.Definitions{
			Namespaces: []api.NamespaceDefinition{{Name: "acme", NamespaceConfig: api.NamespaceConfig{Placement: api.Placement{Shards: 2}}}},
			Topics:     []api.TopicDefinition{{Name: "t", Namespace: "acme", TopicConfig: api.TopicConfig{Partitions: 3}}},
			Queues:     []api.QueueDefinition{{Name: "q", Namespace: "acme", QueueConfig: api.QueueConfig{Filters: []string{"t"}}}},
		}
		apply := func() (api.Plan, error) {
			return b.Declarations().Apply(ctx, d, api.ApplyOptions{})
		}
		b.refused(errorOf(apply()), api.ErrInvalid, "multiple of 2")
		b.wantNamespaces("default")
		d.Topics[0].Partitions = 0
		must(apply())
		b.want("changes of a repeat", len(must(apply()).Changes), 0)
		results := must(b.Namespace("acme").PublishBatch(ctx, toEach("t")))
		b.want("queues", results[0].Queues+results[1].Queues+results[2].Queues, 3)
		d.Namespaces[0].Shards = 4
		b.refused(errorOf(apply()), api.ErrInvalid, "has 2 shards")
	})
}
