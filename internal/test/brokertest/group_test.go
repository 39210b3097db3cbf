package brokertest

import (
	"context"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/fanlog/fanlog/api"
)

func join(g api.Group, topics ...string) api.Membership {
	return must(g.Join(ctx, api.JoinOptions{Topics: topics}))
}

// poll returns a member's next values, sorted.
func poll(g api.Group, m api.Membership) string {
	polled := strings.Fields(values(must(g.Poll(ctx, m.MemberID, api.PollOptions{})).Messages))
	slices.Sort(polled)
	return strings.Join(polled, " ")
}

// lags returns each partition's lag.
func lags(g api.Group) (lags []int64) {
	for _, p := range must(g.Info(ctx)).Partitions {
		lags = append(lags, p.Lag)
	}
	return lags
}

func TestJoinAnswersAtOnceAndFencesTheOthers(t *testing.T) {
	each(t, func(b *rig) {
		b.topic("t", api.TopicConfig{Partitions: 2})
		b.send("t", "a", "b", "c", "d")
		g := b.Group("g")
		first := join(g, "t")
		b.want("assignment", first.Assignment, map[string][]int{"t": {0, 1}})
		b.want("polled", poll(g, first), "a b c d")
		check(g.Commit(ctx, first.MemberID, first.Generation, api.Offsets{"t": {1: 1}}))

		second := join(g, "t")
		b.want("generation", second.Generation, first.Generation+1)
		b.refused(g.Commit(ctx, first.MemberID, first.Generation, api.Offsets{"t": {0: 2}}), api.ErrStaleGeneration, "heartbeat")
		first = must(g.Heartbeat(ctx, first.MemberID))
		b.refused(g.Commit(ctx, first.MemberID, first.Generation, api.Offsets{"t": {0: 2, 1: 2}}), api.ErrInvalid, "partition 1")
		b.want("offsets", must(g.Offsets(ctx)), api.Offsets{"t": {1: 1}})
		b.want("the second goes on from the commit", poll(g, second), "d")
		b.want("the first has no commit to go on from", poll(g, first), "a c")
		b.want("partitions", must(g.Info(ctx)).Partitions, []api.GroupPartition{
			{Topic: "t", Partition: 0, Committed: -1, Latest: 2, Lag: 2, MemberID: first.MemberID},
			{Topic: "t", Partition: 1, Committed: 1, Next: 1, Latest: 2, Lag: 1, MemberID: second.MemberID},
		})
		b.want("another group", poll(b.Group("other"), join(b.Group("other"), "t")), "a b c d")
	})
}

func TestWaitingPollWakesForAMessageANewPartitionOrADeath(t *testing.T) {
	each(t, func(b *rig) {
		topic := b.topic("t", api.TopicConfig{Partitions: 2})
		g := b.Group("g")
		alive, dead := join(g, "t"), join(g, "t")
		var position string
		for partition, c := range []struct {
			before func()
			wait   time.Duration
		}{
			{func() {}, 0},
			{func() {}, 30 * time.Second},
			{func() { check(alterTopic(topic, func(c *api.TopicConfig) { c.Partitions = 3 })) }, 0},
		} {
			options := api.PollOptions{Wait: time.Hour, Position: position}
			polling := later(func() (api.PollResult, error) { return g.Poll(ctx, alive.MemberID, options) })
			began := time.Now()
			c.before()
			b.publish(api.Message{Topic: "t", Partition: &partition})
			result := must(polling())
			position = result.Position
			b.want("next", result.Next["t"][partition], int64(1))
			b.want("waited", time.Since(began), c.wait)
		}
		b.refused(errorOf(g.Heartbeat(ctx, dead.MemberID)), api.ErrUnknownMember, "join")
		must(g.Poll(ctx, alive.MemberID, api.PollOptions{Wait: 2 * time.Minute, Position: position}))
		b.want("members after a wait longer than a session", len(must(g.Info(ctx)).Members), 1)
	})
}

func TestBusyPartitionStarvesNoOther(t *testing.T) {
	each(t, func(b *rig) {
		b.topic("t", api.TopicConfig{Partitions: 2})
		b.send("t", "a", "x", "b", "y", "c", "z")
		g := b.Group("g")
		m := join(g, "t")
		var result api.PollResult
		for _, want := range []string{"a b", "x y", "c z"} {
			result = must(g.Poll(ctx, m.MemberID, api.PollOptions{Limit: 2, Position: result.Position}))
			b.want("polled", values(result.Messages), want)
		}
	})
}

