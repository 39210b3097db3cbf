//go:build unix

package openfiles

import (
	"errors"
	"math"
	"syscall"
)

// Limit is how many files and sockets the process may have open.
func Limit() int64 {
	var limit syscall.Rlimit
	if syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit) != nil {
		return math.MaxInt32
	}
	return int64(min(limit.Cur, math.MaxInt32)) //nolint:unconvert,nolintlint // The types differ between systems.
}

func isExhausted(err error) bool {
	return errors.Is(err, syscall.EMFILE) || errors.Is(err, syscall.ENFILE)
}
