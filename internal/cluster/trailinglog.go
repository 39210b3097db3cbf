package cluster

import (
	"time"

	"github.com/hashicorp/raft"
)

// The trailing log is the journal that is kept behind a snapshot, so that a node which
// has been away needs only entries, and not a copy of all data. Each node keeps a
// checkpoint's worth. The leader keeps what any member lacks, up to so many
// checkpoints' worth, if the disk has free space. A node that is low on space gives it up.
const (
	trailingForAbsent  = 16
	trailingForPresent = 64
	// absentAfter is how long a member may be silent, and count as catching up.
	absentAfter = 10 * time.Second
)

// oldestToKeep returns the first entry of the trailing log.
func (g *group) oldestToKeep(m *member) uint64 {
	j := m.replica.Journal()
	first, last, size := uint64(j.First()), uint64(j.Last()), max(j.Bytes(), 1)
	unit, spare := m.replica.JournalBudget()
	// Entries are taken to be of one size.
	count := uint64(float64(last+1-first) * float64(min(unit, spare)) / float64(size))
	oldest := last + 1 - min(max(count, maxBatch), last)

	low, keep := m.isLowOnSpace(), oldest
	if low {
		keep = last + 1
	}
	r := m.raft.Load()
	if r == nil || r.State() != raft.Leader {
		return keep
	}
	for _, s := range servers(r) {
		p := m.transport.progress.of(string(s.ID))
		present, limit := time.Since(p.heard) < absentAfter, trailingForAbsent*unit
		if p.copying || present {
			limit = trailingForPresent * unit
		}
		if p.heard.IsZero() {
			p.has = first
		}
		wanted := spare > 0 && size <= limit && p.has+1 >= first
		if low {
			wanted = present && p.has+1 >= oldest // only what it is about to send
		}
		if wanted && string(s.ID) != g.config.ID {
			keep = min(keep, p.has)
		}
	}
	return keep
}

// isLowOnSpace reports whether the trailing log could be what keeps publishes or a checkpoint out.
func (m *member) isLowOnSpace() bool {
	unit, _ := m.replica.JournalBudget()
	d := m.diskUse()
	return m.replica.IsFull() || (d != nil && d.Free < m.replica.Reserve()+unit)
}

// reclaimSpace gives up the trailing log whenever the node is low on space.
func (g *group) reclaimSpace(m *member) {
	for ; g.running.Err() == nil; g.sleep(g.pause(2 * electionTimeout)) {
		if m.isLowOnSpace() {
			m.logs.shrink()
		}
	}
}
