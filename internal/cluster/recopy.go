package cluster

import (
	"errors"
	"fmt"
	"runtime"
	"time"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/storage/disk"
	"github.com/fanlog/fanlog/internal/storage/journal"
)

// A node whose copy is wrong, unreadable or too large for its disk discards it, and recovers
// as an emptied one does. It first stops acknowledging entries, and sees that a majority of
// the others has all that it had, so that no entry is ever left with fewer copies than that.

const (
	// handOverTime is how long the others get to apply all that the node had.
	handOverTime = 10 * time.Second
	// fullDiskTime is how long a full disk gets to mend by a checkpoint.
	fullDiskTime = 3 * time.Second
)

// copyAgain is for a node whose data is wrong. From now on it does not lead, also after a
// restart, and it discards its data as soon as that is safe.
func (g *group) copyAgain(reason error) {
	m := g.member.Load()
	if !m.wrong.CompareAndSwap(nil, &reason) {
		return
	}
	g.logger.Error("this node's data is wrong, so it will copy the cluster's again", "reason", reason)
	if err := m.meta.change(func(f *metadata) { f.wrong = reason.Error() }); err != nil {
		g.stop(errors.Join(reason, err))
	}
}

// loseEntry is for an entry that Raft cannot do without, and would panic for. It ends the
// calling goroutine, which is one of Raft's: any entry in its place could be applied or sent on.
func (g *group) loseEntry(m *member, cause error) {
	reason := api.ErrDamaged.Withf("%v", cause)
	if damage, ok := errors.AsType[*journal.DamageError](cause); ok {
		reason = api.ErrDamaged.Withf("%s is damaged: %s", damage.File, damage.Cause)
	}
	if m.unreadable.CompareAndSwap(nil, reason) {
		g.logger.Error("a journal entry cannot be read", "error", reason)
		g.workers.Go(func() {
			g.restartRaft(m, func() error {
				if !g.awaitHandOver(m) {
					return errUnreadable(reason)
				}
				return g.discard(m)
			})
		})
	}
	runtime.Goexit()
}

func errUnreadable(reason error) error {
	return fmt.Errorf("%w; once the other nodes are up, empty the folder, and this one will copy their data", reason)
}

// recopyIfDue discards a follower's data if it is wrong, or if the leader's would fit on a
// disk that has no free space for the entries that lead there.
func (g *group) recopyIfDue(m *member, leader string) {
	if !m.isFull() {
		m.fullSince = time.Now()
	}
	isWrong := m.wrong.Load() != nil
	if m.replica.Applied() == 0 || (!isWrong && time.Since(m.fullSince) < fullDiskTime) {
		return
	}
	answers := g.askMembers(g.running)
	theirs := answers[leader].Disk
	if !g.othersHold(0, answers) || (!isWrong && (theirs == nil || !m.replica.WouldFit(theirs.Logs))) {
		return
	}
	g.restartRaft(m, func() error {
		if !g.awaitHandOver(m) {
			return nil
		}
		return g.discard(m)
	})
	m.fullSince, m.goal = time.Now(), catchUpGoal{}
}

// awaitHandOver reports whether the node's data is needless. Raft must be stopped.
func (g *group) awaitHandOver(m *member) bool {
	last := m.replica.Journal().Last()
	for start := time.Now(); g.running.Err() == nil && time.Since(start) < handOverTime; g.sleep(2 * pollInterval) {
		if g.othersHold(last, g.askMembers(g.running)) {
			return true
		}
	}
	return false
}

// othersHold reports whether a majority of sound voters, without this node, has applied
// the entries up to last, or as many of those as their leader has.
func (g *group) othersHold(last journal.Index, answers map[string]answer) bool {
	delete(answers, g.config.ID)
	var leader handshake
	for _, a := range answers {
		if a.err == nil && a.Serving && (!leader.Serving || a.Term > leader.Term) {
			leader = a.handshake
		}
	}
	if !leader.Serving || (leader.Term < g.member.Load().meta.term() && !leader.isOfFormat1()) {
		return false
	}
	holders := 0
	for _, id := range leader.voters() {
		if a := answers[id]; a.isSound() && a.Applied >= max(min(last, max(leader.Last, leader.Applied)), 1) {
			holders++
		}
	}
	return holders >= majority(len(leader.voters()))
}

// discard empties the node, but for its term and vote. A start finishes what a crash cuts short.
func (g *group) discard(m *member) error {
	err := m.meta.change(func(f *metadata) { f.catchUp, f.snapshot, f.wrong = unknownIndex, snapshotMark{}, "" })
	switch {
	case errors.Is(err, disk.ErrFull) && m.unreadable.Load() == nil:
		return nil // until the next try
	case err != nil:
		return err
	}
	if g.isElsewhere() {
		g.logger.Info("dropping this node's replica, which the shard no longer needs")
	} else {
		g.logger.Warn("discarding this node's data, all of which a majority of the others has, to copy theirs")
	}
	m.logs.trimming.Lock()
	defer m.logs.trimming.Unlock()
	err = m.replica.Discard()
	m.logs.recent.clear()
	m.floor.Store(nil)
	m.wrong.Store(nil)
	m.unreadable.Store(nil)
	m.copyFull.Store(false)
	return err
}
