package cluster

import (
	"maps"
	"sync/atomic"
	"time"
)

// Raft's leader syncs each entry before it sends it, so its disk bounds the whole cluster. It hands
// over once its syncs have each taken more than slowSync, for slowSpell in all, to a voter whose
// own are slowFactor times as fast. Disks that are slow alike thus cause no change of leader.
const (
	slowSync   = 250 * time.Millisecond
	slowSpell  = 5 * time.Second
	slowFactor = 4
	// slowMemory is how long one slow sync counts against a node. An idle shard may make no other for an hour.
	slowMemory = 30 * time.Second
)

// syncTimes is how long the journal's syncs take: the last, and all writes since the last fast one.
type syncTimes struct {
	last, slow atomic.Int64
	slowAt     atomic.Pointer[time.Time] // nil unless the last was slow
}

func (s *syncTimes) latest() time.Duration { return time.Duration(s.last.Load()) }

func (s *syncTimes) isSlow() bool {
	at := s.slowAt.Load()
	return at != nil && time.Since(*at) < slowMemory
}

// note takes the times of a write's last sync, and of all of it: one that begins a file has several.
func (s *syncTimes) note(sync, write time.Duration) {
	s.last.Store(int64(sync))
	if sync > slowSync {
		s.slow.Add(int64(write))
		s.slowAt.Store(new(time.Now()))
	} else {
		s.slow.Store(0)
		s.slowAt.Store(nil)
	}
}

func (l *leadership) handOverIfSlow(answers map[string]answer) {
	syncs := &l.member.logs.syncs
	if time.Duration(syncs.slow.Load()) < slowSpell {
		return
	}
	own, faster := syncs.latest(), maps.Clone(answers)
	maps.DeleteFunc(faster, func(_ string, a answer) bool { return slowFactor*a.SyncTime > own })
	successor, err := l.group.chooseSuccessor("", faster)
	if err != nil {
		return
	}
	syncs.slow.Store(0) // an attempt holds up writes, so the next waits for another spell
	l.group.logger.Warn("this node's disk is slow, so it hands over the lead: check the disk", "sync_time", own, "successor", successor)
	if err := l.transfer(successor, faster); err != nil {
		l.group.logger.Warn("the hand-over has failed, or is not confirmed yet", "error", err)
	}
}
