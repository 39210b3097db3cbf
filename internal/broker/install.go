package broker

import (
	"errors"
	"io"
	"path"

	"github.com/fanlog/fanlog/internal/disk"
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

// Install replaces the state and the logs by a stream of [Snapshot.Send], unless
// they are as new already. Either way, the saved state then covers as much as the
// stream. One that is not whole changes nothing.
func (r *Replica) Install(stream io.Reader) error {
	if err := disk.RemoveAll(r.disk, incomingDir); err != nil {
		return err
	}
	if err := disk.MakeDurableFolder(r.disk, incomingDir); err != nil {
		return err
	}
	incoming := disk.Sub(r.disk, incomingDir)
	m, err := unpack(incoming, stream)
	if err != nil {
		return errors.Join(err, disk.RemoveAll(r.disk, incomingDir))
	}
	return r.replace(func() error {
		if saved, _ := r.Saved(); m.applied <= saved {
			return disk.RemoveAll(r.disk, incomingDir)
		}
		if err := raiseFormatFile(r.disk, m.format); err != nil {
			return err
		}
		if err := installDraftState(incoming); err != nil {
			return err
		}
		return finishInstall(r.disk)
	})
}

func unpack(into disk.Disk, stream io.Reader) (meta, error) {
	if err := into.MkdirAll(logsDir); err != nil {
		return meta{}, err
	}
	saved, err := createDraftState(into)
	if err != nil {
		return meta{}, err
	}
	m := newMachine(saved)
	if err = receiveSnapshot(into, saved, "the leader's snapshot", stream); err == nil {
		err = errors.Join(m.loadMeta(), saved.Freeze().Commit())
	}
	return m.meta, errors.Join(err, saved.Close(), into.SyncDir("."))
}

// finishInstall moves a whole snapshot into place, and deletes one that is not.
// It can be cut short anywhere, and run again.
func finishInstall(d disk.Disk) error {
	incoming := func(name string) string { return path.Join(incomingDir, name) }
	for _, move := range []struct{ while, from, to string }{
		{logsDir, logsDir, incoming(replacedDir)},
		{logsDir, incoming(logsDir), logsDir},
		{stateFile, incoming(stateFile), stateFile},
	} {
		due, err := allExist(d, incoming(stateFile), incoming(move.while), move.from)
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