func TestIdleGroupResumesAtItsCommitInALaterGeneration(t *testing.T) {
	eachDurable(t, func(b *rig) {
		b.topic("t", api.TopicConfig{Partitions: 1, Retention: api.None})
		b.send("t", "a", "b", "c")
		g := b.Group("g")
		m := join(g, "t")
		check(g.Commit(ctx, m.MemberID, m.Generation, api.Offsets{"t": {0: 2}}))
		check(g.Leave(ctx, join(g, "t").MemberID))
		m = must(g.Heartbeat(ctx, m.MemberID))
		b.restart(6 * 7 * 24 * time.Hour)

		g = b.Group("g")
		b.refused(g.Commit(ctx, m.MemberID, m.Generation, api.Offsets{"t": {0: 3}}), api.ErrUnknownMember)
		again := join(g, "t")
		b.want("the generation went on", again.Generation > m.Generation, true)
		b.want("polled", poll(g, again), "c")
	})
}

func TestFromLatestIsFixedAtTheFirstJoin(t *testing.T) {
	each(t, func(b *rig) {
		b.topic("t", api.TopicConfig{Partitions: 2})
		b.send("t", "old", "old")
		g, options := b.Group("g"), api.JoinOptions{Topics: []string{"t"}, FromLatest: true}
		first := must(g.Join(ctx, options))
		b.send("t", "a", "b")
		second := must(g.Join(ctx, options))
		b.want("polled", poll(g, first)+" "+poll(g, second), "a b")
	})
}

func TestFromLatestSkipsNothingAfterTheGroupsBirth(t *testing.T) {
	eachDurable(t, func(b *rig) {
		topic := b.topic("t", api.TopicConfig{Partitions: 1})
		b.topic("again", api.TopicConfig{Partitions: 1})
		b.topic("added", api.TopicConfig{Partitions: 1})
		b.send("t", "old")
		must(b.Group("g").Join(ctx, api.JoinOptions{Topics: []string{"t", "again"}, FromLatest: true}))
		join(b.Group("uncommitted"), "t")
		check(alterTopic(topic, func(c *api.TopicConfig) { c.Partitions = 2 }))
		check(b.DeleteTopic(ctx, "again", api.DeleteTopicOptions{}))
		b.topic("again", api.TopicConfig{Partitions: 1})
		b.publish(api.Message{Topic: "t", Partition: new(1), Value: []byte("a")})
		b.send("again", "b")
		b.send("added", "c")
		b.restart(0)

		options := api.JoinOptions{Topics: []string{"t", "again", "added"}, FromLatest: true}
		for name, c := range map[string]struct {
			lags   []int64
			polled string
		}{"g": {[]int64{0, 1}, "a b c"}, "uncommitted": {[]int64{1, 1}, "a b c old"}} {
			g := b.Group(name)
			b.want("lag", lags(g), c.lags)
			b.want("polled", poll(g, must(g.Join(ctx, options))), c.polled)
		}
	})
}

func TestPollWhoseAnswerIsLostSkipsNothing(t *testing.T) {
	each(t, func(b *rig) {
		b.topic("t", api.TopicConfig{Partitions: 1})
		b.send("t", "a", "b", "c")
		g := b.Group("g")
		m := join(g, "t")
		from := func(position, want string) api.PollResult {
			result := must(g.Poll(ctx, m.MemberID, api.PollOptions{Limit: 1, Position: position}))
			b.want("polled", values(result.Messages), want)
			return result
		}
		cancelled, cancel := context.WithCancel(ctx)
		cancel()
		_, _ = g.Poll(cancelled, m.MemberID, api.PollOptions{}) // whether or not it gets through
		from("", "a")
		first := from("", "a")
		from(first.Position, "b")
		second := from(first.Position, "b")
		check(g.Commit(ctx, m.MemberID, m.Generation, second.Next))
		from("", "c")
		from(first.Position, "c")
		b.refused(errorOf(g.Poll(ctx, m.MemberID, api.PollOptions{Position: `{"t":{"0":1}}`})), api.ErrInvalid, "position")

		check(g.Leave(ctx, m.MemberID))
		check(b.DeleteGroup(ctx, "g"))
		m = join(g, "t")
		from(second.Position, "a")
	})
}

func TestPositionIsVoidOnceItsPartitionHasChangedHands(t *testing.T) {
	each(t, func(b *rig) {
		b.topic("t", api.TopicConfig{Partitions: 2})
		b.send("t", "stays", "moves")
		g := b.Group("g")
		m := join(g, "t")
		position := must(g.Poll(ctx, m.MemberID, api.PollOptions{})).Position
		check(g.Leave(ctx, join(g, "t").MemberID))
		b.want("polled", values(must(g.Poll(ctx, m.MemberID, api.PollOptions{Position: position})).Messages), "moves")
	})
}

