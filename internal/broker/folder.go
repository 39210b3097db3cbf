package broker

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/disk"
	"github.com/fanlog/fanlog/internal/format"
	"github.com/fanlog/fanlog/internal/state"
)

// A data folder holds these, and makes them in this order:
//
//	state.db   the state as of the last checkpoint; its lock is the folder's
//	FORMAT     the version of all the formats
//	journal/   every change since that checkpoint
//	BALLAST    no data: room for consumers' work, should the disk fill up
//	logs/      the messages
//	AUTH       there once the broker has had users
const (
	stateFile   = "state.db"
	formatFile  = "FORMAT"
	ballastFile = "BALLAST"
	journalDir  = "journal"
	logsDir     = "logs"

	formatLine = "fanlog data format %d\n"
)

// Folder returns the data folder, which it makes if need be. Every file of a broker
// or a node is opened through it.
func (o *Options) Folder() (disk.Disk, error) {
	switch {
	case o.Disk != nil:
		return o.Disk, nil
	case o.Memory:
		return disk.NewMemory(), nil
	}
	d, err := disk.NewOS(o.Dir)
	if err != nil {
		return nil, fmt.Errorf("cannot use %s as the data folder: %w", o.Dir, err)
	}
	return d, nil
}

// openFolder locks the data folder, making it if need be, and returns its parts.
func openFolder(o *Options, mayBeMember bool) (d disk.Disk, backend state.Backend, err error) {
	if d, err = o.Folder(); err != nil {
		return nil, nil, err
	}
	backend = o.State
	if backend == nil && o.Memory {
		backend = state.NewMemory(nil)
	}
	names, err := d.List(".")
	if err != nil {
		return nil, nil, err
	}
	found, err := checkFormat(d, names, o.Format)
	if err != nil {
		return nil, nil, err
	}
	isNew := found == 0
	if !mayBeMember && slices.Contains(names, ClusterFile) {
		return nil, nil, errMember(d)
	}
	if backend == nil {
		if !isNew && !slices.Contains(names, stateFile) {
			return nil, nil, api.ErrDamaged.Withf("%s is missing, and the data beside it cannot be read without it: put it back, or use another data folder", d.Path(stateFile))
		}
		if backend, err = state.OpenFile(d, stateFile); err != nil {
			return nil, nil, err
		}
	}
	if isNew {
		err = writeFormatFile(d, format.Oldest)
	} else {
		err = d.SyncDir(".") // the start that made the file may have been killed before this
	}
	if err != nil {
		return nil, nil, errors.Join(err, backend.Close())
	}
	return d, backend, nil
}

func writeFormatFile(d disk.Disk, v format.Version) error {
	return disk.WriteFile(d, formatFile, fmt.Appendf(nil, formatLine, uint8(v)))
}

func raiseFormatFile(d disk.Disk, to format.Version) error {
	found, err := checkFormat(d, nil, format.Newest)
	if err != nil || found >= to {
		return err
	}
	return writeFormatFile(d, to)
}

func errNewerFormat(holder string, found int, newest format.Version) error {
	return api.ErrInvalid.Withf("%s holds format %d, but this fanlog reads only up to %d: upgrade fanlog", holder, found, newest)
}

// checkFormat returns the format of a folder that has these names, or zero if it is new.
func checkFormat(d disk.Disk, names []string, newest format.Version) (format.Version, error) {
	text, err := disk.ReadFile(d, formatFile)
	if errors.Is(err, fs.ErrNotExist) {
		for _, name := range []string{journalDir, logsDir} {
			if slices.Contains(names, name) {
				return 0, api.ErrDamaged.Withf("%s exists but %s does not: put that file back if this is a fanlog data folder, or else use an empty folder", d.Path(name), d.Path(formatFile))
			}
		}
		return 0, nil
	}
	if err != nil {
		return 0, err
	}
	var version int
	if _, err := fmt.Sscanf(strings.TrimSpace(strings.TrimPrefix(string(text), "\ufeff"))+"\n", formatLine, &version); err != nil || version < 1 {
		return 0, api.ErrDamaged.Withf("%s reads %.40q, which is no fanlog format: is this the right data folder?", d.Path(formatFile), text)
	}
	if version > int(newest) {
		return 0, errNewerFormat(d.Path("."), version, newest)
	}
	return format.Version(version), nil
}
