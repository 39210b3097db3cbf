package clustersim

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/storage/disk"
)

// untilTheEnd is how long a fault lasts that only the script's end repairs.
const untilTheEnd = time.Hour

func scriptSettings(nodes int, checkpointBytes int64) settings {
	return settings{
		nodes: nodes, syncTime: time.Millisecond, latency: time.Millisecond,
		segmentBytes: 16 << 10, checkpointBytes: checkpointBytes, pause: 200 * time.Millisecond,
	}
}

// playScript runs a script on three nodes that have formed a cluster, in which a leads.
func playScript(t *testing.T, checkpointBytes int64, script func(w *world, a, b, c *host)) {
	play(t, 0, scriptSettings(3, checkpointBytes), func(w *world) {
		w.form()
		a := w.elected.Load()
		followers := withoutOne(w.currentMembers(), a)
		script(w, a, followers[0], followers[1])
	})
}

// mustPublish makes so many calls, each with messages of these sizes.
func (w *world) mustPublish(calls int, topic string, sizes ...int) {
	c := w.newClient("script")
	for range calls {
		if err := c.publish(w.model.draft(topic, 0, false, sizes...)); err != nil {
			w.failf("a publish fails: %v", err)
		}
	}
}

// expectError fails the run unless there is an error that says so much.
func (w *world) expectError(what string, err error, says string) {
	if err == nil || !strings.Contains(err.Error(), says) {
		w.failf("%s gives %v, which does not say %q", what, err, says)
	}
}

// problem returns what the cluster's status on one node says of another.
func (w *world) problem(asked, h *host) error {
	node := w.node(asked)
	if node == nil {
		return nil
	}
	status, _ := node.Status(w.running) // it fails only with the run
	for _, m := range status.Members {
		if m.ID == h.id && m.Problem+m.Warning != "" {
			return errors.New(m.Problem + m.Warning)
		}
	}
	return nil
}

func TestAnEmptiedNodeDoesNotElectOneThatLags(t *testing.T) {
	playScript(t, 64<<20, func(w *world, a, b, c *host) {
		w.crash(c, false, untilTheEnd)
		w.mustPublish(800, logTopic, 10, 10, 10, 10, 10)
		w.crash(a, false, untilTheEnd)
		w.empty(b, untilTheEnd)
		w.repairAll()
		w.slowDisk(b, 60*time.Millisecond, untilTheEnd)
		w.slowDisk(c, 60*time.Millisecond, untilTheEnd)
		w.pass(mendTime, w.elections)
		w.pass(1500*time.Millisecond, nil)
		w.crash(a, false, 4*time.Second)
		w.startClients()
		w.pass(4*time.Second, nil)
	})
}

func TestWritesResumeElsewhereWhileTheLeadersDiskHangs(t *testing.T) {
	playScript(t, 8<<10, func(w *world, a, b, _ *host) {
		w.startClients()
		w.pass(time.Second, nil)
		w.slowDisk(a, disk.Forever, untilTheEnd)
		w.expectWrites()
		w.expectError("the old leader's readiness", w.ready(a), "hangs")
		w.expectError("the cluster's status", w.problem(b, a), "hangs")
	})
}

func TestASmallFollowerHoldsPublishesBackAndRecoversAfterAPurge(t *testing.T) {
	playScript(t, 32<<10, func(w *world, a, _, c *host) {
		w.fillDisk(c, 200<<10, untilTheEnd)
		refusal := w.publishUntilRefused(300, 1<<10, 50*time.Millisecond)
		w.expectError("publishing more than fits", refusal, fmt.Sprintf("node %q", c.id))
		w.purge()
		w.awaitSpace(a, c)
	})
}

func TestAFollowerThatCannotHoldWhatItMissedRecoversAfterAPurge(t *testing.T) {
	playScript(t, 32<<10, func(w *world, a, _, c *host) {
		w.fillDisk(c, 200<<10, untilTheEnd)
		w.crash(c, false, untilTheEnd)
		w.pass(2*time.Second, nil)
		w.mustPublish(300, plainTopic, 1<<10)
		w.startAll()
		w.pass(5*time.Second, nil)
		w.expectError("the leader's status", w.problem(a, c), "full")
		w.purge()
		w.awaitSpace(a, c)
	})
}

