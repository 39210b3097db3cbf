package disk

import (
	"cmp"
	"errors"
	"io/fs"
	"os"

	"golang.org/x/sys/unix"
)

// syncData leaves out the file's times, which saves the file system a commit
// of its own when only blocks that already exist were written.
func syncData(f *os.File) error {
	if err := withDescriptor(f, unix.Fdatasync); err != nil {
		return &fs.PathError{Op: "fdatasync", Path: f.Name(), Err: err}
	}
	return nil
}

func startWriteback(f *os.File, offset, length int64) {
	// This does not wait, so a failed write is still reported by the next sync.
	_ = withDescriptor(f, func(fd int) error {
		return unix.SyncFileRange(fd, offset, length, unix.SYNC_FILE_RANGE_WRITE)
	})
}

// withDescriptor keeps f from being closed during a system call.
func withDescriptor(f *os.File, call func(fd int) error) error {
	conn, err := f.SyscallConn()
	if err != nil {
		return err
	}
	closed := conn.Control(func(fd uintptr) {
		for err = call(int(fd)); errors.Is(err, unix.EINTR); {
			err = call(int(fd))
		}
	})
	if closed != nil {
		return fs.ErrClosed
	}
	return err
}

// blockSize is the unit of a file system's counts of blocks. On Linux, Bsize is only
// the best size for a transfer, which can be far larger.
func blockSize(stat *unix.Statfs_t) int64 {
	return int64(cmp.Or(stat.Frsize, stat.Bsize)) //nolint:unconvert // The types differ between architectures.
}
