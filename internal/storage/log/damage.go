package log

import (
	"errors"
	"fmt"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/storage/record"
)

// ErrGone is the error of reading what has been deleted.
var ErrGone = errors.New("the record has been deleted")

// DamageError reports records that cannot be read. It matches [api.ErrDamaged].
type DamageError struct {
	File string
	// From is the first offset lost, and To the one to go on reading at.
	From, To record.Offset
}

func (e *DamageError) Error() string {
	return fmt.Sprintf("offsets %d to %d are damaged in %s: restore the file from a backup, or read on from offset %d",
		e.From, e.To-1, e.File, e.To)
}

// Unwrap gives the error its code, for the doors.
func (e *DamageError) Unwrap() error { return api.ErrDamaged.Withf("%s", e.Error()) }

// ErrMending is matched by the error of reading damaged records of which a replica may
// still have a copy. That error matches [api.ErrUnavailable], and not [api.ErrDamaged].
var ErrMending = errors.New("the records wait to be mended")

type mendingError struct {
	damage   DamageError
	obstacle error
}

func (e *mendingError) Error() string {
	return fmt.Sprintf("offsets %d to %d are damaged in %s, and wait for a copy from another node (%v): try again",
		e.damage.From, e.damage.To-1, e.damage.File, e.obstacle)
}

func (e *mendingError) Unwrap() []error {
	return []error{ErrMending, api.ErrUnavailable.Withf("%s", e.Error())}
}
