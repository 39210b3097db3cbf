package brokertest

import (
	"context"
	"testing"
	"time"

	"github.com/fanlog/fanlog/api"
)

func TestGroupThatRetentionHasPassedIsToldAndCounted(t *testing.T) {
	eachDurable(t, func(b *rig) {
		topic := b.topic("t", api.TopicConfig{Partitions: 2, Retention: time.Minute})
		to := func(partition int, values ...string) {
			for _, value := range values {
				b.publish(api.Message{Topic: "t", Partition: &partition, Value: []byte(value)})
			}
		}
		to(1, "before the group")
		pass(3 * time.Minute)
		m := join(b.Group("g"), "t")
		to(0, "a", "b", "c")
		check(b.Group("g").Commit(ctx, m.MemberID, m.Generation, api.Offsets{"t": {0: 1}}))
		check(alterTopic(topic, func(c *api.TopicConfig) { c.Partitions = 3 }))
		to(1, "never committed")
		to(2, "in a new partition")
		pass(3 * time.Minute)
		b.restart(0)
		to(0, "d")

		g := b.Group("g")
		counts := func() []int64 {
			info := must(g.Info(ctx))
			counts := []int64{info.Missed}
			for _, p := range info.Partitions {
				counts = append(counts, p.Gap)
			}
			return counts
		}
		b.want("missed, and the gaps", counts(), []int64{4, 2, 1, 1})
		b.want("lag", lags(g), []int64{1, 0, 0})
		concern := must(b.Status(ctx)).Attention[0]
		b.want("concern", concern, api.Concern{Kind: api.ConcernMissed, Group: "g", Messages: 4, Detail: concern.Detail})
		m = join(g, "t")
		result := must(g.Poll(ctx, m.MemberID, api.PollOptions{}))
		b.want("polled", values(result.Messages), "d")
		b.want("gaps", result.Gaps, []api.Gap{{Topic: "t", From: 1, To: 3}, {Topic: "t", Partition: 1, From: 1, To: 2}, {Topic: "t", Partition: 2, To: 1}})
		b.want("gaps past the position", len(must(g.Poll(ctx, m.MemberID, api.PollOptions{Position: result.Position})).Gaps), 0)
		check(g.Commit(ctx, m.MemberID, m.Generation, result.Next))
		b.want("after the commit", counts(), []int64{4, 0, 0, 0})
		b.want("concerns", must(b.Status(ctx)).Concerns, 0)

		to(0, "e")
		pass(3 * time.Minute)
		check(b.DeleteTopic(ctx, "t", api.DeleteTopicOptions{}))
		b.restart(0)
		g = b.Group("g")
		b.want("without the topic", counts(), []int64{5})
	})
}

func TestGroupConsumerHearsOfAGapBeforeItGoesOn(t *testing.T) {
	each(t, func(b *rig) {
		b.topic("t", api.TopicConfig{Partitions: 1, Retention: time.Minute})
		g := b.Group("g")
		check(g.Leave(ctx, join(g, "t").MemberID))
		b.send("t", "a", "b")
		pass(3 * time.Minute)
		var seen diary
		consume := func(ctx context.Context, verdict error) error {
			return g.Consume(ctx, api.JoinOptions{Topics: []string{"t"}, OnGap: func(context.Context, api.Gap) error {
				seen.note("gap")
				return verdict
			}}, func(_ context.Context, r api.Record) error {
				seen.note(string(r.Value))
				return nil
			})
		}
		b.refused(consume(ctx, api.ErrUnavailable), api.ErrUnavailable, "offsets 0 to 1")
		stop := start(func(ctx context.Context) error { return consume(ctx, nil) })
		pass(time.Second)
		b.want("offsets", must(g.Offsets(ctx)), api.Offsets{"t": {0: 2}})
		b.send("t", "c")
		pass(time.Second)
		check(stop())
		b.want("seen", seen.String(), "gap gap c")
	})
}
