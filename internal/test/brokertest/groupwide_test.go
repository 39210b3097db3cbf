package brokertest

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/broker"
)

// sendTo publishes values to one partition of topic t.
func (b *rig) sendTo(partition int, values ...string) {
	for _, value := range values {
		b.publish(api.Message{Topic: "t/" + value, Partition: &partition, Value: []byte(value)})
	}
}

func TestWideGroupReadsCommitsAndResetsEverySlice(t *testing.T) {
	run(t, []target{wide, wideNetwork}, broker.Options{}, func(b *rig) {
		b.topic("t", api.TopicConfig{Partitions: 6})
		b.sendTo(1, "old")
		pass(time.Minute)
		g, picky := b.Group("g"), b.Group("picky")
		m := must(g.Join(ctx, api.JoinOptions{Topics: []string{"t"}, FromLatest: true}))
		b.sendTo(0, "a")
		b.sendTo(1, "b", "c")
		b.sendTo(5, "d")
		b.want("lag", lags(g), []int64{1, 2, 0, 0, 0, 1})
		b.want("ranked lag", must(b.RankGroups(ctx, api.GroupRankOptions{})).Groups[0].Lag, int64(4))
		var result api.PollResult
		for _, want := range []string{"a b", "d c"} {
			result = must(g.Poll(ctx, m.MemberID, api.PollOptions{Limit: 2, Position: result.Position}))
			b.want("polled", values(result.Messages), want)
		}
		b.refused(g.Commit(ctx, m.MemberID, m.Generation, api.Offsets{"t": {5: 2}}), api.ErrOffsetOutOfRange, "from 0 to 1")
		check(g.Commit(ctx, m.MemberID, m.Generation, result.Next))
		b.want("a partition", must(g.Info(ctx)).Partitions[1], api.GroupPartition{Topic: "t", Partition: 1, Committed: 3, Next: 3, Latest: 3, MemberID: m.MemberID})

		polling := later(func() (api.PollResult, error) { return g.Poll(ctx, m.MemberID, api.PollOptions{Wait: time.Hour}) })
		pass(25 * time.Second)
		began := time.Now()
		b.sendTo(2, "e")
		b.want("awaited", values(must(polling()).Messages), "e")
		b.want("waited", time.Since(began), time.Duration(0))

		p := must(picky.Join(ctx, api.JoinOptions{Topics: []string{"t"}, Filters: []string{"t/b", "t/e"}}))
		result = must(picky.Poll(ctx, p.MemberID, api.PollOptions{}))
		b.want("picked", values(result.Messages), "b e")
		b.want("past the skipped", result.Next, api.Offsets{"t": {0: 1, 1: 3, 2: 1, 5: 1}})

		check(g.Leave(ctx, m.MemberID))
		b.refused(errorOf(g.Reset(ctx, api.ResetOptions{Offsets: api.Offsets{"t": {1: 4}}})), api.ErrOffsetOutOfRange, "from 0 to 3")
		must(g.Reset(ctx, api.ResetOptions{Since: began.Add(-time.Minute)}))
		b.want("lag since", lags(g), []int64{1, 2, 1, 0, 0, 1})
		must(g.Reset(ctx, api.ResetOptions{To: api.Latest}))
		must(g.Reset(ctx, api.ResetOptions{Offsets: api.Offsets{"t": {1: 2}}}))
		b.want("polled after the resets", poll(g, join(g, "t")), "c")
	})
}

