package disk

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/windows"
)

// Files are opened, removed and renamed through os.Root because, unlike the
// plain functions of package os, it opens with FILE_SHARE_DELETE and asks for
// POSIX semantics: an open file can lose its name and stay readable.

func openFile(path string, flag int) (*os.File, error) {
	folder, err := os.OpenRoot(filepath.Dir(path))
	if err != nil {
		return nil, err
	}
	defer folder.Close()
	return folder.OpenFile(filepath.Base(path), flag, fileMode)
}

func removeFile(path string) error {
	folder, err := os.OpenRoot(filepath.Dir(path))
	if err != nil {
		return err
	}
	defer folder.Close()
	return folder.Remove(filepath.Base(path))
}

func (d osDisk) rename(from, to string) error {
	root, err := os.OpenRoot(d.root)
	if err != nil {
		return err
	}
	defer root.Close()
	return root.Rename(filepath.FromSlash(from), filepath.FromSlash(to))
}

func syncFolder(path string) error {
	// A folder opens only with backup semantics, and flushes only if writable.
	f, err := os.OpenFile(path, os.O_RDWR|windows.O_FILE_FLAG_BACKUP_SEMANTICS, 0)
	if err != nil {
		return err
	}
	defer f.Close()
	return f.Sync()
}

// InheritOwner does nothing, since on Windows a new file inherits its folder's access rules.
func InheritOwner(_, _ string) {}

func freeBytes(path string) (int64, error) {
	name, err := windows.UTF16PtrFromString(path)
	if err != nil {
		return 0, fs.ErrInvalid
	}
	var free uint64
	err = windows.GetDiskFreeSpaceEx(name, &free, nil, nil)
	return int64(free), err
}

func isFull(err error) bool {
	return errors.Is(err, windows.ERROR_DISK_FULL) ||
		errors.Is(err, windows.ERROR_HANDLE_DISK_FULL) ||
		errors.Is(err, windows.ERROR_DISK_QUOTA_EXCEEDED)
}
