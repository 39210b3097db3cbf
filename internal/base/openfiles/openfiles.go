// Package openfiles divides the process's limit on open files between storage and
// connections, and waits out the times when other code has taken them all.
package openfiles

import (
	"fmt"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

// A file is tried again after each pause, until patience is up.
const pause, patience = 20 * time.Millisecond, 3 * time.Second

// ForLogs is how many files the logs may keep open.
func ForLogs() int { return int(min(max(Limit()/4, 1), 128)) }

// ForConnections is what the limit leaves beside a reserve for the logs, the journal, the
// state, listeners and calls to other nodes. It is not positive if the limit is too low.
func ForConnections() int64 {
	limit := Limit()
	return limit - min(max(limit/2, 48), 320)
}

// perShard is what a shard keeps open beside its logs: its state, its cluster file, and its
// journal, which is one file while it is idle and a few while it is busy.
const perShard = 4

// moreShards counts those beyond the first, for which [ForConnections] has left room.
var moreShards atomic.Int64

// CountShards notes that so many more shards are open, or fewer if it is negative.
func CountShards(change int) { moreShards.Add(int64(change)) }

// ForShards is how many of [ForConnections] the shards need at present.
func ForShards() int64 { return perShard * moreShards.Load() }

// Folder is one whose files are waited for without end.
type Folder struct {
	prefix  string
	starved func()
	waiting atomic.Int32
}

// folders has each as a key. It is the process's, as the file descriptors are.
var folders sync.Map

// Persist has [Await] wait for the files in a folder until [Folder.GiveUp]. It calls starved as a wait gets long.
func Persist(path string, starved func()) *Folder {
	f := &Folder{prefix: path + string(filepath.Separator), starved: starved}
	folders.Store(f, nil)
	return f
}

// GiveUp lets the waits end, so that a broker can be closed. It is safe twice, and on nil.
func (f *Folder) GiveUp() { folders.Delete(f) }

// Starves reports whether a file has been waited for for long. It is safe on nil.
func (f *Folder) Starves() bool { return f != nil && f.waiting.Load() > 0 }

func folderOf(path string) *Folder {
	for key := range folders.Range {
		if f := key.(*Folder); strings.HasPrefix(path+string(filepath.Separator), f.prefix) {
			return f
		}
	}
	return nil
}

// Await calls open until it no longer fails for want of a free file descriptor. Unless
// the path is in a [Folder], it gives up after a few seconds.
func Await[T any](path string, open func() (T, error)) (T, error) {
	var starving *Folder
	for waited := time.Duration(0); ; waited += pause {
		opened, err := open()
		if !isExhausted(err) {
			return opened, err
		}
		if waited >= patience {
			f := folderOf(path)
			if f == nil {
				return opened, fmt.Errorf("%w, and none was freed in %v: raise ulimit -n, or find what else in the process keeps files open", err, waited)
			}
			if starving == nil {
				starving = f
				defer f.starve()()
			}
		}
		time.Sleep(pause)
	}
}

func (f *Folder) starve() (end func()) {
	if f.waiting.Add(1) == 1 {
		f.starved()
	}
	return func() { f.waiting.Add(-1) }
}
