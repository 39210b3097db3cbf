package cluster

import (
	"cmp"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/raft"

	"github.com/fanlog/fanlog/internal/base/lock"
	"github.com/fanlog/fanlog/internal/shard"
	"github.com/fanlog/fanlog/internal/storage/disk"
	"github.com/fanlog/fanlog/internal/storage/journal"
)

// logStore is the journal as Raft's LogStore, so that a message is journalled once.
type logStore struct {
	journal *journal.Journal
	meta    *metaStore
	// keep returns the oldest entry that should outlive a snapshot.
	keep func() uint64
	// fail is told of an error after which nobody knows what the disk holds.
	fail func(error)
	// lose is told of an entry that is needed and cannot be read. It does not return.
	lose  func(error)
	watch *disk.Watch
	// synced is told how long each sync took.
	synced func(time.Duration)
	// awaitSpace is called while the disk is full, and reports whether to try again.
	awaitSpace func() bool
	full       atomic.Bool // meanwhile

	trimming lock.Mutex // held to trim the front, or to reset
	recent   recent
	syncs    syncTimes
	// appended tells of each write, before its sync.
	appended signal
}

func (s *logStore) FirstIndex() (uint64, error) {
	if first := s.journal.First(); first <= s.journal.Last() {
		return uint64(first), nil
	}
	return 0, nil
}

func (s *logStore) LastIndex() (uint64, error) {
	if last := s.journal.Last(); last >= s.journal.First() {
		return uint64(last), nil
	}
	return 0, nil
}

func (s *logStore) GetLog(index uint64, log *raft.Log) error {
	err := s.read(index, log)
	if err == nil || errors.Is(err, raft.ErrLogNotFound) {
		return err
	}
	if index >= uint64(s.meta.read().snapshot.index) {
		s.lose(err)
	}
	// Only another node can want it, and a snapshot will do for that.
	return cmp.Or(s.judge(s.journal.TrimFront(journal.Index(index))), raft.ErrLogNotFound)
}

func (s *logStore) read(index uint64, log *raft.Log) error {
	if s.recent.get(index, log) {
		return nil
	}
	e, err := s.journal.Read(journal.Index(index))
	switch {
	case errors.Is(err, journal.ErrNotFound):
		return s.standIn(index, log)
	case err != nil:
		return err
	}
	*log = raft.Log{Index: index, Term: e.Term, Type: raft.LogType(e.Type), Data: e.Data[0]}
	return nil
}

// standIn gives the term of the snapshot's own entry, without which a follower could never
// replace the next. No leader sends it, since for all but entry 1 that needs the one before.
func (s *logStore) standIn(index uint64, log *raft.Log) error {
	mark := s.meta.read().snapshot
	if index <= 1 || index != uint64(mark.index) || s.journal.First() != mark.index+1 {
		return raft.ErrLogNotFound
	}
	*log = raft.Log{Index: index, Term: mark.term, Type: raft.LogNoop}
	return nil
}

func (s *logStore) StoreLog(log *raft.Log) error { return s.StoreLogs([]*raft.Log{log}) }

func (s *logStore) StoreLogs(logs []*raft.Log) error {
	entries := make([]journal.Entry, len(logs))
	for i, log := range logs {
		entries[i] = journal.Entry{Index: journal.Index(log.Index), Term: log.Term, Type: uint8(log.Type), Data: [][]byte{log.Data}}
	}
	if err := s.meta.broken.Load(); err != nil {
		return *err
	}
	start := time.Now()
	err := s.retryIfFull(func() error { return s.journal.Append(entries...) })
	if err == nil {
		s.appended.raise()
		appended := time.Now()
		err = s.watch.Do(shard.HangTime, s.journal.Sync)
		took := time.Since(appended)
		s.syncs.note(took, time.Since(start))
		s.synced(took)
	}
	if err == nil {
		s.recent.add(logs)
	} else if slices.ContainsFunc(logs, func(log *raft.Log) bool { return log.Type == raft.LogConfiguration }) {
		s.fail(err) // Raft's leader goes by the new members all the same
	}
	return s.judge(err)
}

