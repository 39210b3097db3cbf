// Package journal is the broker's write-ahead log: entries with consecutive
// indexes, kept in a chain of segment files.
//
// An entry is durable once a [Journal.Sync] that began after its Append has
// returned nil. After a crash the journal holds every durable entry and perhaps
// some that directly follow them, each whole. An entry that was refused for
// lack of space, or cut off by [Open], [Journal.TrimBack] or [Journal.Reset],
// never comes back.
//
// Bad bytes are never returned. Where the journal or its caller knows that they
// had been synced they are [ErrDamaged], and nothing is changed. Anywhere else
// they are the torn tail of a write, which Open sets aside and logs. The file
// says that an entry is synced before Sync returns, but that is itself not
// synced. If a power cut takes it, Open still tells most flipped bits from a tear.
//
// Once a sync has failed nobody knows what the disk holds, so every later
// change fails too, until the journal is opened again.
//
// All methods are safe for concurrent use. Append waits for a Sync only when it
// starts a new segment, and never for a Read or a TrimFront.
package journal

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"sync"

	"github.com/fanlog/fanlog/internal/base/lock"
	"github.com/fanlog/fanlog/internal/storage/disk"
)

var (
	// ErrDamaged is matched when something that had been synced is bad or missing.
	ErrDamaged = errors.New("the journal is damaged")
	// ErrNotFound is matched when an index is outside First to Last.
	ErrNotFound = errors.New("no such journal entry")
	// ErrClosed is returned after Close.
	ErrClosed = errors.New("the journal is closed")
)

// Index is an entry's place in the journal. The first is 1.
type Index uint64

// Entry is one record. Term and Type mean nothing to the journal.
type Entry struct {
	Index Index
	Term  uint64
	Type  uint8
	// Data is stored concatenated, so Read returns it as one part.
	Data [][]byte
}

// Options tunes a journal. The zero value works.
type Options struct {
	// SegmentBytes is the size at which a new file is begun; 16 MiB by default.
	// One Append is never split, so a file can be larger.
	SegmentBytes int64
	// Logger hears of torn tails. By default nobody does.
	Logger *slog.Logger
	// FreeSpace is asked for the bytes of an Append that finds the disk full, and reports
	// whether another try is worth it.
	FreeSpace func(bytes int64) bool
	// Replicated says that the state may have come from another node's snapshot.
	// A journal that ends before it is then emptied, instead of being damaged.
	Replicated bool
}

func (o Options) withDefaults() Options {
	o.SegmentBytes = cmp.Or(max(o.SegmentBytes, 0), 16<<20)
	o.Logger = cmp.Or(o.Logger, slog.New(slog.DiscardHandler))
	return o
}

// Journal is an open journal.
type Journal struct {
	disk    disk.Disk
	dir     string
	options Options

	// The locks are taken in the order in which they stand here.

	// trimming is held while segments are dropped.
	trimming lock.Mutex
	// writing is held while the newest segment is written or replaced.
	writing lock.Mutex
	writer  writer
	// syncing keeps syncs apart: of two that overlap, the system may report a
	// failure to only one.
	syncing lock.Mutex

	// mu guards the rest, and is never held during I/O.
	//
	// Always: segments[0].first <= first <= last+1, and synced <= last. Every
	// segment but the newest is wholly synced.
	mu                  sync.Mutex
	segments            []*segment // oldest first; never empty
	first, last, synced Index
	spares              []string // files that wait to be used again
	stopped             error    // why nothing more can be changed
	closed              bool
}

// First returns the oldest entry's index, or Last()+1 if there is none.
func (j *Journal) First() Index {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.first
}

// Last returns the index before the one that Append expects next.
func (j *Journal) Last() Index {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.last
}

// Bytes returns the size of the entries from First to Last, with their frames.
// Entries that Open skipped are counted by the file, which may overstate them.
func (j *Journal) Bytes() int64 {
	j.mu.Lock()
	defer j.mu.Unlock()
	var total int64
	for _, s := range j.segments {
		total += s.bytesFrom(j.first)
	}
	return total
}

// Sync makes all appended entries durable. It does no I/O if they already are.
func (j *Journal) Sync() error {
	if err := j.sync(false); err != nil {
		return err
	}
	j.writing.Lock()
	defer j.writing.Unlock()
	if at, err := j.tip(); err == nil {
		j.writer.declareSynced(at)
	}
	return nil
}

// sync with force set is for changes to the newest file other than entries.
func (j *Journal) sync(force bool) error {
	j.syncing.Lock()
	defer j.syncing.Unlock()
	at, err := j.tip()
	if err != nil || at.synced == at.last && !force {
		return err
	}
	if err := at.segment.file.Sync(); err != nil {
		return j.stop(err)
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	j.synced = at.last
	return nil
}

// Close syncs, gives back the space that it can, and notes where the journal
// ends, so that the next Open need not search and knows any loss to be damage.
// It is safe to call twice.
func (j *Journal) Close() error {
	j.trimming.Lock()
	defer j.trimming.Unlock()
	j.writing.Lock()
	defer j.writing.Unlock()
	err := j.finish()
	if errors.Is(err, ErrClosed) {
		return nil
	}
	j.mu.Lock()
	j.stopped, j.closed = ErrClosed, true
	j.mu.Unlock()
	return errors.Join(err, closeAll(j.segments))
}

func (j *Journal) finish() error {
	if err := j.sync(false); err != nil {
		return err
	}
	dropped, err := j.replaceIfEmpty(framesStart + frameHeaderSize)
	if err := errors.Join(err, j.retire(dropped, 0), j.removeSpares()); err != nil {
		return err
	}
	at, err := j.tip()
	if err != nil {
		return err
	}
	if err := at.segment.file.Truncate(at.end); err != nil {
		return err
	}
	if err := at.segment.writeNote(note{synced: at.last, end: at.end}); err != nil {
		return err
	}
	return j.sync(true)
}

// tip is the growing end of the journal at one moment.
type tip struct {
	segment      *segment
	end          int64 // where the next frame goes
	last, synced Index
}

// tip fails if the journal can no longer be changed.
func (j *Journal) tip() (tip, error) {
	j.mu.Lock()
	defer j.mu.Unlock()
	s := j.segments[len(j.segments)-1]
	return tip{s, s.end(), j.last, j.synced}, j.stopped
}

// stop ends all change. Its error never matches disk.ErrFull, which a caller
// would take for a harmless refusal.
func (j *Journal) stop(cause error) error {
	j.mu.Lock()
	defer j.mu.Unlock()
	if errors.Is(cause, disk.ErrFull) {
		cause = errors.New(cause.Error())
	}
	if j.stopped == nil {
		j.stopped = fmt.Errorf("the journal has stopped, as it cannot tell what reached the disk; check the disk and restart: %w", cause)
	}
	return j.stopped
}

// DamageError says what is wrong with a file or the folder. It matches [ErrDamaged].
type DamageError struct{ File, Cause string }

func (e *DamageError) Error() string {
	return fmt.Sprintf("%v: %s: %s; restore a backup or run fanlog check --repair", ErrDamaged, e.File, e.Cause)
}

func (e *DamageError) Unwrap() error { return ErrDamaged }

func damaged(where, format string, args ...any) error {
	return &DamageError{where, fmt.Sprintf(format, args...)}
}
