package log

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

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

type mendingError DamageLeft

func (e *mendingError) Error() string {
	return fmt.Sprintf("offsets %d to %d are damaged in %s, and wait for a copy from another node (%v): try again",
		e.From, e.To-1, e.File, e.Obstacle)
}

func (e *mendingError) Unwrap() []error {
	return []error{ErrMending, api.ErrUnavailable.Withf("%s", e.Error())}
}

// Damage is what a store has found wrong with its segments since it was opened.
type Damage struct {
	// Found and Mended count stretches of bad bytes: a block, or neighbouring ones.
	Found, Mended int64
	// Left are those that are still damaged, by file.
	Left []DamageLeft
}

// DamageLeft is a stretch that has not been mended.
type DamageLeft struct {
	DamageError
	// Obstacle is what mending waits for, or nil if there is no whole copy.
	Obstacle error
}

// damageList has the segments that are known to be damaged.
type damageList struct {
	mu            sync.Mutex
	byFile        map[string]*damagedSegment
	found, mended int64

	wake    chan struct{} // holds one token for the mender
	stopped chan struct{} // closed when the mender has returned
}

// damagedSegment is guarded by its list.
type damagedSegment struct {
	segment *segment
	extents []extent
	// tried is when the last attempt to mend it ended, or zero if more damage has been
	// found since. Obstacle is why that attempt left some: see [DamageLeft].
	tried    time.Time
	obstacle error
	// The next attempt is due then, after a pause that grows. It closes attempted.
	due       time.Time
	pause     time.Duration
	attempted chan struct{}
}

func (seg *segment) file() string { return seg.partition.store.disk.Path(seg.stem + logSuffix) }

// noteDamage lists an extent for the mender, and logs it if it is news.
func (s *Store) noteDamage(seg *segment, e extent) {
	if s.damaged.add(seg, e) {
		s.logger.Error("found damage in a segment", "file", seg.file(), "first_offset", e.offset, "last_offset", e.end-1)
	}
}

func (l *damageList) add(seg *segment, e extent) (isNew bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	d := l.byFile[seg.file()]
	if d == nil {
		d = &damagedSegment{segment: seg, attempted: make(chan struct{})}
		l.byFile[seg.file()] = d
	}
	if slices.ContainsFunc(d.extents, e.overlaps) {
		return false
	}
	e.body = nil // which would keep all that was read with it
	d.extents, d.tried, d.pause = append(d.extents, e), time.Time{}, 0
	l.found++
	l.hurry(d)
	return true
}

func (e extent) overlaps(other extent) bool {
	return e.position < other.position+other.size && other.position < e.position+e.size
}

// hurry makes an attempt due at once, under the lock.
func (l *damageList) hurry(d *damagedSegment) {
	d.due = time.Time{}
	select {
	case l.wake <- struct{}{}:
	default:
	}
}

// current returns the segments that have not been deleted meanwhile, under the lock.
func (l *damageList) current() (segments []*damagedSegment) {
	for _, file := range slices.Sorted(maps.Keys(l.byFile)) {
		if d := l.byFile[file]; d.segment.gone.Load() {
			l.remove(d)
		} else {
			segments = append(segments, d)
		}
	}
	return segments
}

func (l *damageList) remove(d *damagedSegment) {
	if l.byFile[d.segment.file()] == d {
		delete(l.byFile, d.segment.file())
		close(d.attempted)
	}
}

// Damage returns what is known so far. It reads no file.
func (s *Store) Damage() Damage {
	l := &s.damaged
	l.mu.Lock()
	defer l.mu.Unlock()
	damage := Damage{Found: l.found, Mended: l.mended}
	for _, d := range l.current() {
		obstacle := d.obstacle
		if d.tried.IsZero() && s.replicas != nil {
			obstacle = errNotTried
		}
		for _, e := range d.extents {
			damage.Left = append(damage.Left, DamageLeft{DamageError{d.segment.file(), e.offset, e.end}, obstacle})
		}
	}
	return damage
}

// Err is what a reader of the stretch is told.
func (d DamageLeft) Err() error {
	if d.Obstacle != nil {
		return (*mendingError)(&d)
	}
	return &d.DamageError
}
