package log

import (
	"errors"
	"fmt"
	"io/fs"
	"path"
	"regexp"
	"strconv"

	"github.com/fanlog/fanlog/internal/storage/disk"
	"github.com/fanlog/fanlog/internal/storage/record"
)

const rootFolder = "logs"

// The files of a segment.
const (
	logSuffix     = ".log"
	offsetsSuffix = ".idx"
	timesSuffix   = ".timeIdx"
	draftSuffix   = ".rewrite" // the next .log, until it is complete
)

var (
	unsafeInName = regexp.MustCompile(`[^A-Za-z0-9._$+=-]`)
	// Windows takes these for devices, whatever follows the dot.
	deviceName = regexp.MustCompile(`(?i)^(con|conin\$|conout\$|prn|aux|nul|com\d|lpt\d)\.`)

	logFolderName   = regexp.MustCompile(`@(\d+)$`)
	segmentFileName = regexp.MustCompile(`^(\d{20})(\.log|\.idx|\.timeIdx|\.rewrite)$`)
)

// partitionFolder shows the name for people's sake. Only the id tells logs apart,
// so the name can be bent to suit every file system.
func partitionFolder(name string, src record.Source) string {
	const longestName = 200
	name = deviceName.ReplaceAllString(unsafeInName.ReplaceAllString(name, "_"), "${1}_")
	return fmt.Sprintf("%s/%.*s@%d/%d", rootFolder, longestName, name, src.Log, src.Partition)
}

func parseLogFolder(name string) (record.LogID, bool) {
	match := logFolderName.FindStringSubmatch(name)
	if match == nil {
		return 0, false
	}
	id, err := strconv.ParseUint(match[1], 10, 32)
	return record.LogID(id), err == nil
}

func segmentStem(folder string, base record.Offset) string {
	return fmt.Sprintf("%s/%020d", folder, base)
}

func parseSegmentFile(name string) (base record.Offset, ok bool) {
	match := segmentFileName.FindStringSubmatch(name)
	if match == nil {
		return 0, false
	}
	n, err := strconv.ParseInt(match[1], 10, 64)
	return record.Offset(n), err == nil
}

func unlessMissing(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

// foundFolder is a partition's folder as found on the disk.
type foundFolder struct {
	source record.Source
	name   string
}

// findFolders lists the partitions' folders, passing over strangers' files.
func findFolders(d disk.Disk) ([]foundFolder, error) {
	logs, err := disk.Names(d, rootFolder)
	if err != nil {
		return nil, err
	}
	var found []foundFolder
	for _, log := range logs {
		id, ok := parseLogFolder(log)
		if !ok {
			continue
		}
		partitions, err := disk.Names(d, path.Join(rootFolder, log))
		if err != nil {
			return nil, err
		}
		for _, partition := range partitions {
			if n, err := strconv.ParseUint(partition, 10, 32); err == nil {
				src := record.Source{Log: id, Partition: uint32(n)}
				found = append(found, foundFolder{src, path.Join(rootFolder, log, partition)})
			}
		}
	}
	return found, nil
}
