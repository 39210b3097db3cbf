package brokertest

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/delivery/consume"
)

func TestGroupConsumerStopsAtAFailureWithItUncommitted(t *testing.T) {
	each(t, func(b *rig) {
		b.topic("t", api.TopicConfig{Partitions: 1})
		b.send("t/sub", "a", "b", "c")
		g, options := b.Group("g"), api.JoinOptions{Topics: []string{"t"}}
		for _, fail := range []func() error{func() error { return api.ErrUnavailable.Withf("boom") }, func() error { panic("boom") }} {
			err := g.Consume(ctx, options, func(_ context.Context, r api.Record) error {
				if string(r.Value) == "b" {
					return fail()
				}
				return nil
			})
			b.mentions(fmt.Sprint(err), "boom", "offset 1")
			b.want("offsets", must(g.Offsets(ctx)), api.Offsets{"t": {0: 1}})
			b.want("members", len(must(g.Info(ctx)).Members), 0)
		}
	})
}

func TestSlowGroupConsumerKeepsItsSessionAndCommitsAsItStops(t *testing.T) {
	each(t, func(b *rig) {
		b.topic("t", api.TopicConfig{Partitions: 1})
		b.send("t", "a", "b", "c")
		g := b.Group("g")
		var seen diary
		stop := start(func(ctx context.Context) error {
			return g.Consume(ctx, api.JoinOptions{Topics: []string{"t"}, SessionTimeout: 3 * time.Second}, func(ctx context.Context, r api.Record) error {
				seen.note(string(r.Value))
				time.Sleep(10 * time.Second)
				return ctx.Err()
			})
		})
		pass(15 * time.Second)
		b.want("lag", lags(g), []int64{2})
		check(stop())
		b.want("lag", lags(g), []int64{1})
		b.want("handled", seen.String(), "a b")
	})
}

// unreliableGroup loses the reply to every fourth poll, and can be cut off from
// its broker without a goodbye.
type unreliableGroup struct {
	api.Group
	polls atomic.Int32
	dead  atomic.Bool
}

func (g *unreliableGroup) Poll(ctx context.Context, member string, options api.PollOptions) (api.PollResult, error) {
	if g.dead.Load() {
		return api.PollResult{}, api.ErrClosed
	}
	options.Limit = 40
	result, err := g.Group.Poll(ctx, member, options)
	if g.polls.Add(1)%4 == 0 {
		return api.PollResult{}, api.ErrOutcomeUnknown
	}
	return result, err
}

func (g *unreliableGroup) Commit(ctx context.Context, member string, generation int64, offsets api.Offsets) error {
	if g.dead.Load() {
		return api.ErrClosed
	}
	return g.Group.Commit(ctx, member, generation, offsets)
}

func (g *unreliableGroup) Leave(ctx context.Context, member string) error {
	if g.dead.Load() {
		return api.ErrClosed
	}
	return g.Group.Leave(ctx, member)
}

// sequences checks that no key's number is seen before the one ahead of it. A
// number may come again, as it does when a partition changes hands.
type sequences struct {
	t    *testing.T
	mu   sync.Mutex
	next [10]int
}

func (s *sequences) handle(_ context.Context, r api.Record) error {
	time.Sleep(5 * time.Millisecond)
	n, err := strconv.Atoi(string(r.Value[1:]))
	s.mu.Lock()
	defer s.mu.Unlock()
	next := &s.next[r.Key[0]-'0']
	if n > *next {
		s.t.Errorf("key %s went on to %d without %d", r.Key, n, *next)
	}
	*next = max(*next, n+1)
	return err
}

func TestEachKeyIsSeenInOrderWhileMembersJoinLeaveAndDie(t *testing.T) {
	each(t, func(b *rig) {
		const rounds, perRound = 30, 10
		b.topic("t", api.TopicConfig{Partitions: 6})
		seen := sequences{t: b.t}
		random := rand.New(rand.NewPCG(3, 4))
		var members []*unreliableGroup
		var stops []func() error
		for round := range rounds {
			var batch []string
			for i := range perRound * len(seen.next) {
				batch = append(batch, fmt.Sprint(i%10, "0", round*perRound+i/10))
			}
			b.sendKeyed("t", batch...)
			if len(members) < 2 || random.IntN(2) == 0 {
				g := &unreliableGroup{Group: b.Group("g")}
				members = append(members, g)
				stops = append(stops, start(func(ctx context.Context) error {
					return consume.Group(ctx, g, api.JoinOptions{Topics: []string{"t"}, SessionTimeout: time.Second}, seen.handle)
				}))
			} else {
				i, dies := random.IntN(len(members)), random.IntN(2) == 0
				members[i].dead.Store(dies)
				if err := stops[i](); !dies {
					check(err)
				}
				members, stops = slices.Delete(members, i, i+1), slices.Delete(stops, i, i+1)
			}
			pass(time.Duration(random.IntN(300)) * time.Millisecond)
		}
		for range 120 {
			pass(time.Second)
			if slices.Max(lags(b.Group("g"))) == 0 {
				break
			}
		}
		for _, stop := range stops {
			check(stop())
		}
		b.want("lag", lags(b.Group("g")), make([]int64, 6))
		b.want("messages of each key", seen.next[:], slices.Repeat([]int{rounds * perRound}, 10))
	})
}
