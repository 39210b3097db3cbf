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
func (n *Node) copyAgain(reason error) {
	m := n.member.Load()
	if !m.wrong.CompareAndSwap(nil, &reason) {
		return
	}
	n.logger.Error("this node's data is wrong, so it will copy the cluster's again", "reason", reason)
	if err := m.meta.change(func(f *metadata) { f.wrong = reason.Error() }); err != nil {
		n.stop(errors.Join(reason, err))
	}
}

// loseEntry is for an entry that Raft cannot do without, and would panic for. It ends the
// calling goroutine, which is one of Raft's: any entry in its place could be applied or sent on.
func (n *Node) loseEntry(m *member, cause error) {
	reason := api.ErrDamaged.Withf("%v", cause)
	if damage, ok := errors.AsType[*journal.DamageError](cause); ok {
		reason = api.ErrDamaged.Withf("%s is damaged: %s", damage.File, damage.Cause)
	}
	if m.unreadable.CompareAndSwap(nil, reason) {
		n.logger.Error("a journal entry cannot be read", "error", reason)
		n.workers.Go(func() {
			n.restartRaft(m, func() error {
				if !n.awaitHandOver(m) {
					return errUnreadable(reason)
				}
				return n.discard(m)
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
func (n *Node) recopyIfDue(m *member, leader string) {
	if !m.isFull() {
		m.fullSince = time.Now()
	}
	isWrong := m.wrong.Load() != nil
	if m.replica.Applied() == 0 || (!isWrong && time.Since(m.fullSince) < fullDiskTime) {
		return
	}
	answers := n.askMembers(n.running)
	theirs := answers[leader].Disk
	if !n.othersHold(0, answers) || (!isWrong && (theirs == nil || !m.replica.WouldFit(theirs.Logs))) {
		return
	}
	n.restartRaft(m, func() error {
		if !n.awaitHandOver(m) {
			return nil
		}
		return n.discard(m)
	})
	m.fullSince, m.goal = time.Now(), catchUpGoal{}
}

// awaitHandOver reports whether the node's data is needless. Raft must be stopped.
func (n *Node) awaitHandOver(m *member) bool {
	last := m.replica.Journal().Last()
	for start := time.Now(); n.running.Err() == nil && time.Since(start) < handOverTime; n.sleep(2 * pollInterval) {
		if n.othersHold(last, n.askMembers(n.running)) {
			return true
		}
	}
	return false
}

// othersHold reports whether a majority of sound voters, without this node, has applied
// the entries up to last, or as many of those as their leader has.
func (n *Node) othersHold(last journal.Index, answers map[string]answer) bool {
	delete(answers, n.config.ID)
	var leader handshake
	for _, a := range answers {
		if a.err == nil && a.Serving && (!leader.Serving || a.Term > leader.Term) {
			leader = a.handshake
		}
	}
	if !leader.Serving || (leader.Term < n.member.Load().meta.term() && !leader.isOfFormat1()) {
		return false
	}
	holders := 0
	for _, id := range leader.voters() {
		a, asked := answers[id]
		if asked && a.err == nil && !a.Unfit && a.Applied >= max(min(last, max(leader.Last, leader.Applied)), 1) {
			holders++
		}
	}
	return holders >= majority(len(leader.voters()))
}

// discard empties the node, but for its term and vote. A start finishes what a crash cuts short.
func (n *Node) discard(m *member) error {
	err := m.meta.change(func(f *metadata) { f.catchUp, f.snapshot, f.wrong = unknownIndex, snapshotMark{}, "" })
	switch {
	case errors.Is(err, disk.ErrFull) && m.unreadable.Load() == nil:
		return nil // until the next try
	case err != nil:
		return err
	}
	n.logger.Warn("discarding this node's data, all of which a majority of the others has, to copy theirs")
	m.logs.trimming.Lock()
	defer m.logs.trimming.Unlock()
	err = m.replica.Discard()
	m.logs.recent.clear()
	m.wrong.Store(nil)
	m.unreadable.Store(nil)
	m.copyFull.Store(false)
	return err
}
