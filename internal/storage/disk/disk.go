// Package disk is the one way in which the broker touches files, so that tests
// can swap in a disk that loses power.
//
// Nothing is durable until it is synced: a file's bytes by [File.Sync], and
// its name (creation, rename, removal) by [Disk.SyncDir] on its folder.
package disk

import (
	"errors"
	"io"
)

// ErrFull is matched by the error of a write that found no space.
var ErrFull = errors.New("the disk is full")

// Disk is a tree of folders and files, safe for concurrent use. Names are
// relative to its root, ".", and separated by slashes. An error for a missing
// name matches [io/fs.ErrNotExist].
type Disk interface {
	// Create makes an empty file, replacing any of that name.
	Create(name string) (File, error)
	// Open opens an existing file for reading and writing.
	Open(name string) (File, error)
	// Remove deletes a file or an empty folder. Open files stay readable.
	Remove(name string) error
	// Rename moves a file or a folder in one step, replacing any file at the new name.
	Rename(from, to string) error
	// RenameNew moves a file unless the new name is taken, which matches [io/fs.ErrExist].
	RenameNew(from, to string) error
	// MkdirAll makes a folder and those above it. Each new folder is durable
	// once its parent is synced.
	MkdirAll(dir string) error
	// List returns the names in a folder, sorted.
	List(dir string) ([]string, error)
	// SyncDir makes the names in a folder durable.
	SyncDir(dir string) error
	// Free returns how many more bytes fit.
	Free() (int64, error)
	// Path returns name as a person would look for it, for messages.
	Path(name string) string
	// Native reports whether Path gives names that the operating system can open.
	Native() bool
}

// File is an open file, safe for concurrent use.
type File interface {
	io.ReaderAt
	io.WriterAt
	io.Closer
	Size() (int64, error)
	Truncate(size int64) error
	// Sync makes the file's bytes and length durable. After an error nothing
	// is known about the bytes written since the last Sync.
	Sync() error
	// StartWriteback asks for a range to be written out soon, so that a later
	// Sync has little left to do. It promises nothing.
	StartWriteback(offset, length int64)
}
