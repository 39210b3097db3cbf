package state

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"

	"github.com/fanlog/fanlog/internal/base/openfiles"
	"github.com/fanlog/fanlog/internal/storage/disk"
)

const (
	draftSuffix = ".new-"
	growthStep  = 1 << 20         // Below it, the file doubles.
	noWait      = time.Nanosecond // To bbolt, zero means for ever.
)

// OpenBolt opens the bbolt file at path, or creates it with mode 0600 if there
// is none. It locks the file until Close, and fails at once with ErrLocked if
// another has. A file that is empty, cut short or garbled gives ErrDamaged and
// is left as it is; damage to a single record shows when that is read.
func OpenBolt(path string) (Backend, error) {
	if _, err := os.Lstat(path); errors.Is(err, fs.ErrNotExist) {
		if err := createBolt(path); err != nil {
			return nil, fmt.Errorf("create %s: %w", path, markFull(err))
		}
	}
	b, err := openBolt(path, false)
	if err == nil {
		removeDrafts(path)
	}
	return b, err
}

// ViewBolt is like [OpenBolt] for a file that exists, but can never change it.
// Its lock keeps out brokers, and not other viewers.
func ViewBolt(path string) (Backend, error) { return openBolt(path, true) }

func openBolt(path string, readOnly bool) (Backend, error) {
	if err := inspectBolt(path); err != nil {
		return nil, err
	}
	b := &bolt{path: path, idle: make(chan *boltRead, maxIdleReads)}
	if err := b.open(readOnly); err != nil {
		return nil, err
	}
	return b, nil
}

func (b *bolt) open(readOnly bool) error {
	db, err := bbolt.Open(b.path, 0o600, &bbolt.Options{
		ReadOnly:     readOnly,
		Timeout:      noWait,
		FreelistType: bbolt.FreelistMapType,
		NoStatistics: true,
		OpenFile: func(name string, flag int, mode fs.FileMode) (_ *os.File, err error) {
			b.file, err = disk.OpenNative(name, flag&^os.O_CREATE, mode)
			return b.file, err
		},
	})
	if err != nil {
		return openFailed(b.path, err)
	}
	db.AllocSize = growthStep
	b.db = db
	return nil
}

// reopenIfUnmapped replaces a handle that has lost its memory map, as bbolt's does for good
// when it fails to map a grown file. If that fails too, so does every later call.
func (b *bolt) reopenIfUnmapped() {
	b.mu.Lock()
	defer b.mu.Unlock()
	tx, err := b.begin(false)
	if err == nil {
		finish(tx)
	}
	if !errors.Is(err, bolterrors.ErrInvalidMapping) {
		return
	}
	err = b.db.Close()
	if err == nil {
		err = b.open(false)
	}
	if err != nil {
		b.err = fmt.Errorf("%s could not be mapped, nor opened again: %w; free some memory and disk space, then restart", b.path, err)
	}
}

func openFailed(path string, err error) error {
	if errors.Is(err, bolterrors.ErrTimeout) {
		return fmt.Errorf("%w: another broker has locked %s; stop it, or choose another folder", ErrLocked, path)
	}
	return fmt.Errorf("open %s: %w", path, err)
}

// inspectBolt checks the file's structure under a shared lock, so that a running
// broker's writes are not taken for damage.
func inspectBolt(path string) error {
	file, err := disk.OpenNative(path, os.O_RDONLY, 0)
	if err != nil {
		return err
	}
	defer file.Close()
	db, openErr := bbolt.Open(path, 0, &bbolt.Options{ReadOnly: true, Timeout: noWait, OpenFile: disk.OpenNative})
	if errors.Is(openErr, bolterrors.ErrTimeout) {
		return openFailed(path, openErr)
	}
	if openErr == nil {
		defer db.Close()
	}
	info, err := file.Stat()
	if err != nil {
		return err
	}
	if info.IsDir() {
		return fmt.Errorf("open %s: it is a folder; move it away", path)
	}
	if err := checkPages(file, info.Size()); err != nil {
		return damaged(path, err.Error())
	}
	if openErr != nil {
		return openFailed(path, openErr)
	}
	return nil
}

// createBolt builds the file under another name, so that path never names a
// half-made one.
func createBolt(path string) error {
	draft, err := openfiles.Await(path, func() (*os.File, error) {
		return os.CreateTemp(filepath.Dir(path), filepath.Base(path)+draftSuffix)
	})
	if err != nil {
		return err
	}
	defer os.Remove(draft.Name())
	disk.InheritOwner(draft.Name(), filepath.Dir(path))
	if err := errors.Join(draft.Close(), formatBolt(draft.Name())); err != nil {
		return err
	}
	// Unlike a rename, a link cannot replace the file of a broker that was
	// quicker. But not every file system has links.
	if os.Link(draft.Name(), path) != nil {
		if _, err := os.Lstat(path); err == nil {
			return nil
		}
		if err := os.Rename(draft.Name(), path); err != nil {
			return err
		}
	}
	folder, err := disk.NewOS(filepath.Dir(path))
	if err != nil {
		return err
	}
	return folder.SyncDir(".")
}

func formatBolt(path string) error {
	db, err := bbolt.Open(path, 0o600, &bbolt.Options{Timeout: noWait, OpenFile: disk.OpenNative})
	if err != nil {
		return err
	}
	err = db.Update(func(tx *bbolt.Tx) error {
		for _, name := range bucketNames {
			if _, err := tx.CreateBucket(name); err != nil {
				return err
			}
		}
		end := trailer(0)
		return tx.Bucket(bucketNames[deltaBucket]).Put(end.key, seal(end))
	})
	return errors.Join(err, db.Close())
}

// removeDrafts tidies up after a crash in createBolt. A draft that stays is harmless.
func removeDrafts(path string) {
	dir := filepath.Dir(path)
	files, _ := os.ReadDir(dir)
	for _, f := range files {
		if strings.HasPrefix(f.Name(), filepath.Base(path)+draftSuffix) {
			_ = os.Remove(filepath.Join(dir, f.Name()))
		}
	}
}
