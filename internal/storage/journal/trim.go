package journal

import (
	"errors"
	"fmt"
	"slices"

	"github.com/fanlog/fanlog/internal/storage/disk"
)

// idleBytes is the longest file that Shrink leaves to an empty journal.
const idleBytes = 2 << 20

// TrimFront drops the entries up to and including through, which the saved state
// must cover. Space is given back by the file, so some of them may be there
// again after the next Open.
func (j *Journal) TrimFront(through Index) error {
	j.trimming.Lock()
	defer j.trimming.Unlock()
	at, err := j.tip()
	if err != nil {
		return err
	}
	if through > at.last {
		return fmt.Errorf("cannot trim the journal through entry %d: it ends at %d", through, at.last)
	}
	j.mu.Lock()
	j.first = max(j.first, through+1)
	n := 0
	for n+1 < len(j.segments) && j.segments[n+1].first <= j.first {
		n++
	}
	dropped := slices.Clone(j.segments[:n])
	j.segments = slices.Delete(j.segments, 0, n)
	j.mu.Unlock()
	return j.retire(dropped, maxSpares)
}

// TrimBack drops the entries at and after from, in one durable step.
func (j *Journal) TrimBack(from Index) error { return j.goOnAt(from, keepEarlier) }

// Reset drops every entry and makes the journal go on at next, which may be
// earlier or later than any it has held, in one durable step.
func (j *Journal) Reset(next Index) error { return j.goOnAt(next, dropEarlier) }

func (j *Journal) goOnAt(next Index, keep bool) error {
	j.trimming.Lock()
	defer j.trimming.Unlock()
	j.writing.Lock()
	defer j.writing.Unlock()
	at, err := j.tip()
	switch {
	case err != nil || keep && next > at.last:
		return err
	case next == 0:
		return errors.New("the journal cannot go on at index 0: indexes start at 1")
	case keep && next < j.First():
		return fmt.Errorf("cannot trim the journal from entry %d: it begins at %d", next, j.First())
	}
	dropped, err := j.startSegment(next, keep)
	return errors.Join(err, j.retire(dropped, maxSpares))
}

// Shrink gives back the space that the journal keeps for speed. Call it when the
// journal is idle or the disk is nearly full. An empty journal is left with at
// most 2 MiB. It does no I/O if there is nothing to give back.
func (j *Journal) Shrink() error {
	j.trimming.Lock()
	defer j.trimming.Unlock()
	// This comes first so that Append does not wait for it.
	if err := j.removeSpares(); err != nil {
		return err
	}
	j.writing.Lock()
	dropped, err := j.replaceIfEmpty(idleBytes)
	j.writing.Unlock()
	return errors.Join(err, j.retire(dropped, 0))
}

// replaceIfEmpty moves an empty journal whose file is longer than limit to a new
// file, if there is space for one. The caller holds j.trimming and j.writing.
func (j *Journal) replaceIfEmpty(limit int64) (dropped []*segment, err error) {
	at, err := j.tip()
	if err != nil || j.First() <= at.last || max(j.writer.length, at.end) <= limit {
		return nil, err
	}
	if err := j.removeSpares(); err != nil {
		return nil, err
	}
	dropped, err = j.startSegment(at.last+1, dropEarlier)
	if errors.Is(err, disk.ErrFull) {
		return nil, nil
	}
	return dropped, err
}
