package clustersim

import (
	"context"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/broker"
	"github.com/fanlog/fanlog/internal/broker/auth"
	"github.com/fanlog/fanlog/internal/machine/table/placement"
)

// playShardScript runs a script on four nodes, of which three keep shard 0, and three the shard of a namespace with clients.
func playShardScript(t *testing.T, script func(w *world, s *space)) {
	settings := scriptSettings(4, 8<<10)
	settings.shards, settings.pause = 1, time.Second
	play(t, 0, settings, func(w *world) {
		w.form()
		w.keepRootOnThree(w.random("script"))
		w.createSpace(w.random("script"))
		w.awaitRest()
		if spaces := w.currentSpaces(); len(spaces) > 1 {
			script(w, spaces[1])
		}
	})
}

// awaitRest ends all faults first.
func (w *world) awaitRest() {
	w.repairAll()
	w.await(mendTime, "the end of the operator's work", w.checkIdle)
	w.await(mendTime, "the cluster's coming to rest", w.checkRest)
}

// mustAmbush keeps the victim down for long enough to be missed.
func (w *world) mustAmbush(t *trap, begin func()) {
	if w.ambush(t, resumeTime, untilTheEnd, begin) == nil {
		w.failf("shard %d never reaches %q", t.shard, t.line)
	}
	w.pass(time.Second, nil)
	w.expectWrites()
}

// outsider returns the member without a replica of a shard.
func (w *world) outsider(id broker.ShardID) *host {
	members, s := w.currentMembers(), w.newestMap().Shard(id)
	return members[max(slices.IndexFunc(members, func(h *host) bool { return !s.IsHeldBy(h.id) }), 0)]
}

func TestAMoveEndsAfterACrashAtEachStep(t *testing.T) {
	for _, victim := range []string{"source", "target", "leader", "controller"} {
		t.Run(victim, func(t *testing.T) {
			playShardScript(t, func(w *world, s *space) {
				for i, line := range moveSteps {
					if w.running.Err() == nil {
						w.crashMove(s.shard, victim, &trap{shard: s.shard, line: line, powerCut: i%2 == 0})
					}
				}
			})
		})
	}
}

func (w *world) crashMove(id broker.ShardID, victim string, t *trap) {
	from, to := w.lastLeader(id)(), w.outsider(id)
	if t.line != handOverStep {
		from = withoutOne(w.hostsNamed(w.newestMap().Shard(id).Nodes), from)[0]
	}
	t.victim = map[string]func() *host{"source": just(from), "target": just(to), "leader": w.lastLeader(id), "controller": w.elected.Load}[victim]
	w.mustAmbush(t, func() {
		w.insist(w.random("move"), fmt.Sprintf("move from %s to %s", from.id, to.id), func(ctx context.Context, b api.Broker) error {
			if s := w.newestMap().Shard(id); s != nil && slices.Contains(s.Nodes, to.id) {
				return nil // the crash has taken the answer
			}
			return b.Cluster().MoveShard(ctx, int(id), from.id, to.id)
		})
	})
	w.awaitRest()
	if w.outsider(id) != from {
		w.failf("the move from %s to %s has been lost", from.id, to.id)
	}
}

func TestACreationEndsAfterACrashAtEachStep(t *testing.T) {
	for _, victim := range []string{"founder", "follower", "controller", "emptied founder"} {
		t.Run(victim, func(t *testing.T) {
			playShardScript(t, func(w *world, _ *space) {
				for i, line := range creationSteps {
					if w.running.Err() == nil {
						w.crashCreation(victim, &trap{shard: w.newestMap().LastShard + 1, line: line, powerCut: i%2 == 0})
					}
				}
			})
		})
	}
}

func (w *world) crashCreation(victim string, t *trap) {
	var hit *host
	t.victim = func() *host {
		s := w.newestMap().Shard(t.shard)
		holders := w.hostsNamed(s.Nodes)
		i := max(slices.Index(s.Nodes, s.Founder), 0)
		hit = map[string]*host{"founder": holders[i], "emptied founder": holders[i], "follower": holders[(i+1)%len(holders)], "controller": w.elected.Load()}[victim]
		return hit
	}
	w.mustAmbush(t, func() { w.createSpace(w.random(t.line)) })
	if victim == "emptied founder" && hit != nil {
		w.empty(hit, untilTheEnd)
	}
	w.awaitRest()
	w.deleteSpace(w.random(t.line))
	w.awaitRest()
}

func TestAShardGoesOnWhileShard0HasNoLeader(t *testing.T) {
	playShardScript(t, func(w *world, s *space) {
		w.insist(w.random("script"), "keep shard 0 on two nodes", func(ctx context.Context, b api.Broker) error { return b.Cluster().SetReplicas(ctx, 0, 2) })
		w.awaitRest()
		outsider := w.outsider(s.shard)
		root := slices.DeleteFunc(w.hostsNamed(w.newestMap().Shard(placement.Root).Nodes), func(h *host) bool { return h == outsider })
		w.crash(root[0], true, untilTheEnd)
		w.pass(2*time.Second, nil)
		if len(w.leaders()) > 0 || !w.hasSoundMajority(s.shard) {
			w.failf("the script has not taken the majority from shard 0 alone")
		}
		// The other nodes start again from what their own folders say.
		for _, h := range withoutOne(w.currentMembers(), root[0]) {
			w.expectWrites()
			w.expectRoutes(outsider)
			w.crash(h, true, 0)
			w.pass(2*time.Second, nil)
		}
		w.expectWrites()
		w.expectRoutes(outsider)
	})
}

func TestANodeThatIsCutOffForAMinuteTakesNoLogins(t *testing.T) {
	playShardScript(t, func(w *world, s *space) {
		s.rest()
		h := w.outsider(placement.Root)
		login := func() error {
			_, err := w.node(h).ControlCopy().Login(w.running, auth.Credentials{})
			return err
		}
		w.sever([]*host{h}, w.currentMembers(), true, link{cut: 1}, untilTheEnd)
		w.pass(55*time.Second, nil)
		if err := login(); err != nil {
			w.failf("a login is refused before the minute is over: %v", err)
		}
		w.pass(6*time.Second, nil)
		w.expectError("a login", login(), "has not heard from the leader of shard 0")
		w.repairAll()
		w.await(resumeTime, "a login", login)
	})
}
