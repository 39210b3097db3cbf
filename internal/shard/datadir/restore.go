package datadir

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/machine"
	"github.com/fanlog/fanlog/internal/storage/disk"
	"github.com/fanlog/fanlog/internal/storage/log"
	"github.com/fanlog/fanlog/internal/storage/state"
)

// RestoreReport describes a folder that has been restored.
type RestoreReport struct {
	// AsOf is the time of the last change that it holds.
	AsOf time.Time `json:"as_of"`
	// Queues counts its queues, all of which are paused.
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
	read := func() io.Reader { return io.TeeReader(io.NewSectionReader(f, 0, info.Size()), counter) }
	if err := VerifyBackup(file, read()); err != nil {
		return RestoreReport{}, err
	}
	undo, err := claimFolder(dir)
	if err != nil {
		return RestoreReport{}, err
	}
	report, err := restoreInto(dir, file, read())
	if err != nil {
		return RestoreReport{}, errors.Join(fmt.Errorf("%s is not restored: %w", file, err), undo())
	}
	return report, nil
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
		for _, name := range []string{FormatFile, StateFile, draftStateFile, LogsDir, JournalDir} {
			err = errors.Join(err, os.RemoveAll(filepath.Join(dir, name)))
		}
		if absent != nil {
			err = errors.Join(err, os.Remove(dir))
		}
		return err
	}, nil
}

func restoreInto(dir, name string, r io.Reader) (report RestoreReport, err error) {
	d, err := disk.NewOS(dir)
	if err != nil {
		return report, err
	}
	saved, err := CreateDraftState(d)
	if err != nil {
		return report, err
	}
	var m *machine.Machine
	err = receiveSnapshot(d, saved, name, r)
	if err == nil {
		m, err = machine.New(saved, new(sync.Mutex))
	}
	if err == nil {
		report, err = branchOff(d, m, saved)
	}
	if err := errors.Join(err, saved.Close()); err != nil {
		return report, err
	}
	if err := StartJournal(d, m.Applied()); err != nil {
		return report, err
	}
	if err := InstallDraftState(d); err != nil {
		return report, err
	}
	return report, writeFormatFile(d, m.Catalog().Format())
}

// branchOff makes of a copy a broker of its own, with its queues paused.
func branchOff(d disk.Disk, m *machine.Machine, saved *state.Store) (report RestoreReport, err error) {
	logs, err := log.Open(d, saved, log.Options{})
	if err != nil {
		return report, err
	}
	defer func() { err = errors.Join(err, logs.Close()) }()
	if err := m.Load(logs); err != nil {
		return report, err
	}
	for _, q := range m.Offline().Queues() {
		if !q.Deleted() {
			m.Offline().Pause(q)
			report.Queues++
		}
	}
	report.AsOf = m.Time().Time()
	m.Offline().Renew(rand.Uint64)
	return report, Commit(m, saved, logs)
}
