//go:build !linux

package disk

import "os"

// syncData is F_FULLFSYNC on macOS and FlushFileBuffers on Windows: both reach
// past the drive's own cache.
func syncData(f *os.File) error { return f.Sync() }

func startWriteback(*os.File, int64, int64) {}