// retryIfFull gives up the trailing log for a write that finds the disk full, and then waits for space.
func (s *logStore) retryIfFull(write func() error) error {
	defer s.full.Store(false)
	for tries := 0; ; tries++ {
		err := s.watch.Do(shard.HangTime, write)
		if !errors.Is(err, disk.ErrFull) {
			return err
		}
		s.full.Store(true)
		if tries > 0 && !s.awaitSpace() {
			return err
		}
		// The snapshot's own entry stays, as Raft may not know of that snapshot yet.
		covered := min(max(s.meta.read().snapshot.index, 1)-1, s.journal.Last())
		if err := errors.Join(s.journal.TrimFront(covered), s.journal.Shrink()); err != nil && !errors.Is(err, disk.ErrFull) {
			return err
		}
	}
}

// DeleteRange is asked either for what a snapshot covers, of which it may keep some,
// or for a deposed leader's entries, which no snapshot covers.
func (s *logStore) DeleteRange(from, through uint64) error {
	if from > uint64(s.meta.read().snapshot.index) {
		s.recent.clear()
		return s.judge(s.retryIfFull(func() error { return s.journal.TrimBack(journal.Index(from)) }))
	}
	s.trimming.Lock()
	defer s.trimming.Unlock()
	through = min(through, max(s.keep(), 1)-1, uint64(s.journal.Last()))
	return s.judge(s.journal.TrimFront(journal.Index(through)))
}

// shrink gives back the space of all that need not be kept, without waiting for the next
// snapshot, which a full disk may never allow. The snapshot's own entry stays.
func (s *logStore) shrink() {
	s.trimming.Lock()
	defer s.trimming.Unlock()
	first := min(s.keep(), uint64(s.meta.read().snapshot.index))
	through := min(journal.Index(max(first, 1)-1), s.journal.Last())
	_ = s.judge(errors.Join(s.journal.TrimFront(through), s.journal.Shrink())) // which stops the node, unless the disk is only full
}

// align empties a journal that does not hold the snapshot's own entry, since none
// of it then leads to that. It reports whether the journal had gone as far.
func (s *logStore) align() (overtook bool, err error) {
	s.trimming.Lock()
	defer s.trimming.Unlock()
	mark := s.meta.read().snapshot
	if s.journal.First() == mark.index+1 {
		return false, nil
	}
	var log raft.Log
	err = s.read(uint64(mark.index), &log)
	if (err == nil && log.Term == mark.term) || (err != nil && !errors.Is(err, raft.ErrLogNotFound)) {
		return false, s.judge(err)
	}
	s.recent.clear()
	return err == nil, s.judge(s.journal.Reset(mark.index + 1))
}

// judge stops the node for any error but a full disk, for which a leader steps down.
func (s *logStore) judge(err error) error {
	if err != nil && !errors.Is(err, disk.ErrFull) {
		s.fail(err)
	}
	return err
}

const (
	maxRecentBytes   = 32 << 20
	maxRecentEntries = 256
)

// recent holds the newest entries, which Raft reads back for each follower and
// for apply. Raft's own cache has no bound in bytes.
type recent struct {
	budget *shard.Budget // unless nil, it divides maxRecentBytes among the node's replicas

	mu    sync.Mutex
	logs  []*raft.Log // consecutive
	bytes int
}

func (r *recent) add(logs []*raft.Log) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, log := range logs {
		// A copy, since the leader's own is part of a future that it goes on using.
		r.logs, r.bytes = append(r.logs, new(*log)), r.bytes+cap(log.Data)
	}
	limit := maxRecentBytes
	if r.budget != nil {
		limit = r.budget.Share(limit)
	}
	for len(r.logs) > maxRecentEntries || r.bytes > limit {
		r.bytes -= cap(r.logs[0].Data)
		r.logs[0], r.logs = nil, r.logs[1:]
	}
}

func (r *recent) get(index uint64, log *raft.Log) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.logs) == 0 || index < r.logs[0].Index || index-r.logs[0].Index >= uint64(len(r.logs)) {
		return false
	}
	*log = *r.logs[index-r.logs[0].Index]
	return true
}

func (r *recent) clear() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.logs, r.bytes = nil, 0
}
