//go:build unix

package disk

import (
	"errors"
	"io/fs"
	"syscall"
	"testing"
)

func TestSystemErrorsForNoRoomMatchErrFull(t *testing.T) {
	for errno, want := range map[syscall.Errno]bool{syscall.ENOSPC: true, syscall.EDQUOT: true, syscall.EIO: false} {
		err := markFull(&fs.PathError{Op: "write", Path: "f", Err: errno})
		if errors.Is(err, ErrFull) != want || !errors.Is(err, errno) {
			t.Errorf("%v became %v", errno, err)
		}
	}
}
