package datadir

import (
	"errors"

	"github.com/fanlog/fanlog/internal/machine"
	"github.com/fanlog/fanlog/internal/storage/disk"
	"github.com/fanlog/fanlog/internal/storage/log"
	"github.com/fanlog/fanlog/internal/storage/state"
)

// draftStateFile takes the place of the state once it is whole.
const draftStateFile = "state.db.draft"

// CreateDraftState replaces any draft that is left, unless that is still locked.
func CreateDraftState(d disk.Disk) (*state.Store, error) {
	backend, err := state.CreateFile(d, draftStateFile)
	if err != nil {
		return nil, err
	}
	return state.Open(backend)
}

// InstallDraftState puts the draft in the place of the state.
func InstallDraftState(d disk.Disk) error {
	if err := d.Rename(draftStateFile, StateFile); err != nil {
		return err
	}
	return d.SyncDir(".")
}

// Commit saves a machine that no broker serves, with its logs. It leaves the files that are due
// for deletion to the next start.
func Commit(m *machine.Machine, saved *state.Store, logs *log.Store) error {
	m.Save()
	frozen, err := logs.Freeze(saved)
	if err == nil {
		err = errors.Join(m.Damage(), frozen.Sync())
	}
	if err != nil {
		return err
	}
	return saved.Freeze().Commit()
}
