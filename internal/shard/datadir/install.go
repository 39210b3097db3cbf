package datadir

import (
	"errors"
	"io"
	"path"

	"github.com/fanlog/fanlog/internal/machine"
	"github.com/fanlog/fanlog/internal/storage/disk"
	"github.com/fanlog/fanlog/internal/storage/format"
	"github.com/fanlog/fanlog/internal/storage/journal"
	"github.com/fanlog/fanlog/internal/storage/state"
)

// A snapshot from the leader is unpacked beside the data that it will replace:
//
//	incoming/logs/
//	incoming/state.db   gets this name last; from then on, a start finishes the job
//	incoming/old/       the logs that were replaced, until they are deleted
const (
	incomingDir = "incoming"
	replacedDir = "old"
)

// Incoming is a whole snapshot that has yet to be installed.
type Incoming struct {
	disk   disk.Disk
	format format.Version
	// Index is that of the last entry which it holds.
	Index journal.Index
}

// Unpack receives a stream. One that is not whole leaves nothing behind.
func Unpack(d disk.Disk, stream io.Reader) (Incoming, error) {
	in := Incoming{disk: d}
	err := in.Drop()
	if err == nil {
		err = disk.MakeDurableFolder(d, path.Join(incomingDir, LogsDir))
	}
	if err == nil {
		err = in.receive(disk.Sub(d, incomingDir), stream)
	}
	if err != nil {
		return in, errors.Join(err, in.Drop())
	}
	return in, nil
}

func (in *Incoming) receive(into disk.Disk, stream io.Reader) error {
	saved, err := CreateDraftState(into)
	if err != nil {
		return err
	}
	err = receiveSnapshot(into, saved, "the leader's snapshot", stream)
	if err == nil {
		in.Index, in.format, err = machine.Header(saved)
	}
	if err == nil {
		err = saved.Freeze().Commit()
	}
	return errors.Join(err, saved.Close(), into.SyncDir("."))
}

// Drop deletes it.
func (in Incoming) Drop() error { return disk.RemoveAll(in.disk, incomingDir) }

// Install replaces the folder's state and logs, which must be closed.
func (in Incoming) Install() error {
	if err := RaiseFormat(in.disk, in.format); err != nil {
		return err
	}
	if err := InstallDraftState(disk.Sub(in.disk, incomingDir)); err != nil {
		return err
	}
	return FinishInstall(in.disk)
}

// FinishInstall moves a whole snapshot into place, and deletes one that is not.
// It can be cut short anywhere, and run again.
func FinishInstall(d disk.Disk) error {
	incoming := func(name string) string { return path.Join(incomingDir, name) }
	for _, move := range []struct{ while, from, to string }{
		{LogsDir, LogsDir, incoming(replacedDir)},
		{LogsDir, incoming(LogsDir), LogsDir},
		{StateFile, incoming(StateFile), StateFile},
	} {
		due, err := allExist(d, incoming(StateFile), incoming(move.while), move.from)
		if due {
			err = errors.Join(d.SyncDir("."), d.Rename(move.from, move.to), d.SyncDir("."), d.SyncDir(incomingDir))
		}
		if err != nil {
			return err
		}
	}
	return disk.RemoveAll(d, incomingDir)
}

func allExist(d disk.Disk, names ...string) (bool, error) {
	for _, name := range names {
		if exists, err := disk.Exists(d, name); !exists {
			return false, err
		}
	}
	return true, nil
}

// Empty deletes the folder's state and logs, which must be closed. Then it runs emptyJournal,
// for which they have made space.
func Empty(d disk.Disk, emptyJournal func() error) error {
	if err := errors.Join(disk.RemoveAll(d, incomingDir), disk.RemoveAll(d, LogsDir), emptyJournal()); err != nil {
		return err
	}
	backend, err := state.CreateFile(d, StateFile)
	if err != nil {
		return err
	}
	return errors.Join(backend.Close(), d.SyncDir("."))
}
