//go:build unix

package disk

import (
	"errors"
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

func openFile(path string, flag int) (*os.File, error) { return OpenNative(path, flag, fileMode) }

func removeFile(path string) error { return os.Remove(path) }

func (d osDisk) rename(from, to string) error { return os.Rename(d.Path(from), d.Path(to)) }

func syncFolder(path string) error {
	f, err := OpenNative(path, os.O_RDONLY, 0)
	if err != nil {
		return err
	}
	defer f.Close()
	return f.Sync()
}

// InheritOwner gives a new file or folder the owner of the data folder, if root has
// made it. Otherwise a service could not open what a repair leaves it.
func InheritOwner(path, dataFolder string) {
	if os.Geteuid() != 0 {
		return
	}
	info, err := os.Stat(dataFolder)
	if err != nil {
		return
	}
	if owner, ok := info.Sys().(*syscall.Stat_t); ok && owner.Uid != 0 {
		// Where this is refused, as on a file system without owners, the file is still usable.
		_ = os.Lchown(path, int(owner.Uid), int(owner.Gid))
	}
}

func freeBytes(path string) (int64, error) {
	var stat unix.Statfs_t
	if err := unix.Statfs(path, &stat); err != nil {
		return 0, err
	}
	return int64(stat.Bavail) * blockSize(&stat), nil //nolint:unconvert,nolintlint // The types differ between systems.
}

func isFull(err error) bool { return errors.Is(err, unix.ENOSPC) || errors.Is(err, unix.EDQUOT) }
