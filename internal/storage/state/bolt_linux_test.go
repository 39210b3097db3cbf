package state

import (
	"bytes"
	"strings"
	"syscall"
	"testing"

	"github.com/fanlog/fanlog/internal/test/capped"
)

func TestFileIsOpenedAgainAfterAFailedMap(t *testing.T) {
	capped.To(t, 128<<20)
	b := openUnsynced(t, statePath(t)).(*bolt)
	s := openStore(t, b)
	value := bytes.Repeat([]byte("v"), 1<<20)
	s.Put([]byte("large"), value)
	checkpoint := s.Freeze()

	b.db.MmapFlags = syscall.MAP_HUGETLB // which no ordinary file can be mapped with
	if err := checkpoint.Commit(); err == nil || !strings.Contains(err.Error(), "mmap") {
		t.Fatalf("a commit that cannot map the file gives %v", err)
	}
	if _, found := s.Get([]byte("absent")); found || s.Err() != nil {
		t.Fatalf("a read then gives %v, %v", found, s.Err())
	}
	must(t, checkpoint.Commit())
	if size := s.FileBytes(); size < int64(len(value)) {
		t.Errorf("the file has %d bytes", size)
	}
	must(t, s.Close())
	if got, _ := openStore(t, openUnsynced(t, b.path)).Get([]byte("large")); !bytes.Equal(got, value) {
		t.Errorf("%d bytes of the value are saved", len(got))
	}
}
