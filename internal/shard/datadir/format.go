package datadir

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/storage/disk"
	"github.com/fanlog/fanlog/internal/storage/format"
)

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
	if _, err := fmt.Sscanf(strings.TrimSpace(strings.TrimPrefix(string(text), "\ufeff"))+"\n", formatLine, &version); err != nil || version < 1 {
		return 0, api.ErrDamaged.Withf("%s reads %.40q, which is no fanlog format: is this the right data folder?", d.Path(FormatFile), text)
	}
	if version > int(newest) {
		return 0, newest.Refuse(d.Path("."), version)
	}
	return format.Version(version), nil
}
