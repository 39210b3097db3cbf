//go:build unix && !linux

package disk

import "golang.org/x/sys/unix"

// blockSize is the unit of a file system's counts of blocks.
func blockSize(stat *unix.Statfs_t) int64 { return int64(stat.Bsize) }
