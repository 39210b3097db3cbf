package cluster

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/hashicorp/raft"

	"github.com/fanlog/fanlog/internal/storage/disk"
	"github.com/fanlog/fanlog/internal/storage/journal"
)

func metaStoreOf(mark snapshotMark) *metaStore {
	l := new(metaStore)
	l.metadata.Store(&metadata{snapshot: mark})
	return l
}

// newLogStore holds entries 1 to 10, of term 2, and wants to keep them from 4 on.
func newLogStore(t *testing.T, mark snapshotMark) *logStore {
	j, err := journal.Open(disk.NewMemory(), "journal", 0, journal.Options{Replicated: true})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { j.Close() })
	s := &logStore{journal: j, meta: metaStoreOf(mark), watch: disk.NewWatch(func(bool) {}), synced: func(time.Duration) {}, keep: func() uint64 { return 4 }, fail: func(err error) { t.Error(err) }}
	for index := range uint64(10) {
		_ = s.StoreLog(&raft.Log{Index: index + 1, Term: 2, Data: []byte("x")}) // fail hears of it
	}
	return s
}

func (s *logStore) String() string {
	first, _ := s.FirstIndex()
	last, _ := s.LastIndex()
	return fmt.Sprintf("%d-%d, next %d", first, last, s.journal.Last()+1)
}

func TestTheJournalKeepsItsTrailingLogButNoneOfADeposedLeadersEntries(t *testing.T) {
	s := newLogStore(t, snapshotMark{index: 6, term: 2})
	if err := s.DeleteRange(1, 6); err != nil || s.String() != "4-10, next 11" {
		t.Errorf("after a snapshot it holds %s, %v", s, err)
	}
	if err := s.DeleteRange(7, 10); err != nil || s.String() != "4-6, next 7" {
		t.Errorf("after a conflict it holds %s, %v", s, err)
	}
	if err := s.GetLog(7, new(raft.Log)); !errors.Is(err, raft.ErrLogNotFound) {
		t.Errorf("an entry that was cut off gives %v", err)
	}
}

func TestAJournalThatDoesNotLeadToTheSnapshotIsEmptied(t *testing.T) {
	for _, tc := range []struct {
		mark     snapshotMark
		want     string
		overtook bool
	}{
		{snapshotMark{}, "1-10, next 11", false},
		{snapshotMark{index: 6, term: 2}, "1-10, next 11", false},
		{snapshotMark{index: 6, term: 3}, "0-0, next 7", true},
		{snapshotMark{index: 10, term: 3}, "0-0, next 11", true},
		{snapshotMark{index: 50, term: 3}, "0-0, next 51", false},
	} {
		s := newLogStore(t, tc.mark)
		if overtook, err := s.align(); err != nil || overtook != tc.overtook || s.String() != tc.want {
			t.Errorf("with %+v it holds %s, %v, %v; want %s, %v", tc.mark, s, overtook, err, tc.want, tc.overtook)
		}
	}
}
