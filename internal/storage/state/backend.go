package state

import (
	"errors"
	"fmt"
)

var (
	// ErrDamaged is matched by errors about state that cannot be read back.
	ErrDamaged = errors.New("the state is damaged")
	// ErrLocked is matched by the error of opening a file that is in use.
	ErrLocked = errors.New("the data folder is in use")
)

// DamageError says what is wrong with a file. It matches [ErrDamaged].
type DamageError struct{ File, Cause string }

func (e *DamageError) Error() string {
	return fmt.Sprintf(`%v: %s: %s; restore a backup, or run "fanlog check --repair"`, ErrDamaged, e.File, e.Cause)
}

func (e *DamageError) Unwrap() error { return ErrDamaged }

func damaged(file, cause string) error { return &DamageError{file, cause} }

// A bucket is one of a backend's two ordered sets of keys.
type bucket int

const (
	mainBucket bucket = iota
	deltaBucket
	bucketCount
)

// Backend is where a Store keeps its checkpoints: see OpenFile and NewMemory.
// Reads may run beside each other and beside one write.
type Backend interface {
	// first returns the first entry in s, or the zero entry. It stays valid.
	first(b bucket, s span) (entry, error)
	// write applies all the changes durably, or none. It may keep their bytes.
	write(b bucket, changes []entry) error
	// name identifies the backend in errors.
	name() string
	// Close releases the backend. Closing a Store closes its backend.
	Close() error
}
