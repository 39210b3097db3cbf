package state

import (
	"bytes"
	"encoding/binary"
	"errors"
	"maps"
	"path/filepath"
	"sync"
	"testing"

	"github.com/fanlog/fanlog/internal/storage/disk"
)

// failer is what *testing.T, *testing.B and *rapid.T share.
type failer interface {
	Helper()
	Fatalf(format string, args ...any)
}

func must(t failer, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("unexpected error: %v", err)
	}
}

func expect(t failer, r Reader, want contents) {
	t.Helper()
	got := readAll(r)
	must(t, r.Err())
	if !maps.Equal(got, want) {
		t.Fatalf("contents are %.9q, want %.9q", got, want)
	}
}

func openUnsynced(t failer, path string) Backend {
	t.Helper()
	b, err := OpenBolt(path)
	must(t, err)
	b.(*bolt).db.NoSync, b.(*bolt).db.NoGrowSync = true, true
	return b
}

func openStore(t testing.TB, b Backend) *Store {
	t.Helper()
	s, err := Open(b)
	must(t, err)
	t.Cleanup(func() { must(t, s.Close()) })
	return s
}

func statePath(t testing.TB) string { return filepath.Join(t.TempDir(), "state.db") }

// settle commits all changes and moves them into main.
func settle(t testing.TB, s *Store) {
	t.Helper()
	must(t, s.Freeze().Commit())
	must(t, s.merge())
}

func pageKey(queue, page int) Key { return QueuePages.Key().Uint64(uint64(queue)).Uint64(uint64(page)) }

func TestFailedCommitKeepsTheLastCheckpointAndCanBeRepeated(t *testing.T) {
	fault := disk.ErrFull
	b := NewMemory(func() error { return fault })
	s := openStore(t, b)
	s.Put([]byte("k"), nil)
	c := s.Freeze()
	if err := c.Commit(); !errors.Is(err, disk.ErrFull) {
		t.Fatalf("Commit returned %v", err)
	}
	expect(t, openStore(t, b), contents{})
	fault = nil
	must(t, c.Commit())
	expect(t, openStore(t, b), contents{"k": ""})
}

func TestClosedStoreCannotCommit(t *testing.T) {
	s := openStore(t, NewMemory(nil))
	c := s.Freeze()
	must(t, s.Close())
	if err := c.Commit(); !errors.Is(err, errClosed) {
		t.Fatalf("Commit returned %v", err)
	}
}

func TestKeysDeletedBeforeACheckpointLeaveNothing(t *testing.T) {
	s := openStore(t, NewMemory(nil))
	for i := range 100 {
		s.Put(pageKey(1, i), make([]byte, 50))
	}
	if got := s.DirtyBytes(); got < 100*50 {
		t.Fatalf("%d dirty bytes after writing %d", got, 100*50)
	}
	for key := range s.Scan(nil, nil) {
		s.Delete(key)
	}
	if got := s.DirtyBytes(); got != 0 {
		t.Fatalf("%d dirty bytes are left", got)
	}
}

func TestScanSeesWhatItsBodyChangesAhead(t *testing.T) {
	s := openStore(t, NewMemory(nil))
	s.Put([]byte("a"), nil)
	s.Put([]byte("b"), nil)
	var seen []byte
	for key := range s.Scan(nil, nil) {
		seen = append(seen, key...)
		s.Delete([]byte("b"))
		s.Put([]byte("c"), nil)
	}
	if string(seen) != "ac" {
		t.Fatalf("saw %q", seen)
	}
}

type countingReads struct {
	Backend
	reads *int
}

func (c countingReads) first(b bucket, s span) (entry, error) {
	*c.reads++
	return c.Backend.first(b, s)
}

func TestDrainingFromTheFrontTakesLinearWork(t *testing.T) {
	const n = 2000
	var reads int
	s := openStore(t, countingReads{NewMemory(nil), &reads})
	for i := 1; i <= n; i++ {
		s.Put(pageKey(1, i), nil)
	}
	settle(t, s)
	for i := 1; i <= n; i++ {
		s.Put(pageKey(1, 0), nil) // An urgent one lands before all the tombstones.
		for _, want := range []Key{pageKey(1, 0), pageKey(1, i)} {
			key, _, _ := s.Seek(nil, QueuePages.Key().Uint64(1))
			if !bytes.Equal(key, want) {
				t.Fatalf("the front is %x, want %x", key, want)
			}
			s.Delete(key)
		}
		if i%100 == 0 {
			must(t, s.Freeze().Commit())
		}
	}
	if reads > 10*n {
		t.Fatalf("%d backend reads for %d keys", reads, n)
	}
}

func TestOverlayStaysWithinBudgetPlusOneCheckpoint(t *testing.T) {
	s := openStore(t, NewMemory(nil))
	s.limits.budget = 64 << 10
	for round := range 40 {
		for queue := range 50 * round {
			s.Put(pageKey(queue, round), make([]byte, 20))
			s.Delete(pageKey(queue, round-1))
		}
		bound := s.limits.budget + s.DirtyBytes()
		must(t, s.Freeze().Commit())
		if v := s.last.Load(); max(v.overlay.size, v.deltaBytes) > bound {
			t.Fatalf("round %d: overlay %d and deltas %d, want at most %d", round, v.overlay.size, v.deltaBytes, bound)
		}
	}
}

// Each round gives every queue a new page and takes the old one, so a view that
// mixes two checkpoints shows two rounds. The file grows, and is remapped, under
// a snapshot that stays open throughout.
func TestReadsStayExactWhileCommitsMergeAndGrowTheFile(t *testing.T) {
	const queues, rounds = 100, 60
	s := openStore(t, openUnsynced(t, statePath(t)))
	s.limits = limits{budget: 50 << 10, sliceKeys: 16, sliceBytes: 1 << 20}
	checkOneRound := func(r Reader) {
		pages := map[uint64]int{}
		for key := range r.Scan(nil, QueuePages.Key()) {
			pages[binary.BigEndian.Uint64(key[9:])]++
		}
		for _, count := range pages {
			if len(pages) != 1 || count != queues {
				t.Errorf("queues by round: %v (%v)", pages, r.Err())
			}
		}
	}
	oldest := s.Snapshot()
	defer oldest.Close()

	var background sync.WaitGroup
	checkpoints, done := make(chan *Checkpoint), make(chan struct{})
	background.Go(func() {
		defer close(done)
		for c := range checkpoints {
			if err := c.Commit(); err != nil {
				t.Error(err)
			}
		}
	})
	background.Go(func() {
		for {
			snapshot := s.Snapshot()
			checkOneRound(snapshot)
			snapshot.Close()
			select {
			case <-done:
				return
			default:
			}
		}
	})
	for round := range rounds {
		for queue := range queues {
			s.Delete(pageKey(queue, round-1))
			s.Put(pageKey(queue, round), make([]byte, 30*round))
		}
		checkOneRound(s)
		checkpoints <- s.Freeze()
	}
	close(checkpoints)
	background.Wait()
	expect(t, oldest, contents{})
}
