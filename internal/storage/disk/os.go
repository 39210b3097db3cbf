package disk

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/fanlog/fanlog/internal/base/openfiles"
)

// Messages are private to the user who runs the broker.
const (
	folderMode = 0o700
	fileMode   = 0o600
)

var (
	errOutside   = errors.New("the name leads out of the data folder")
	errIsFolder  = errors.New("is a folder")
	errNotFolder = errors.New("is not a folder")
)

type osDisk struct{ root string }

// NewOS returns the real disk under the folder root, which it creates, durably,
// if it is missing.
func NewOS(root string) (Disk, error) {
	root, err := filepath.Abs(root)
	if err != nil {
		return nil, err
	}
	if err := makeDurableFolder(root); err != nil {
		return nil, markFull(err)
	}
	return osDisk{root}, nil
}

func makeDurableFolder(dir string) error {
	info, err := os.Stat(dir)
	if err == nil && !info.IsDir() {
		return &fs.PathError{Op: "open", Path: dir, Err: errNotFolder}
	}
	parent := filepath.Dir(dir)
	if !errors.Is(err, fs.ErrNotExist) || parent == dir {
		return err
	}
	if err := makeDurableFolder(parent); err != nil {
		return err
	}
	if err := os.MkdirAll(dir, folderMode); err != nil {
		return err
	}
	return syncFolder(parent)
}

func (d osDisk) Path(name string) string {
	return filepath.Join(d.root, filepath.FromSlash(name))
}

func checkLocal(names ...string) error {
	for _, name := range names {
		if !filepath.IsLocal(filepath.FromSlash(name)) {
			return pathError("open", name, errOutside)
		}
	}
	return nil
}

// at runs call with the path of a name, unless that leads out of the root.
func (d osDisk) at(name string, call func(path string) error) error {
	if err := checkLocal(name); err != nil {
		return err
	}
	return markFull(call(d.Path(name)))
}

// Create unlinks an old file instead of emptying it, so that its open handles
// and hard links keep their bytes.
func (d osDisk) Create(name string) (File, error) {
	const flag = os.O_RDWR | os.O_CREATE | os.O_EXCL
	f, err := d.open(name, flag)
	if !errors.Is(err, fs.ErrExist) {
		return f, err
	}
	if info, err := os.Stat(d.Path(name)); err == nil && info.IsDir() {
		return nil, &fs.PathError{Op: "create", Path: d.Path(name), Err: errIsFolder}
	}
	if err := d.Remove(name); err != nil {
		return nil, err
	}
	return d.open(name, flag)
}

// OpenNative is [os.OpenFile], but waits while the process has no file descriptor free.
func OpenNative(path string, flag int, mode fs.FileMode) (*os.File, error) {
	return openfiles.Await(path, func() (*os.File, error) { return os.OpenFile(path, flag, mode) })
}

func (d osDisk) Open(name string) (File, error) { return d.open(name, os.O_RDWR) }

func (d osDisk) open(name string, flag int) (File, error) {
	if err := checkLocal(name); err != nil {
		return nil, err
	}
	path := d.Path(name)
	f, err := openFile(path, flag)
	if err != nil {
		return nil, markFull(err)
	}
	if flag&os.O_CREATE != 0 {
		InheritOwner(path, d.root)
	}
	return osFile{f}, nil
}

func (d osDisk) Remove(name string) error { return d.at(name, removeFile) }

func (d osDisk) Rename(from, to string) error {
	if err := checkLocal(from, to); err != nil {
		return err
	}
	return markFull(d.rename(from, to))
}

func (d osDisk) RenameNew(from, to string) error {
	if err := checkLocal(from, to); err != nil {
		return err
	}
	// Unlike a rename, a link fails if another process has been quicker.
	if err := os.Link(d.Path(from), d.Path(to)); err != nil {
		return markFull(err)
	}
	return d.Remove(from)
}

func (osDisk) Native() bool { return true }

func (d osDisk) MkdirAll(dir string) error {
	return d.at(dir, func(path string) error {
		err := os.MkdirAll(path, folderMode)
		for ; err == nil && path != d.root; path = filepath.Dir(path) {
			InheritOwner(path, d.root)
		}
		return err
	})
}

func (d osDisk) List(dir string) ([]string, error) {
	if err := checkLocal(dir); err != nil {
		return nil, err
	}
	f, err := OpenNative(d.Path(dir), os.O_RDONLY, 0)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	names, err := f.Readdirnames(0)
	slices.Sort(names)
	return names, err
}

func (d osDisk) SyncDir(dir string) error { return d.at(dir, syncFolder) }

func (d osDisk) Free() (int64, error) {
	free, err := freeBytes(d.root)
	if err != nil {
		return 0, &fs.PathError{Op: "measure free space of", Path: d.root, Err: err}
	}
	return free, nil
}

type osFile struct{ *os.File }

func (f osFile) WriteAt(p []byte, offset int64) (int, error) {
	n, err := f.File.WriteAt(p, offset)
	return n, markFull(err)
}

func (f osFile) Size() (int64, error) {
	info, err := f.Stat()
	if err != nil {
		return 0, err
	}
	return info.Size(), nil
}

func (f osFile) Truncate(size int64) error { return markFull(f.File.Truncate(size)) }

func (f osFile) Sync() error { return markFull(syncData(f.File)) }

func (f osFile) StartWriteback(offset, length int64) { startWriteback(f.File, offset, length) }

// markFull makes the system's ways of saying "no space" match [ErrFull].
func markFull(err error) error {
	if err != nil && isFull(err) {
		return fmt.Errorf("%w: %w", ErrFull, err)
	}
	return err
}
