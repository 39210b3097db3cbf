package brokertest

import (
	"context"
	"errors"
	"fmt"
	"net"
	"testing"
	"time"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/client"
	"github.com/fanlog/fanlog/internal/broker"
	"github.com/fanlog/fanlog/internal/broker/auth"
	"github.com/fanlog/fanlog/internal/protocol/wire"
	"github.com/fanlog/fanlog/internal/rules/slice"
	"github.com/fanlog/fanlog/internal/shard/repair"
)

func required(m api.Message) api.Message {
	m.RequireStored = true
	return m
}

func TestWideResultThatNoSliceWouldTakeIsRefusedWithItsCause(t *testing.T) {
	eachWide(t, func(b *rig) {
		b.topic("log", api.TopicConfig{})
		in, out := b.queue("in", api.QueueConfig{}), b.queue("out", api.QueueConfig{})
		b.publish(to(0, "in"))
		job := receipts(in.takeAll("0"))
		for index := range width {
			b.refused(errorOf(in.CompleteAndPublish(ctx, job, []api.Message{to(1, "out"), {Queue: "missing", Key: keyOf(index)}})), api.ErrNotFound, "message 2 of 2", "missing")
			b.refused(errorOf(in.CompleteAndPublish(ctx, job, []api.Message{required(to(index, "void"))})), api.ErrNotStored)
			must(b.Schedules().Set(ctx, "s", api.ScheduleConfig{Cron: "@daily", Message: required(to(index, "void"))}))
			b.refused(errorOf(b.Schedules().Run(ctx, "s")), api.ErrNotStored)
		}
		in.has("active=1")
		results := must(in.CompleteAndPublish(ctx, job, []api.Message{required(to(1, "out")), required(to(2, "log/a")), to(1, "void")}))
		b.want("stored", []bool{results[0].Stored, results[1].Stored, results[2].Stored}, []bool{true, true, false})
		out.has("pending=1")
		b.refused(errorOf(b.Queue(ctx, api.UndeliveredQueue)), api.ErrNotFound)
	})
}

func TestWideUndeliveredMessagesAreMovedToTheSlicesOfTheirKeys(t *testing.T) {
	eachWide(t, func(b *rig) {
		in, out := b.queue("in", api.QueueConfig{}), b.queue("out", api.QueueConfig{MaxMessages: width})
		must(b.PublishBatch(ctx, append(toEach("out")[1:], to(0, "in"))))
		late := []api.Message{to(1, "out", "a"), {Queue: "out", Key: keyOf(2), Value: []byte("b")}}
		for _, result := range must(in.CompleteAndPublish(ctx, receipts(in.takeAll("0")), late)) {
			b.want("stored", result.Stored, false)
		}
		pass(time.Second)
		b.mentions(fmt.Sprint(must(b.Status(ctx)).Attention), "queue move "+api.UndeliveredQueue)

		kept := &mailbox{must(b.Queue(ctx, api.UndeliveredQueue)), b}
		failed := must(kept.Browse(ctx, api.BrowseOptions{State: api.StateFailed})).Messages
		b.want("failed", len(failed), 2)
		for _, m := range failed {
			verdict := func(queue string) string {
				return must(b.Why(ctx, api.WhyQuery{ID: m.ID, Queue: queue})).Queues[0].Summary
			}
			b.mentions(verdict(api.UndeliveredQueue), "its shard refused it", "is full")
			b.mentions(verdict("out"), "never got it", api.UndeliveredQueue)
			b.mentions(verdict("in"), "not held")
		}
		must(kept.Move(ctx, api.MoveOptions{To: "out", All: true}))
		pass(time.Second)
		kept.has("failed=2") // there is still no room
		out.complete(out.takeAll("1 2")...)
		for _, where := range []string{"$topic = 'out'", "fanlog-undelivered-to = 'out'"} {
			b.want(where, must(kept.Move(ctx, api.MoveOptions{To: "out", Where: where})), int64(1))
		}
		pass(time.Second)
		b.want("left", kept.info().Counts.Failed, int64(0))
		for _, d := range out.takeAll("a b") {
			b.want("its slice", slice.OfID(d.ID, width), slice.OfKey(d.Key, width))
		}
	})
}

