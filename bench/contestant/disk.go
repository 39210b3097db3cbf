package contestant

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"time"
)

// A Disk is where servers keep their data.
type Disk struct {
	Dir string
	// SyncDelay, unless 0, is added to each of a server's syncs. It takes strace.
	SyncDelay time.Duration
}

// slowDown puts a command under strace, if syncs are to be delayed. With -D the
// server stays the child, so that its CPU is read and not the tracer's.
func (d Disk) slowDown(cmd *exec.Cmd) error {
	if d.SyncDelay == 0 {
		return nil
	}
	strace, err := LookPath("strace")
	if err != nil {
		return err
	}
	const syncs = "fdatasync,fsync"
	cmd.Args = append([]string{
		strace, "-D", "-f", "--seccomp-bpf", "-qq", "-o", os.DevNull, "-e", "trace=" + syncs,
		"-e", fmt.Sprintf("inject=%s:delay_enter=%d", syncs, d.SyncDelay.Microseconds()), cmd.Path,
	}, cmd.Args[1:]...)
	cmd.Path = strace
	return nil
}

// SyncTime returns the median time to append 4 KiB to a file and sync it.
func (d Disk) SyncTime() (_ time.Duration, err error) {
	file, err := os.CreateTemp(d.Dir, "sync-")
	if err != nil {
		return 0, err
	}
	defer func() { err = errors.Join(err, file.Close(), os.Remove(file.Name())) }()
	page, times := make([]byte, 4<<10), make([]time.Duration, 101)
	for i := range times {
		start := time.Now()
		_, err := file.Write(page)
		if err := errors.Join(err, file.Sync()); err != nil {
			return 0, err
		}
		times[i] = time.Since(start)
	}
	slices.Sort(times)
	return times[len(times)/2], nil
}
