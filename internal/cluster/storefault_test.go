package cluster

import (
	"errors"
	"sync/atomic"
	"testing"
	"time"

	"github.com/hashicorp/raft"

	"github.com/fanlog/fanlog/internal/storage/disk"
	"github.com/fanlog/fanlog/internal/storage/journal"
)

func bulkyEntry(index uint64) *raft.Log {
	return &raft.Log{Index: index, Term: 2, Data: make([]byte, 8<<10)}
}

// fullLogStore holds entries 1 to 10, each in a file, on a disk with no free space for another.
func fullLogStore(t *testing.T, mark snapshotMark) (*logStore, *disk.Sim) {
	d := disk.NewSim(1)
	j, err := journal.Open(d, "journal", 0, journal.Options{Replicated: true, SegmentBytes: 8 << 10})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { j.Close() })
	s := &logStore{journal: j, meta: metaStoreOf(mark), watch: disk.NewWatch(func(bool) {}), synced: func(time.Duration) {}, fail: func(err error) { t.Error(err) }}
	for index := range uint64(10) {
		_ = s.StoreLog(bulkyEntry(index + 1)) // fail hears of it
	}
	d.SetCapacity(d.Used())
	return s, d
}

func TestAFullDiskCostsTheTrailingLogFirst(t *testing.T) {
	s, _ := fullLogStore(t, snapshotMark{index: 8, term: 2})
	s.awaitSpace = func() bool { return false }
	if err := s.StoreLog(bulkyEntry(11)); err != nil || s.journal.First() != 8 || s.journal.Last() != 11 {
		t.Errorf("it holds %d to %d, %v", s.journal.First(), s.journal.Last(), err)
	}
}

func TestAWriteToAFullDiskWaitsForSpaceOrFailsWhole(t *testing.T) {
	s, d := fullLogStore(t, snapshotMark{})
	s.awaitSpace = func() bool { return false }
	if err := s.StoreLog(bulkyEntry(11)); !errors.Is(err, disk.ErrFull) || s.journal.Last() != 10 {
		t.Errorf("without waiting it ends at %d, %v", s.journal.Last(), err)
	}
	saidFull := false
	s.awaitSpace = func() bool {
		saidFull = s.full.Load()
		d.SetCapacity(1 << 20)
		return true
	}
	if err := s.StoreLog(bulkyEntry(11)); err != nil || s.journal.Last() != 11 || !saidFull || s.full.Load() {
		t.Errorf("after waiting it ends at %d, %v; it was full: %v, and is: %v", s.journal.Last(), err, saidFull, s.full.Load())
	}
}

func TestTheSnapshotsOwnEntryKeepsItsTermWhenTheJournalLacksIt(t *testing.T) {
	s := newLogStore(t, snapshotMark{index: 50, term: 3})
	var log raft.Log
	if _, err := s.align(); err != nil || s.GetLog(50, &log) != nil || log.Term != 3 {
		t.Errorf("it reads %+v, %v", log, err)
	}
	if err := s.GetLog(49, &log); !errors.Is(err, raft.ErrLogNotFound) {
		t.Errorf("the entry before gives %v, so a leader would send the stand-in", err)
	}
}

func TestANodeThatCannotSaveItsTermStopsAndPromisesNothing(t *testing.T) {
	l, err := createMetaStore(disk.NewSim(1), metadata{cluster: "x", node: "a"})
	if err != nil {
		t.Fatal(err)
	}
	if err := l.close(); err != nil {
		t.Fatal(err)
	}
	var fault error
	stable, logs := &stableStore{metaStore: l, pace: &electionPace{raft: new(atomic.Pointer[raft.Raft])}, fail: func(err error) { fault = err }}, newLogStore(t, snapshotMark{})
	logs.meta = l
	if err := stable.SetUint64([]byte(termKey), 5); err != nil || fault == nil {
		t.Fatalf("Raft is told %v, for which it would panic, and the node %v", err, fault)
	}
	if stable.SetUint64([]byte("LastVoteTerm"), 5) == nil || logs.StoreLog(&raft.Log{Index: 11, Term: 5}) == nil {
		t.Error("it has stored a vote or an entry")
	}
}
