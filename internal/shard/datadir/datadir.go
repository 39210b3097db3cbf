// Package datadir knows a data folder's layout and format, and the stream in which its contents
// travel as a snapshot or a backup.
//
// A folder or a stream of a format that cannot be read is refused by name, and left as it is.
// Whatever replaces a folder's contents can be cut short anywhere, and run again.
package datadir

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/base/cause"
	"github.com/fanlog/fanlog/internal/base/usertext"
	"github.com/fanlog/fanlog/internal/machine"
	"github.com/fanlog/fanlog/internal/storage/disk"
	"github.com/fanlog/fanlog/internal/storage/format"
	"github.com/fanlog/fanlog/internal/storage/journal"
	"github.com/fanlog/fanlog/internal/storage/log"
	"github.com/fanlog/fanlog/internal/storage/state"
)

// A data folder holds these, and makes them in this order:
//
//	state.db   the state as of the last checkpoint; its lock is the folder's
//	FORMAT     the version of all the formats
//	journal/   every change since that checkpoint
//	BALLAST    no data: space for consumers' work, should the disk fill up
//	logs/      the messages
//	AUTH       there once the broker has had users
const (
	StateFile   = "state.db"
	FormatFile  = "FORMAT"
	BallastFile = "BALLAST"
	JournalDir  = "journal"
	LogsDir     = "logs"

	AuthFile = "AUTH"

	formatLine = "fanlog data format %d\n"
)

// ClusterFile makes a data folder that of a cluster's node. The cluster keeps in it
// who the node is, and how it has voted.
const ClusterFile = "cluster.db"

// Open locks a data folder, making its files if it is new, and returns its state. Backend,
// unless nil, stands in for the state's file.
func Open(d disk.Disk, backend state.Backend, newest format.Version, mayBeMember bool) (*state.Store, error) {
	names, err := d.List(".")
	if err != nil {
		return nil, err
	}
	found, err := ReadFormat(d, names, newest)
	switch {
	case err != nil:
		return nil, err
	case !mayBeMember && slices.Contains(names, ClusterFile):
		return nil, api.ErrInvalid.Withf(`%s belongs to a node of a cluster: start it with --node and --raft, or, if the cluster is gone for good, run "fanlog cluster detach" on it`, d.Path("."))
	case backend != nil:
	case found != 0 && !slices.Contains(names, StateFile):
		return nil, api.ErrDamaged.Withf("%s is missing, and the data beside it cannot be read without it: put it back, or use another data folder", d.Path(StateFile))
	default:
		backend, err = state.OpenFile(d, StateFile)
		if err != nil {
			return nil, err
		}
	}
	if found == 0 {
		err = writeFormatFile(d, format.Oldest)
	} else {
		err = d.SyncDir(".") // the start that made the file may have been killed before this
	}
	if err != nil {
		return nil, errors.Join(err, backend.Close())
	}
	return state.Open(backend)
}

// OpenExisting returns the disk of a folder that a broker has used, and changes nothing.
func OpenExisting(dir string) (disk.Disk, error) {
	if _, err := os.Stat(dir); err != nil {
		return nil, api.ErrNotFound.Withf("%q is no data folder (%v): check the path", dir, errors.Unwrap(err))
	}
	d, err := disk.NewOS(dir)
	if err != nil {
		return nil, err
	}
	used, err := IsUsed(d)
	if err == nil && !used {
		return nil, api.ErrNotFound.Withf("%s is no data folder, as it has no file %s: check the path", d.Path("."), FormatFile)
	}
	return d, err
}

// IsUsed reports whether a broker has used a folder, and refuses one that cannot be read.
func IsUsed(d disk.Disk) (bool, error) {
	names, err := d.List(".")
	if err != nil {
		return false, err
	}
	found, err := ReadFormat(d, names, format.Newest)
	return found != 0, err
}

// StartJournal makes an empty journal that follows on from a state.
func StartJournal(d disk.Disk, applied journal.Index) error {
	j, err := journal.Open(d, JournalDir, applied, journal.Options{Replicated: true})
	if err != nil {
		return fmt.Errorf("starting a new journal: %w", err)
	}
	return j.Close()
}

// WriteAuthFile notes that the broker has had users, in a way that outlasts the loss of its state.
func WriteAuthFile(d disk.Disk) error {
	if exists, err := disk.Exists(d, AuthFile); exists || err != nil {
		return err
	}
	return disk.WriteFile(d, AuthFile, []byte("This broker has had users, so it asks for logins unless it runs with --auth off.\n"))
}

// MarkDamage makes the storage packages' own errors match those of the API.
func MarkDamage(err error) error {
	if errors.Is(err, state.ErrDamaged) || errors.Is(err, journal.ErrDamaged) {
		return cause.Tag(err, api.ErrDamaged.Withf("%v", err))
	}
	return err
}

func writeFormatFile(d disk.Disk, v format.Version) error {
	return disk.WriteFile(d, FormatFile, fmt.Appendf(nil, formatLine, uint8(v)))
}

// RaiseFormat makes older programs leave the folder alone. It must succeed before a state of that format is saved.
func RaiseFormat(d disk.Disk, to format.Version) error {
	found, err := ReadFormat(d, nil, format.Newest)
	if err != nil || found >= to {
		return err
	}
	return writeFormatFile(d, to)
}

// ReadFormat returns the format of a folder that has these names, or zero if it is new.
func ReadFormat(d disk.Disk, names []string, newest format.Version) (format.Version, error) {
	text, err := disk.ReadFile(d, FormatFile)
	if errors.Is(err, fs.ErrNotExist) {
		for _, name := range []string{JournalDir, LogsDir} {
			if slices.Contains(names, name) {
				return 0, api.ErrDamaged.Withf("%s exists but %s does not: put that file back if this is a fanlog data folder, or else use an empty folder", d.Path(name), d.Path(FormatFile))
			}
		}
		return 0, nil
	}
	if err != nil {
		return 0, err
	}
	var version int
	if _, err := fmt.Sscanf(strings.TrimSpace(string(usertext.Decode(text)))+"\n", formatLine, &version); err != nil || version < 1 {
		return 0, api.ErrDamaged.Withf("%s reads %.40q, which is no fanlog format: is this the right data folder?", d.Path(FormatFile), text)
	}
	if version > int(newest) {
		return 0, newest.Refuse(d.Path("."), version)
	}
	return format.Version(version), nil
}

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