func TestResetMovesAGroupWithoutMembers(t *testing.T) {
	each(t, func(b *rig) {
		b.topic("t", api.TopicConfig{Partitions: 1})
		b.send("t", "a", "b")
		pass(time.Minute)
		b.send("t", "c")
		g := b.Group("g")
		b.want("latest", must(g.Reset(ctx, api.ResetOptions{Topics: []string{"t"}, To: api.Latest})), api.Offsets{"t": {0: 3}})
		b.want("earliest", must(g.Reset(ctx, api.ResetOptions{To: api.Earliest})), api.Offsets{"t": {0: 0}})
		b.want("lag", lags(g), []int64{3})
		must(g.Reset(ctx, api.ResetOptions{Since: time.Now().Add(-time.Second)}))
		b.want("polled", poll(g, join(g, "t")), "c")

		b.refused(errorOf(g.Reset(ctx, api.ResetOptions{To: api.Earliest})), api.ErrGroupActive)
		b.refused(b.DeleteGroup(ctx, "g"), api.ErrGroupActive)
		pass(31 * time.Second)
		check(b.DeleteGroup(ctx, "g"))
		b.refused(errorOf(g.Info(ctx)), api.ErrNotFound)
		b.want("polled afresh", poll(g, join(g, "t")), "a b c")
	})
}

func TestDeletedTopicTakesItsOffsetsAndReadersWithIt(t *testing.T) {
	eachDurable(t, func(b *rig) {
		b.topic("t", api.TopicConfig{Partitions: 1})
		b.topic("u", api.TopicConfig{Partitions: 1})
		b.send("t", "old")
		g := b.Group("g")
		m := join(g, "t", "u")
		check(g.Commit(ctx, m.MemberID, m.Generation, api.Offsets{"t": {0: 1}, "u": {0: 0}}))
		polling := later(func() (api.PollResult, error) { return g.Poll(ctx, m.MemberID, api.PollOptions{Wait: time.Minute}) })
		check(b.DeleteTopic(ctx, "t", api.DeleteTopicOptions{}))
		b.refused(errorOf(polling()), api.ErrUnknownMember)
		b.topic("t", api.TopicConfig{Partitions: 1})
		b.send("t", "new")
		b.restart(0)
		g = b.Group("g")
		b.want("offsets", must(g.Offsets(ctx)), api.Offsets{"u": {0: 0}})
		b.want("polled", poll(g, join(g, "t")), "new")
	})
}

func TestDeletedNamespaceTakesItsGroupsAndSchemasWithIt(t *testing.T) {
	eachDurable(t, func(b *rig) {
		other := b.Namespace("other")
		must(other.CreateTopic(ctx, "t", api.TopicConfig{}))
		must(other.Schemas().Register(ctx, "t", `{}`))
		m := join(other.Group("g"), "t")
		polling := later(func() (api.PollResult, error) {
			return other.Group("g").Poll(ctx, m.MemberID, api.PollOptions{Wait: time.Minute})
		})
		check(b.DeleteNamespace(ctx, "other"))
		b.refused(errorOf(polling()), api.ErrUnknownMember)
		must(other.CreateTopic(ctx, "t", api.TopicConfig{}))
		b.restart(0)
		other = b.Namespace("other")
		b.want("groups and subjects", len(must(other.Groups(ctx, api.Page{})))+len(must(other.Schemas().Subjects(ctx))), 0)
	})
}

func TestBadGroupRequestsAreRefused(t *testing.T) {
	each(t, func(b *rig) {
		b.topic("t", api.TopicConfig{Partitions: 1})
		g := b.Group("g")
		b.refused(errorOf(g.Join(ctx, api.JoinOptions{})), api.ErrInvalid, "topic")
		b.refused(errorOf(g.Join(ctx, api.JoinOptions{Topics: []string{"t", "missing"}})), api.ErrNotFound, "missing")
		b.refused(errorOf(g.Join(ctx, api.JoinOptions{Topics: []string{"t"}, SessionTimeout: -time.Second})), api.ErrInvalid, "session")
		b.refused(errorOf(b.Group("").Join(ctx, api.JoinOptions{Topics: []string{"t"}})), api.ErrInvalid, "name")
		b.refused(errorOf(g.Reset(ctx, api.ResetOptions{Topics: []string{"t"}})), api.ErrInvalid, "earliest")
		b.refused(g.Leave(ctx, "nobody"), api.ErrUnknownMember)
		b.refused(b.DeleteGroup(ctx, "g"), api.ErrNotFound)

		m := join(g, "t")
		for _, offset := range []int64{-1, 1} {
			b.refused(g.Commit(ctx, m.MemberID, m.Generation, api.Offsets{"t": {0: offset}}), api.ErrOffsetOutOfRange)
		}
		b.refused(errorOf(g.Poll(ctx, m.MemberID, api.PollOptions{Limit: -1})), api.ErrInvalid, "limit")
	})
}