func TestWideSlicesShareARolesQuotas(t *testing.T) {
	run(t, bare(wide), broker.Options{}, func(b *rig) {
		b.queue("q", api.QueueConfig{})
		login := func(name string, quotas api.Quotas) *auth.Identity {
			check(b.Accounts().SetRole(ctx, name, api.RoleConfig{Namespaces: []string{api.DefaultNamespace}, Queues: []string{"q"}, Publish: api.Rule{Default: api.Allow}, Quotas: quotas}))
			check(b.Accounts().CreateUsers(ctx, api.UserConfig{Name: name, Role: name}))
			return must(b.core.Login(ctx, auth.Credentials{Token: must(b.Accounts().CreateToken(ctx, name, "")).Secret}))
		}
		for i, c := range []struct {
			quotas   api.Quotas
			accepted int
		}{
			{api.Quotas{StoredBytes: 1}, 0},
			{api.Quotas{StoredBytes: 7000}, 6},
			{api.Quotas{PublishRate: "9/s"}, 9},
			{api.Quotas{PublishRate: "1/h"}, 0},
		} {
			user, accepted := b.core.Guard(login(fmt.Sprint("user", i), c.quotas), "").Namespace(""), 0
			for n := range 10 * width {
				_, err := user.Publish(ctx, api.Message{Topic: "q", Key: keyOf(n % width), Value: make([]byte, 1000)})
				if err == nil {
					accepted++
				} else if !errors.Is(err, api.ErrRateLimited) {
					b.refused(err, api.ErrQuotaExceeded)
				}
			}
			b.want(fmt.Sprint("accepted under ", c.quotas), accepted, c.accepted)
			b.want("shown", must(user.Status(ctx)).UserQuotas.Quotas, c.quotas)
		}
		_, err := b.core.Guard(login("slow", api.Quotas{PublishRate: "2/s"}), "").Namespace("").Publish(ctx, to(0, "q"))
		b.refused(err, api.ErrQuotaExceeded, "role", "publish_rate", "at least 3")
		var seat broker.Seat
		first := must(b.core.Local(b.core.Placement().ShardsOf(api.DefaultNamespace)[0]))
		b.refused(seat.LogIn(first, login("few", api.Quotas{Connections: 2})), api.ErrQuotaExceeded, "role", "connections", "at least 3")
		check(seat.LogIn(first, login("enough", api.Quotas{Connections: width})))
		seat.Leave()
	})
}

func TestWideQueueIsOneToACheck(t *testing.T) {
	run(t, bare(target{name: "wide", disk: true, shards: width}), broker.Options{}, func(b *rig) {
		b.queue("a", api.QueueConfig{})
		b.queue("b", api.QueueConfig{})
		b.stop()
		b.want("queues", must(repair.Check(ctx, b.options.Dir, repair.Options{})).Queues, int64(2))
		b.start()
	})
}

func TestANodesOwnClientNamesNoAddress(t *testing.T) {
	run(t, []target{network}, broker.Options{}, func(b *rig) {
		own := must(client.Dial(ctx, wire.LeaderAddress, client.ConnectLater(), client.RetryFor(time.Second),
			client.Dialer(func(context.Context, string, string) (net.Conn, error) { return nil, errors.New("there is none") })))
		b.refused(errorOf(own.Status(ctx)), api.ErrUnavailable, "the shard's leader")
		check(own.Close())
	})
}