func (w *world) publishUntilRefused(count, size int, pause time.Duration) (err error) {
	c := w.newClient("script")
	for ; count > 0 && err == nil; count-- {
		err = c.publish(w.model.draft(plainTopic, 0, false, size))
		w.pass(pause, nil)
	}
	return err
}

// purge removes all messages, none of which may be in a created topic.
func (w *world) purge() {
	c := w.newClient("script")
	w.await(resumeTime, "the purge", func() error {
		return c.changeQueue("purge", func(ctx context.Context, q api.Queue) error {
			_, err := q.Purge(ctx, api.PurgeOptions{All: true})
			return err
		})
	})
	w.model.purge()
}

// awaitSpace expects a follower whose disk is still small to be well again.
func (w *world) awaitSpace(leader, h *host) {
	w.await(mendTime, "the recovery of the full node", func() error {
		if err := errors.Join(w.ready(h), w.problem(leader, h)); err != nil {
			return err
		}
		return w.publishUntilRefused(1, 1<<10, 0)
	})
}

func TestANodeThatCannotReadACommittedEntryCopiesTheDataOrNamesTheFile(t *testing.T) {
	for _, restarts := range []bool{false, true} {
		t.Run(fmt.Sprint("restarts=", restarts), func(t *testing.T) {
			playScript(t, 64<<20, func(w *world, a, _, c *host) {
				// There are more entries than the leader keeps in memory, and none is in a checkpoint.
				w.crash(c, false, untilTheEnd)
				w.mustPublish(400, logTopic, 100)
				w.locked(func() {
					w.flip(a, filesUnder(a.disk, "journal")[0], 8*8000)
				})
				if restarts {
					w.crash(a, false, 0)
				}
				w.repairAll()
				w.await(mendTime, "a word on the damage", func() error { return w.findLine(`journal/\S+.* damaged|damaged.* journal/`, 0) })
			})
		})
	}
}

func TestAFollowerThatLosesPowerDuringACopyIsSentAnotherAtOnce(t *testing.T) {
	playScript(t, 2<<10, func(w *world, _, b, _ *host) {
		w.mustPublish(100, logTopic, 100)
		w.pass(5*time.Second, nil)
		since := w.length()
		w.empty(b, 0)
		w.repairAll()
		w.slowDisk(b, 60*time.Millisecond, untilTheEnd)
		w.await(mendTime, "the start of a copy", func() error { return w.findLine("copying the cluster's data from", since) })
		w.crash(b, true, 0)
		w.repairAll()
		w.await(5*time.Second, "the follower's being ready", func() error { return w.ready(b) })
	})
}

func TestAFollowerThatStoresNothingKeepsNoLeaderInOffice(t *testing.T) {
	for name, fault := range map[string]func(*world, *host){
		"hung": func(w *world, h *host) { w.slowDisk(h, disk.Forever, untilTheEnd) },
		"full": func(w *world, h *host) {
			w.fillDisk(h, -1<<10, untilTheEnd)
			_ = w.publishUntilRefused(1, 64<<10, 0) // the others store it
		},
	} {
		t.Run(name, func(t *testing.T) {
			play(t, 0, scriptSettings(5, 64<<20), func(w *world) {
				w.form()
				leader := w.elected.Load()
				followers := withoutOne(w.currentMembers(), leader)
				fault(w, followers[0])
				w.sever([]*host{leader}, followers[2:], true, link{cut: 1}, untilTheEnd)
				w.expectWrites()
			})
		})
	}
}

