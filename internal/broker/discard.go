package broker

import (
	"errors"

	"github.com/fanlog/fanlog/internal/disk"
	"github.com/fanlog/fanlog/internal/state"
)

// Discard deletes the replica's state, logs and journal, so that it can be sent a snapshot.
// If that is cut short, [EmptyReplica] must finish it before the folder is opened again.
func (r *Replica) Discard() error {
	return r.replace(func() error {
		r.applied.Store(0)
		r.saved.Lock()
		r.saved.index = 0
		r.saved.Unlock()
		// The logs go first, as they make room for the rest.
		if err := errors.Join(disk.RemoveAll(r.disk, incomingDir), disk.RemoveAll(r.disk, logsDir), r.journal.Reset(1), r.journal.Shrink()); err != nil {
			return err
		}
		return emptyState(r.disk)
	})
}

// EmptyReplica is [Replica.Discard] for a folder that is not open.
func EmptyReplica(options Options) error {
	d, err := options.Folder()
	if err != nil {
		return err
	}
	if err := errors.Join(disk.RemoveAll(d, incomingDir), disk.RemoveAll(d, logsDir), disk.RemoveAll(d, journalDir)); err != nil {
		return err
	}
	return emptyState(d)
}

func emptyState(d disk.Disk) error {
	backend, err := state.CreateFile(d, stateFile)
	if err != nil {
		return err
	}
	return errors.Join(backend.Close(), d.SyncDir("."))
}