func TestWideDeletionTakesNoCondition(t *testing.T) {
	eachWide(t, func(b *rig) {
		b.topic("t", api.TopicConfig{})
		b.queue("q", api.QueueConfig{})
		for _, err := range []error{
			b.DeleteQueue(ctx, "q", api.DeleteQueueOptions{IfEmpty: true}), b.DeleteQueue(ctx, "q", api.DeleteQueueOptions{AtMost: new(int64(5))}),
			b.DeleteTopic(ctx, "t", api.DeleteTopicOptions{IfEmpty: true}), b.DeleteTopic(ctx, "t", api.DeleteTopicOptions{AtMost: new(int64(5))}),
		} {
			b.refused(err, api.ErrInvalid, "if_empty or at_most", "without the condition")
			b.want("a client can tell it", slice.RefusesCondition(err), true)
		}
		check(b.DeleteQueue(ctx, "q", api.DeleteQueueOptions{}))
		check(b.DeleteTopic(ctx, "t", api.DeleteTopicOptions{}))
	})
}

func TestWidePruneAsksEvenForWhatIsEmpty(t *testing.T) {
	run(t, bare(wide), broker.Options{}, func(b *rig) {
		d := queuesOf("shop", "q")
		d.Topics = []api.TopicDefinition{{Name: "t"}}
		must(b.Declarations().Apply(ctx, d, api.ApplyOptions{}))
		b.refused(errorOf(b.Declarations().Apply(ctx, queuesOf("shop"), api.ApplyOptions{Prune: true})), api.ErrNotEmpty, "arrives meanwhile")
		losses := must(b.Declarations().Apply(ctx, queuesOf("shop"), api.ApplyOptions{Prune: true, DryRun: true})).Losses
		b.want("losses", len(losses), 2)
		must(b.Declarations().Apply(ctx, queuesOf("shop"), api.ApplyOptions{Prune: true, ConfirmDiscard: []string{losses[0].ID, losses[1].ID}}))
		b.refused(errorOf(b.Queue(ctx, "q")), api.ErrNotFound)
		b.refused(errorOf(b.Topic(ctx, "t")), api.ErrNotFound)
	})
}

func TestWideWhyFindsTheNewestOfAKeyEvenIfItIsUndelivered(t *testing.T) {
	eachWide(t, func(b *rig) {
		b.topic("log", api.TopicConfig{})
		in := b.queue("in", api.QueueConfig{})
		for _, topic := range []string{"log", "hidden"} {
			out := b.queue(topic, api.QueueConfig{MaxMessages: width})
			for index := 1; index < width; index++ {
				newest := func() string {
					pass(time.Second)
					return string(must(b.Why(ctx, api.WhyQuery{Topic: topic, Key: keyOf(index)})).Message.Value)
				}
				must(b.PublishBatch(ctx, []api.Message{to(index, topic, "old"), to(0, "in")}))
				b.want("at first", newest(), "old")
				must(in.CompleteAndPublish(ctx, receipts(in.takeAll("0")), []api.Message{to(index, topic, "refused")}))
				b.want("once one is refused", newest(), "refused")
				out.complete(out.takeAll("old")...)
				b.publish(to(index, topic, "new"))
				b.want("once there is room", newest(), "new")
				out.complete(out.takeAll("new")...)
			}
		}
	})
}

func TestWideWhyFindsAnUndeliveredMessageOfTheFirstSlicesOwnKey(t *testing.T) {
	run(t, bare(wide), broker.Options{}, func(b *rig) {
		b.topic("log", api.TopicConfig{})
		in := b.queue("in", api.QueueConfig{})
		b.queue("log", api.QueueConfig{MaxMessages: width})
		must(b.PublishBatch(ctx, []api.Message{to(0, "log", "old"), to(1, "in")}))
		pass(time.Second)
		must(in.CompleteAndPublish(ctx, receipts(in.takeAll("1")), []api.Message{to(0, "log", "refused")}))
		pass(time.Second)
		b.want("the newest", string(must(b.Why(ctx, api.WhyQuery{Topic: "log", Key: keyOf(0)})).Message.Value), "refused")
	})
}
