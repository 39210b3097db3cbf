package clustersim

import (
	"context"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/broker"
)

// tryRemoving asks the leader once.
func (w *world) tryRemoving(h *host) error {
	return w.administer(w.random("script"), "remove "+h.id, func(ctx context.Context, b api.Broker) error { return b.Cluster().Remove(ctx, h.id) })
}

// finishRemoving removes a node for good.
func (w *world) finishRemoving(h *host) {
	w.remove(w.random("script"), h)
	w.locked(func() { w.voters = [][]*host{slices.Clone(w.members)} })
}

// wipe kills a node and gives it a new disk, even where no other node could take its place in a majority.
func (w *world) wipe(h *host) {
	w.crash(h, false, untilTheEnd)
	w.locked(func() { w.replaceDisk(h) })
}

// isolate cuts a node off from a goroutine that logs, and returns how to undo that.
func (w *world) isolate(h *host, from ...*host) (undo func()) {
	var routes []route
	for _, other := range from {
		routes = append(routes, route{h.address, other.address}, route{other.address, h.address})
	}
	w.network.impair(routes, link{cut: 1}, +1)
	return func() { w.network.impair(routes, link{cut: 1}, -1) }
}

// awaitWrite also expects one of a cluster in which most voters are not sound yet.
func (w *world) awaitWrite() {
	w.await(resumeTime, "a write", func() error { return w.publishUntilRefused(1, 10, 0) })
}

func (w *world) expectNoLeader(why string) {
	since := w.length()
	w.pass(resumeTime, nil)
	if w.findLine("entering leader state", since) == nil {
		w.failf("a leader is elected, although %s", why)
	}
}

func TestARemovalDoesNotCountOnAnEmptiedNodeThatHasYetToJoin(t *testing.T) {
	playScript(t, 64<<20, func(w *world, a, b, c *host) {
		w.empty(b, untilTheEnd)
		w.sever([]*host{b}, []*host{c}, true, link{cut: 1}, untilTheEnd)
		w.startAll()
		w.pass(2*time.Second, nil)
		w.expectError("the leader's status", w.problem(a, b), "cannot join")
		w.expectError("removing the leader", w.tryRemoving(a), "no majority")
		w.expectError("removing the follower", w.tryRemoving(c), "no majority")
	})
}

func TestANodeThatIsEmptiedDuringARemovalElectsTheOnlyOtherVoter(t *testing.T) {
	for _, tc := range []struct{ removed, step string }{
		{"leader", "command=RemoveServer"},
		{"follower", "command=DemoteVoter"},
		{"follower", "command=RemoveServer"},
	} {
		t.Run(tc.removed+" "+tc.step, func(t *testing.T) {
			playScript(t, 64<<20, func(w *world, a, b, c *host) {
				removed := map[string]*host{"leader": a, "follower": c}[tc.removed]
				w.startClients()
				w.pass(time.Second, nil)
				w.mustAmbush(&trap{shard: broker.RootShard, line: tc.step, victim: just(b)}, func() {
					w.locked(func() { b.copying, w.voters = true, append(w.voters, withoutOne(slices.Clone(w.members), removed)) })
					w.expectError("the removal", w.tryRemoving(removed), "")
				})
				w.wipe(b)
				w.repairAll()
				w.awaitWrite()
				w.finishRemoving(removed)
			})
		})
	}
}

func TestOneOfTwoNodesRecoversFromAnEmptyFolder(t *testing.T) {
	playScript(t, 64<<20, func(w *world, a, b, c *host) {
		w.finishRemoving(c)
		for _, h := range []*host{a, b} {
			w.mustPublish(5, logTopic, 100)
			w.wipe(h)
			w.pass(2*time.Second, nil)
			w.repairAll()
			w.awaitWrite()
			w.await(mendTime, "every node's being ready", w.allReady)
		}
	})
}

func TestOneOfTwoNodesRecoversWhileAThirdIsBeingAdded(t *testing.T) {
	playScript(t, 64<<20, func(w *world, a, _, c *host) {
		w.mustAmbush(&trap{line: "sending a node the cluster's data", victim: just(a)}, func() { w.replace(w.random("replace"), c, true) })
		w.wipe(a)
		w.repairAll()
		w.awaitWrite()
	})
}

func TestAnEmptiedNodeDoesNotElectOneWhoseRemovalOfAnotherWasNeverCommitted(t *testing.T) {
	playScript(t, 64<<20, func(w *world, a, b, c *host) {
		reconnect := func() {}
		w.trap.Store(&trap{line: "updating configuration", sprung: make(chan *host, 1), victim: func() *host {
			reconnect = w.isolate(a, b, c)
			return c // which may crash as well as not
		}})
		w.expectError("the removal", w.tryRemoving(c), "")
		w.crash(a, true, untilTheEnd)
		w.locked(func() { w.start(c) })
		w.awaitWrite()

		// Only c has that write now, and a takes itself and b for the voters.
		w.crash(c, false, untilTheEnd)
		w.wipe(b)
		reconnect()
		w.locked(func() {
			w.start(a)
			w.start(b)
		})
		w.expectNoLeader("the only node with all entries is down")
	})
}

func TestALeaderThatIsAloneWithItsOwnRemovalPassesItOn(t *testing.T) {
	for _, restarts := range []bool{false, true} {
		t.Run(fmt.Sprint("restarts=", restarts), func(t *testing.T) {
			play(t, 0, scriptSettings(4, 64<<20), func(w *world) {
				w.form()
				leader := w.elected.Load()
				followers := withoutOne(w.currentMembers(), leader)
				reconnect := func() {}
				w.trap.Store(&trap{line: "command=RemoveServer", sprung: make(chan *host, 1), victim: func() *host {
					reconnect = w.isolate(leader, followers...)
					return followers[0]
				}})
				w.expectError("the removal", w.tryRemoving(leader), "")
				// The entry must not arrive late.
				for _, h := range followers[1:] {
					w.crash(h, true, 0)
				}
				if restarts {
					w.crash(leader, true, 0)
				}
				reconnect()
				w.repairAll()
				w.awaitWrite()
				if err := w.findLine("standing for election", 0); err != nil {
					w.failf("%v", err)
				}
				w.finishRemoving(leader)
			})
		})
	}
}