func TestWideGroupCountsTheGapsOfEverySlice(t *testing.T) {
	run(t, []target{wideKilled}, broker.Options{}, func(b *rig) {
		b.topic("t", api.TopicConfig{Partitions: 3, Retention: time.Minute})
		b.sendTo(1, "before")
		pass(3 * time.Minute)
		m := join(b.Group("g"), "t")
		b.sendTo(1, "x")
		b.sendTo(2, "a", "b", "c")
		check(b.Group("g").Commit(ctx, m.MemberID, m.Generation, api.Offsets{"t": {2: 1}}))
		pass(3 * time.Minute)
		b.restart(0)

		g := b.Group("g")
		b.want("concern", must(b.Status(ctx)).Attention[0].Messages, int64(3))
		m = join(g, "t")
		result := must(g.Poll(ctx, m.MemberID, api.PollOptions{}))
		b.want("gaps", result.Gaps, []api.Gap{{Topic: "t", Partition: 1, From: 1, To: 2}, {Topic: "t", Partition: 2, From: 1, To: 3}})
		check(g.Commit(ctx, m.MemberID, m.Generation, result.Next))
		b.want("concerns", must(b.Status(ctx)).Concerns, 0)
		b.sendTo(2, "d")
		pass(3 * time.Minute)
		check(b.DeleteTopic(ctx, "t", api.DeleteTopicOptions{}))
		b.restart(0)
		b.want("missed", must(b.Group("g").Info(ctx)).Missed, int64(4))
	})
}

func TestWideGroupMissesOnlyWhatCompactionHadLeftOfEachRound(t *testing.T) {
	// Of each three offsets the first is replaced. With more of those than a slice marks one by one, the total is still exact.
	for _, keys := range []int64{2, 2000} {
		test := func(b *rig) {
			b.topic("t", api.TopicConfig{Partitions: 3, Cleanup: api.CleanupCompactDelete, Retention: time.Minute})
			join(b.Group("idle"), "t")
			for round := range int64(3) {
				var batch []api.Message
				for n := range 3 * keys {
					batch = append(batch, api.Message{Topic: "t", Partition: new(1), Key: fmt.Append(nil, round, n/3, n%3 == 2), Value: []byte("v")})
				}
				for part := range slices.Chunk(batch, 1000) {
					must(b.PublishBatch(ctx, part))
				}
				name := fmt.Sprint("within", round)
				g := b.Group(name)
				m := join(g, "t")
				check(g.Commit(ctx, m.MemberID, m.Generation, api.Offsets{"t": {1: 3*keys*round + 3*keys/2}}))
				pass(2 * time.Minute)
				if round == 1 {
					b.restart(0)
				}
				b.want("missed of the second half", must(b.Group(name).Info(ctx)).Missed, keys)
				b.want("missed of all", must(b.Group("idle").Info(ctx)).Missed, 2*keys*(round+1))
			}
		}
		t.Run(fmt.Sprint(keys), func(t *testing.T) { run(t, []target{wideKilled}, broker.Options{}, test) })
	}
}

func TestWideGroupGoesOnWithoutASlice(t *testing.T) {
	run(t, []target{wide}, broker.Options{}, func(b *rig) {
		b.topic("t", api.TopicConfig{Partitions: 3})
		g := b.Group("g")
		m := join(g, "t")
		b.sendTo(1, "a")
		first := must(g.Poll(ctx, m.MemberID, api.PollOptions{}))
		b.sendTo(1, "away")
		b.sendTo(2, "b")
		check(must(b.core.Local(b.core.Placement().ShardsOf(api.DefaultNamespace)[1])).Close())

		began := time.Now()
		check(g.Commit(ctx, m.MemberID, m.Generation, first.Next))
		b.want("polled", poll(g, m), "b")
		b.want("waited", time.Since(began), time.Duration(0))
		info := must(g.Info(ctx))
		b.want("unreachable", []bool{info.Partitions[0].Unreachable, info.Partitions[1].Unreachable, info.Partitions[2].Unreachable}, []bool{false, true, false})
		b.want("in the ranking", must(b.RankGroups(ctx, api.GroupRankOptions{})).Groups[0].Unreachable, 1)
		b.refused(errorOf(b.Group("new").Join(ctx, api.JoinOptions{Topics: []string{"t"}, FromLatest: true})), api.ErrUnavailable, "slice 1")
		b.refused(errorOf(g.Reset(ctx, api.ResetOptions{To: api.Latest, DryRun: true})), api.ErrUnavailable, "slice 1")
	})
}
