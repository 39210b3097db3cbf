package disk

import (
	"cmp"

	"golang.org/x/sys/unix"
)

// blockSize is the unit of a file system's counts of blocks. On Linux, Bsize is only
// the best size for a transfer, which can be far larger.
func blockSize(stat *unix.Statfs_t) int64 {
	return int64(cmp.Or(stat.Frsize, stat.Bsize)) //nolint:unconvert // The types differ between architectures.
}
