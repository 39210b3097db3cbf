package state

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/fanlog/fanlog/internal/storage/disk"
)

// sampleFile returns a file with keys in main and in deltas, and its contents.
func sampleFile(t *testing.T) (path string, file []byte, want contents) {
	path = statePath(t)
	s := openStore(t, openUnsynced(t, path))
	for i := range 300 {
		s.Put(fmt.Appendf(nil, "key-%03d", i), fmt.Appendf(nil, "value-%03d-%060d", i, i))
	}
	settle(t, s)
	for i := range 3 {
		s.Put(fmt.Appendf(nil, "recent-%d", i), bytes.Repeat([]byte("r"), 2000))
		must(t, s.Freeze().Commit())
	}
	want = readAll(s)
	must(t, s.Close())
	file, err := os.ReadFile(path)
	must(t, err)
	return path, file, want
}

func load(path string) (contents, error) {
	b, err := OpenBolt(path)
	if err != nil {
		return nil, err
	}
	s, err := Open(b)
	if err != nil {
		return nil, err
	}
	return readAll(s), errors.Join(s.Err(), s.Close())
}

func expectDamage(t *testing.T, err error, path string) {
	t.Helper()
	if !errors.Is(err, ErrDamaged) || !strings.Contains(err.Error(), path) {
		t.Fatalf("got %v, want ErrDamaged naming %s", err, path)
	}
}

func TestRuinedFileIsRefusedAndLeftAlone(t *testing.T) {
	path, file, _ := sampleFile(t)
	page := os.Getpagesize()
	for name, ruined := range map[string][]byte{
		"empty":        {},
		"text":         []byte("not a database\n"),
		"zeroed":       make([]byte, len(file)),
		"one page":     file[:page],
		"only headers": file[:2*page],
		"cut short":    file[:5*page+100],
		"zeroed body":  append(bytes.Clone(file[:2*page]), make([]byte, len(file))...),
	} {
		t.Run(name, func(t *testing.T) {
			must(t, os.WriteFile(path, ruined, 0o600))
			_, err := OpenBolt(path)
			expectDamage(t, err, path)
			if after, _ := os.ReadFile(path); !bytes.Equal(after, ruined) {
				t.Fatal("the file was changed")
			}
		})
	}
}

func TestBadSectorIsReportedOrHarmless(t *testing.T) {
	const sector = 512
	path, file, want := sampleFile(t)
	f, err := os.OpenFile(path, os.O_WRONLY, 0)
	must(t, err)
	defer f.Close()
	noise, random := make([]byte, sector), rand.NewChaCha8([32]byte{})
	reported := 0
	for at := 0; at < len(bytes.TrimRight(file, "\x00")); at += sector {
		_, _ = random.Read(noise)
		for _, bad := range [][]byte{noise, make([]byte, sector), file[at : at+sector]} {
			_, err := f.WriteAt(bad, int64(at))
			must(t, err)
			if got, err := load(path); err != nil {
				expectDamage(t, err, path)
				reported++
			} else if !maps.Equal(got, want) {
				t.Fatalf("a bad sector at %d changed the contents unnoticed", at)
			}
		}
	}
	if reported == 0 {
		t.Fatal("no damage was reported")
	}
}

func TestGarbledRecordReadsAsMissingAndStopsCommits(t *testing.T) {
	path, file, _ := sampleFile(t)
	for _, garble := range [][2]string{{"value-150", "value-15x"}, {"key-150", "key-15/"}, {"key-150", "key-15z"}} {
		must(t, os.WriteFile(path, bytes.ReplaceAll(file, []byte(garble[0]), []byte(garble[1])), 0o600))
		s := openStore(t, openUnsynced(t, path))
		if value, ok := s.Get([]byte("key-150")); ok {
			t.Fatalf("%s: got %q", garble[1], value)
		}
		expectDamage(t, s.Err(), path)
		expectDamage(t, s.Freeze().Commit(), path)
		must(t, s.Close())
	}
}

func TestLostDeltaPieceIsDamage(t *testing.T) {
	for _, lost := range [][]byte{piece(0).key(), piece(1).key(), trailer(0).key} {
		b := NewMemory(nil)
		s := openStore(t, b)
		for i := range 2 {
			s.Put(pageKey(1, i), nil)
			must(t, s.Freeze().Commit())
		}
		must(t, b.write(deltaBucket, []entry{{key: lost}}))
		_, err := Open(b)
		expectDamage(t, err, b.name())
	}
}

func TestFileCutWhileOpenIsAnErrorNotACrash(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("a mapped file cannot be cut on Windows")
	}
	for _, size := range []int{0, 2 * os.Getpagesize()} {
		path, _, _ := sampleFile(t)
		s := openStore(t, openUnsynced(t, path))
		must(t, os.Truncate(path, int64(size)))
		s.Put([]byte("k"), nil)
		expectDamage(t, s.Freeze().Commit(), path)
		if _, ok := s.Get([]byte("key-150")); ok {
			t.Fatal("read a key that is gone")
		}
	}
}

func TestOnlyOneOfManyOpensGetsTheFile(t *testing.T) {
	path := statePath(t)
	var (
		opens    sync.WaitGroup
		backends [4]Backend
		errs     [4]error
	)
	for i := range backends {
		opens.Go(func() { backends[i], errs[i] = OpenBolt(path) })
	}
	opens.Wait()
	winners := 0
	for i, b := range backends {
		if b != nil {
			winners++
			must(t, b.Close())
		} else if !errors.Is(errs[i], ErrLocked) {
			t.Errorf("got %v, want ErrLocked", errs[i])
		}
	}
	if winners != 1 {
		t.Fatalf("%d opens succeeded: %v", winners, errs)
	}
	expect(t, openStore(t, openUnsynced(t, path)), contents{})
}

func TestSmallStateHasOneSmallPrivateFile(t *testing.T) {
	path := statePath(t)
	must(t, os.WriteFile(path+draftSuffix+"1", nil, 0o600))
	b := openUnsynced(t, path)
	b.(*bolt).db.NoGrowSync = false
	s := openStore(t, b)
	for range 1000 {
		s.Put(Meta.Key(), make([]byte, 2000))
		must(t, s.Freeze().Commit())
	}
	info, err := os.Stat(path)
	must(t, err)
	if info.Size() > 512<<10 || runtime.GOOS != "windows" && info.Mode() != 0o600 {
		t.Errorf("the file has %d bytes and mode %v", info.Size(), info.Mode())
	}
	if files, _ := os.ReadDir(filepath.Dir(path)); len(files) != 1 {
		t.Errorf("the folder holds %v", files)
	}
}

func TestFullDiskCanBeRetriedButFailedSyncCannot(t *testing.T) {
	full := syscall.ENOSPC
	if runtime.GOOS == "windows" {
		full = 112
	}
	b := openUnsynced(t, statePath(t)).(*bolt)
	s := openStore(t, b)
	for _, cause := range []error{
		&fs.PathError{Op: "write", Err: full},
		errors.New("file resize error: truncate state.db: " + full.Error()),
	} {
		if err := b.commitFailed(cause); !errors.Is(err, disk.ErrFull) {
			t.Fatalf("%v does not match ErrFull", err)
		}
		must(t, s.Freeze().Commit())
	}
	_ = b.commitFailed(full) // as fdatasync returns it
	if err := s.Freeze().Commit(); err == nil || errors.Is(err, disk.ErrFull) {
		t.Fatalf("Commit after a failed sync returned %v", err)
	}
}
