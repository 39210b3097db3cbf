package broker_test

import (
	"errors"
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/broker"
)

func smallFileSystem(t *testing.T) string {
	dir := t.TempDir()
	if err := syscall.Mount("tmpfs", dir, "tmpfs", 0, "size=12m"); err != nil {
		t.Skipf("this needs the right to mount a small tmpfs: %v", err)
	}
	t.Cleanup(func() { ok(syscall.Unmount(dir, syscall.MNT_DETACH)) })
	return dir
}

func TestRealFileSystemThatAnotherProgramFills(t *testing.T) {
	for _, restarts := range []bool{false, true} {
		dir := smallFileSystem(t)
		synctest.Test(t, func(t *testing.T) {
			options := broker.Options{Dir: filepath.Join(dir, "data"), MinFree: 2 << 20}
			r := newRig(t, must(broker.Open(options)))
			r.createQueue("orders", api.QueueConfig{KeepCompleted: api.None})
			ok(r.publishBatch(0, 300, 10_000))
			pass(10 * time.Second)
			if restarts {
				ok(r.broker.Close())
			}
			if err := os.WriteFile(filepath.Join(dir, "other"), make([]byte, 12<<20), 0o600); !errors.Is(err, syscall.ENOSPC) {
				t.Fatalf("filling the file system gives %v", err)
			}
			if restarts {
				r = newRig(t, must(broker.Open(options)))
			}
			for n := range 300 {
				numbers, receipts := r.pull(r.queue(), 1)
				r.want("a pull", numbers, []int{n})
				ok(r.queue().Complete(r.ctx, receipts...))
			}
			pass(10 * time.Second)
			r.publishEach(300, 301, 100)
		})
	}
}

func TestFullRealFileSystem(t *testing.T) {
	dir := smallFileSystem(t)
	synctest.Test(t, func(t *testing.T) {
		open := func() *rig { return newRig(t, must(broker.Open(broker.Options{Dir: dir, MinFree: 2 << 20}))) }
		rideOutFullDisk(open(), func(r *rig) *rig {
			ok(r.broker.Close())
			return open()
		})
	})
}
