package broker

import (
	"errors"
	"io"
	"io/fs"
	"os"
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
	dir := r.disk.Path(incomingDir)
	incoming, err := emptyFolder(dir)
	if err != nil {
		return err
	}
	m, err := unpack(incoming, stream)
	if err != nil {
		return errors.Join(err, os.RemoveAll(dir))
	}
	return r.replace(func() error {
		if saved, _ := r.Saved(); m.applied <= saved {
			return os.RemoveAll(dir)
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

func emptyFolder(dir string) (disk.Disk, error) {
	if err := os.RemoveAll(dir); err != nil {
		return nil, err
	}
	return disk.NewOS(dir)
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
			err = errors.Join(d.SyncDir("."), os.Rename(d.Path(move.from), d.Path(move.to)), d.SyncDir("."), d.SyncDir(incomingDir))
		}
		if err != nil {
			return err
		}
	}
	return os.RemoveAll(d.Path(incomingDir))
}

func allExist(d disk.Disk, names ...string) (bool, error) {
	for _, name := range names {
		if _, err := os.Lstat(d.Path(name)); errors.Is(err, fs.ErrNotExist) {
			return false, nil
		} else if err != nil {
			return false, err
		}
	}
	return true, nil
}
