package datadir

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/storage/disk"
)

// RestoreReport describes a folder that has been restored.
type RestoreReport struct {
	// AsOf is the time of the last change that it holds.
	AsOf time.Time `json:"as_of"`
	// Queues counts the queues of all its shards, all of which are paused.
	Queues int `json:"queues"`
}

// Restore makes a data folder of a backup. It verifies all of the file before it
// writes anything, refuses a folder that is not empty, and after a failure
// removes what it has made. Progress may be nil.
func Restore(ctx context.Context, file, dir string, progress func(done, total int64)) (RestoreReport, error) {
	if err := checkEmpty(dir); err != nil {
		return RestoreReport{}, err
	}
	f, err := os.Open(file)
	if err != nil {
		return RestoreReport{}, err
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil {
		return RestoreReport{}, err
	}
	if !info.Mode().IsRegular() {
		return RestoreReport{}, api.ErrInvalid.Withf(`%s is not a file: name one that "fanlog backup" has written`, file)
	}
	var done int64
	counter := meter{ctx, func(bytes int) {
		done += int64(bytes)
		if progress != nil {
			progress(done, 2*info.Size())
		}
	}}
	r := restorer{name: file, read: func(e extent) io.Reader { return io.TeeReader(io.NewSectionReader(f, e.at, e.Size), counter) }}
	r.kept, err = verifyBackup(file, r.read(extent{partHeader: partHeader{Size: info.Size()}}))
	if err != nil {
		return RestoreReport{}, err
	}
	undo, err := claimFolder(dir)
	if err != nil {
		return RestoreReport{}, err
	}
	if err := r.run(dir); err != nil {
		return RestoreReport{}, errors.Join(fmt.Errorf("%s is not restored: %w", file, err), undo())
	}
	counter.count(int(2*info.Size() - done)) // what lies between the snapshots is read only once
	return r.report, nil
}

// checkEmpty allows for the folder that the root of a file system has.
func checkEmpty(dir string) error {
	if dir == "" {
		return api.ErrInvalid.Withf("no data folder is named: name a new or an empty one")
	}
	entries, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	for _, e := range entries {
		if e.Name() != "lost+found" {
			return api.ErrExists.Withf("%s is not empty, and a restore overwrites nothing: name a new folder, or move that one away", dir)
		}
	}
	return err
}

// claimFolder makes the journal's folder, which only one caller can. With that and
// no FORMAT, no broker starts there.
func claimFolder(dir string) (undo func() error, err error) {
	if err := checkEmpty(dir); err != nil {
		return nil, err
	}
	_, absent := os.Lstat(dir)
	if _, err := disk.NewOS(dir); err != nil {
		return nil, err
	}
	journal := filepath.Join(dir, JournalDir)
	if err := os.Mkdir(journal, 0o700); err != nil {
		return nil, err
	}
	disk.InheritOwner(journal, dir)
	return func() (err error) {
		for _, name := range []string{FormatFile, StateFile, draftStateFile, LogsDir, ShardsDir, JournalDir} {
			err = errors.Join(err, os.RemoveAll(filepath.Join(dir, name)))
		}
		if absent != nil {
			err = errors.Join(err, os.Remove(dir))
		}
		return err
	}, nil
}
