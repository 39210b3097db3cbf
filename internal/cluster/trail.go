package cluster

import (
	"time"

	"github.com/hashicorp/raft"
)

// The trail is the journal that is kept behind a snapshot, so that a node which
// has been away needs only entries, and not a copy of all data. Each node keeps a
// checkpoint's worth. The leader keeps what any member lacks, up to so many
// checkpoints' worth, if the disk has room. A node that is short of room gives it up.
const (
	trailForAbsent  = 16
	trailForPresent = 64
	// absentAfter is how long a member may be silent, and count as catching up.
	absentAfter = 10 * time.Second
)

// oldestToKeep returns the first entry of the trail.
func (n *Node) oldestToKeep(m *member) uint64 {
	j := m.replica.Journal()
	first, last, size := uint64(j.First()), uint64(j.Last()), max(j.Bytes(), 1)
	unit, spare := m.replica.Room()
	// Entries are taken to be of one size.
	count := uint64(float64(last+1-first) * float64(min(unit, spare)) / float64(size))
	oldest := last + 1 - min(max(count, maxBatch), last)

	if m.isShortOfRoom() {
		return n.oldestInDemand(m, oldest, last)
	}
	r := m.raft.Load()
	if r == nil || r.State() != raft.Leader || spare == 0 {
		return oldest
	}
	for _, s := range servers(r) {
		p := m.transport.progress.of(s.ID)
		limit := trailForAbsent * unit
		if p.copying || time.Since(p.heard) < absentAfter {
			limit = trailForPresent * unit
		}
		if p.heard.IsZero() && !p.copying {
			p.has = first
		}
		if string(s.ID) != n.config.ID && size <= limit && p.has+1 >= first {
			oldest = min(oldest, p.has)
		}
	}
	return oldest
}

// oldestInDemand returns the first entry from oldest on that a leader is about to send.
func (n *Node) oldestInDemand(m *member, oldest, last uint64) uint64 {
	wanted, r := last+1, m.raft.Load()
	if r == nil || r.State() != raft.Leader {
		return wanted
	}
	for _, s := range servers(r) {
		p := m.transport.progress.of(s.ID)
		if string(s.ID) != n.config.ID && time.Since(p.heard) < absentAfter && p.has+1 >= oldest {
			wanted = min(wanted, p.has)
		}
	}
	return wanted
}

// isShortOfRoom reports whether the trail could be what keeps publishes or a checkpoint out.
func (m *member) isShortOfRoom() bool {
	unit, _ := m.replica.Room()
	d := m.diskUse()
	return m.replica.IsFull() || (d != nil && d.Free < m.replica.Reserve()+unit)
}

// makeRoom gives up the trail whenever the node is short of room.
func (n *Node) makeRoom(m *member) {
	for ; n.running.Err() == nil; n.sleep(2 * patience) {
		if m.isShortOfRoom() {
			m.logs.shrink()
		}
	}
}
