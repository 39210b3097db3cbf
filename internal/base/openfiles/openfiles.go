// Package openfiles divides the process's limit on open files between storage and
// connections, and waits out the times when other code has taken them all.
package openfiles

import (
	"fmt"
	"time"
)

// A file is tried again after each pause, until patience is up.
const pause, patience = 20 * time.Millisecond, time.Minute

// ForLogs is how many files the logs may keep open.
func ForLogs() int { return int(min(max(Limit()/4, 1), 128)) }

// ForConnections is what the limit leaves beside a reserve for the logs, the journal, the
// state, listeners and calls to other nodes. It is not positive if the limit is too low.
func ForConnections() int64 {
	limit := Limit()
	return limit - min(max(limit/2, 48), 320)
}

// Await calls open until it no longer fails for want of a free file descriptor. After a
// minute it gives up, so that a broker which can store nothing says why, and can be closed.
func Await[T any](open func() (T, error)) (T, error) {
	for waited := time.Duration(0); ; waited += pause {
		opened, err := open()
		if !isExhausted(err) {
			return opened, err
		}
		if waited >= patience {
			return opened, fmt.Errorf("%w, and none was freed in %v: raise ulimit -n, or find what else in the process keeps files open", err, patience)
		}
		time.Sleep(pause)
	}
}