func TestWritesResumeIfTheLeadersDiskHangsAsTheFormatRises(t *testing.T) {
	s := scriptSettings(3, 8<<10)
	s.old = true
	play(t, 0, s, func(w *world) {
		w.form()
		for _, h := range w.currentMembers() {
			w.await(mendTime, "every node's being ready", w.allReady)
			w.upgrade(h)
			w.startAll()
		}
		for w.findLine("format rises", 0) != nil && w.running.Err() == nil {
			if w.pass(mendTime, w.remarks) == nil {
				w.failf("the format does not rise")
			}
		}
		w.slowDisk(w.elected.Load(), disk.Forever, untilTheEnd)
		w.expectWrites()
	})
}

func TestSlowDisksElectALeaderThatNeedsEveryVote(t *testing.T) {
	s := scriptSettings(4, 8<<10)
	s.latency = 10 * time.Millisecond
	play(t, 0, s, func(w *world) {
		w.form()
		for _, h := range w.currentMembers() {
			w.slowDisk(h, soundSyncTime, untilTheEnd)
		}
		w.slowDisk(w.elected.Load(), disk.Forever, untilTheEnd)
		w.expectWrites()
	})
}

func TestDisksThatAreSlowerThanTheElectionTimeoutAllowsElectALeader(t *testing.T) {
	playScript(t, 64<<20, func(w *world, a, b, c *host) {
		w.slowDisk(b, 200*time.Millisecond, untilTheEnd)
		w.slowDisk(c, 200*time.Millisecond, untilTheEnd)
		w.crash(a, true, untilTheEnd)
		if w.pass(mendTime, w.elections) == nil {
			w.failf("no node is elected")
		}
	})
}

func TestABitThatFlipsInAFollowersLastEntryLosesNothing(t *testing.T) {
	for _, powerCut := range []bool{false, true} {
		t.Run(fmt.Sprint("powerCut=", powerCut), func(t *testing.T) {
			playScript(t, 64<<20, func(w *world, a, b, c *host) {
				w.crash(c, false, untilTheEnd)
				w.mustPublish(1, logTopic, 100)
				w.crash(a, false, untilTheEnd)
				w.crash(b, powerCut, untilTheEnd)
				w.flipLastEntry(w.random("flip"), b)
				w.locked(func() {
					if len(b.flipped) == 0 {
						t.Error("no bit has flipped")
					}
					w.start(b)
					w.start(c)
				})
				w.pass(5*time.Second, nil)
			})
		})
	}
}

func TestALeaderHandsOverOnlyIfItsDiskIsMuchSlowerThanAnother(t *testing.T) {
	for followersTake, handsOver := range map[time.Duration]bool{soundSyncTime: true, 200 * time.Millisecond: false} {
		t.Run(followersTake.String(), func(t *testing.T) {
			playScript(t, 64<<20, func(w *world, a, b, c *host) {
				w.startClients()
				w.slowDisk(a, 700*time.Millisecond, untilTheEnd)
				w.slowDisk(b, followersTake, untilTheEnd)
				w.slowDisk(c, followersTake, untilTheEnd)
				w.pass(resumeTime, nil)
				if leader := w.elected.Load(); (leader != a) != handsOver {
					w.failf("node %s leads, and the slow one is %s", leader.id, a.id)
				}
			})
		})
	}
}

func TestACopyOfManySmallSegmentsDoesNotWaitForEachSync(t *testing.T) {
	playScript(t, 2<<10, func(w *world, _, b, _ *host) {
		w.mustPublish(40, logTopic, 16<<10)
		w.pass(5*time.Second, nil)
		w.empty(b, 0)
		w.repairAll()
		w.slowDisk(b, soundSyncTime, untilTheEnd)
		w.await(10*time.Second, "the follower's being ready", func() error { return w.ready(b) })
	})
}

func TestANodeThatMissedAChangeOfMembersVotesForTheNewOne(t *testing.T) {
	playScript(t, 64<<20, func(w *world, a, b, c *host) {
		w.crash(c, false, untilTheEnd)
		w.replace(w.random("replace"), b, false)
		w.operator.Wait()
		w.crash(a, false, untilTheEnd)
		w.locked(func() { w.start(c) })
		if !w.hasSoundMajority(w.shard) {
			w.failf("the new node and the one that was away are no sound majority")
		}
		w.expectWrites()
	})
}
