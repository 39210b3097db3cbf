package brokertest

import (
	"strings"
	"testing"
	"time"

	"github.com/fanlog/fanlog/api"
)

func (b *rig) ranks(options api.QueueRankOptions, want string) api.QueueRanking {
	ranking := must(b.RankQueues(ctx, options))
	var names []string
	for _, r := range ranking.Queues {
		names = append(names, r.Queue.Name)
	}
	b.want("by "+string(options.By), strings.Join(names, " "), want)
	return ranking
}

func TestQueuesAreRankedAndSearched(t *testing.T) {
	each(t, func(b *rig) {
		b.queue("empty", api.QueueConfig{})
		b.queue("old", api.QueueConfig{DeadLetter: api.DeadLetter{Queue: "empty"}})
		b.queue("Long", api.QueueConfig{})
		failing := b.queue("failing", api.QueueConfig{})
		b.send("old", "a")
		pass(time.Minute)
		b.send("Long", numbers(5)...)
		b.send("failing", "a", "b")
		failing.failForGood("no", failing.takeAll("a b")...)

		b.ranks(api.QueueRankOptions{}, "Long failing old empty")
		b.ranks(api.QueueRankOptions{By: api.ByName}, "Long empty failing old")
		b.ranks(api.QueueRankOptions{By: api.ByAge}, "old Long empty failing")
		b.ranks(api.QueueRankOptions{By: api.ByAge, Limit: 1}, "old")
		b.ranks(api.QueueRankOptions{By: api.ByFailed, Limit: 1}, "failing")
		b.ranks(api.QueueRankOptions{With: "dead_letter"}, "old")
		b.want("total", b.ranks(api.QueueRankOptions{Contains: "l", Skip: 1, Limit: 1}, "failing").Total, 3)
		b.ranks(api.QueueRankOptions{Skip: 9}, "")

		b.refused(errorOf(b.RankQueues(ctx, api.QueueRankOptions{By: api.ByLag})), api.ErrInvalid, "backlog")
		b.refused(errorOf(b.RankQueues(ctx, api.QueueRankOptions{With: "ttl"})), api.ErrInvalid, "push")
		b.refused(errorOf(b.RankQueues(ctx, api.QueueRankOptions{Skip: -1})), api.ErrInvalid, "skip")
		b.refused(errorOf(b.RankQueues(ctx, api.QueueRankOptions{Limit: api.MaxRanked + 1})), api.ErrInvalid, "limit")
	})
}

func TestRatesCountFromTheRankingBefore(t *testing.T) {
	each(t, func(b *rig) {
		b.queue("idle", api.QueueConfig{})
		b.queue("live", api.QueueConfig{})
		b.send("idle", numbers(50)...)
		b.want("the first window", b.ranks(api.QueueRankOptions{}, "idle live").Window, time.Duration(0))
		b.send("live", numbers(20)...)
		pass(2 * time.Second)
		ranking := b.ranks(api.QueueRankOptions{By: api.ByRate}, "live idle")
		b.want("received", ranking.Queues[0].Received*ranking.Window.Seconds() > 19.9 && ranking.Window >= 2*time.Second, true)

		pass(2 * time.Minute)
		ranking = b.ranks(api.QueueRankOptions{By: api.ByRate}, "idle live")
		b.want("the window of a ranking that has none before it", ranking.Window.Round(time.Second), time.Second)
	})
}

func TestGroupsAreRankedByTheirLagInATopic(t *testing.T) {
	each(t, func(b *rig) {
		b.topic("t", api.TopicConfig{Partitions: 1})
		b.topic("u", api.TopicConfig{Partitions: 2})
		b.send("t", numbers(5)...)
		b.send("u", numbers(9)...)
		must(b.Group("both").Reset(ctx, api.ResetOptions{Topics: []string{"t", "u"}, To: api.Earliest}))
		must(b.Group("near").Reset(ctx, api.ResetOptions{Offsets: api.Offsets{"t": {0: 4}}}))
		must(b.Group("other").Reset(ctx, api.ResetOptions{Topics: []string{"u"}, To: api.Earliest}))

		b.want("all", must(b.RankGroups(ctx, api.GroupRankOptions{Limit: 2})).Groups, []api.RankedGroup{
			{Name: "both", Topics: []string{"t", "u"}, Lag: 14}, {Name: "other", Topics: []string{"u"}, Lag: 9},
		})
		b.want("of t", must(b.RankGroups(ctx, api.GroupRankOptions{Topic: "t"})).Groups, []api.RankedGroup{
			{Name: "both", Topics: []string{"t", "u"}, Lag: 5}, {Name: "near", Topics: []string{"t"}, Lag: 1},
		})
		b.want("found", must(b.RankGroups(ctx, api.GroupRankOptions{Contains: "OTH"})).Total, 2)
	})
}
