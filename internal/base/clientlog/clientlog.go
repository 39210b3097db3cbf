// Package clientlog tells of the clients that a door refuses or cuts off, and lets
// none of them flood the log. A line is not repeated within a minute, and the next
// line that is written counts those that were left out.
package clientlog

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"regexp"
	"sync"
	"time"
)

// The lines that a door logs of its clients in one logWindow: in all, and for one host.
const (
	logWindow     = time.Minute
	maxLines      = 600
	maxLinesAHost = 60
)

// Log is safe for concurrent use.
type Log struct {
	door   string
	logger *slog.Logger

	mu      sync.Mutex
	since   time.Time
	seen    map[line]bool
	byHost  map[string]int
	leftOut int
}

// addresses are left out of a cause, where they would make each line a new one.
var addresses = regexp.MustCompile(`\S+:\d+->\S+:\d+`)

type line struct{ message, host, name, cause string }

// New returns the log of one door.
func New(door string, logger *slog.Logger) *Log {
	return &Log{door: door, logger: logger}
}

// Refused logs a client that was not let in. Name is what it calls itself, if anything.
func (l *Log) Refused(remote, name string, cause error) {
	l.Note("refused a connection", remote, name, cause)
}

// Closed logs a client that was cut off.
func (l *Log) Closed(remote, name string, cause error) {
	l.Note("closed a connection", remote, name, cause)
}

// Note logs anything else that a client can make happen at will.
func (l *Log) Note(message, remote, name string, cause error) {
	entry := line{message, hostOf(remote), fmt.Sprintf("%.256s", name), fmt.Sprintf("%.1024s", addresses.ReplaceAllString(cause.Error(), "socket"))}
	leftOut, ok := l.admit(entry)
	if !ok {
		return
	}
	attrs := []slog.Attr{slog.String("door", l.door), slog.String("remote", remote), slog.String("client", entry.name), slog.String("cause", entry.cause)}
	if leftOut > 0 {
		attrs = append(attrs, slog.Int("lines_left_out", leftOut))
	}
	l.logger.LogAttrs(context.Background(), slog.LevelInfo, message, attrs...)
}

// Admits reports whether a caller may write a line of its own about a client.
func (l *Log) Admits(remote, name string) bool {
	_, ok := l.admit(line{host: hostOf(remote), name: name})
	return ok
}

func hostOf(remote string) string {
	if host, _, err := net.SplitHostPort(remote); err == nil {
		return host
	}
	return remote
}

func (l *Log) admit(entry line) (leftOut int, ok bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if now := time.Now(); now.Sub(l.since) >= logWindow {
		l.since, l.seen, l.byHost = now, map[line]bool{}, map[string]int{}
	}
	if l.seen[entry] || len(l.seen) == maxLines || l.byHost[entry.host] == maxLinesAHost {
		l.leftOut++
		return 0, false
	}
	l.seen[entry] = true
	l.byHost[entry.host]++
	leftOut, l.leftOut = l.leftOut, 0
	return leftOut, true
}
