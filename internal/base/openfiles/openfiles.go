// Package openfiles divides the process's limit on open files between storage and
// connections, and waits out the times when other code has taken them all.
package openfiles

import "time"

// pause is the time between tries to open a file.
const pause = 20 * time.Millisecond

// ForLogs is how many files the logs may keep open.
func ForLogs() int { return int(min(max(Limit()/4, 1), 128)) }

// ForConnections is what the limit leaves beside a reserve for the logs, the journal, the
// state, listeners and calls to other nodes. It is not positive if the limit is too low.
func ForConnections() int64 {
	limit := Limit()
	return limit - min(max(limit/2, 48), 320)
}

// Await calls open until it no longer fails for want of a free file descriptor.
func Await[T any](open func() (T, error)) (T, error) {
	for {
		opened, err := open()
		if !isExhausted(err) {
			return opened, err
		}
		time.Sleep(pause)
	}
}
