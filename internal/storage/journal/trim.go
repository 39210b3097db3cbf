package journal

import (
	"errors"
	"fmt"
	"path"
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

// Shrink gives back the space and memory kept for speed. Call it when the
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
	j.writer.gathered, j.writer.ends = nil, nil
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

// Trimmed files are kept as spares and written over, since a sync of blocks
// that already exist is much quicker than one that grows a file. Only a journal
// that fills whole segments ever has any.
const maxSpares = 16

// takeFile opens a spare, or else a new file.
func (j *Journal) takeFile() (name string, file disk.File, err error) {
	name, open := path.Join(j.dir, freshName), j.disk.Create
	j.mu.Lock()
	if n := len(j.spares); n > 0 {
		name, open = j.spares[n-1], j.disk.Open
		j.spares = j.spares[:n-1]
	}
	j.mu.Unlock()
	file, err = open(name)
	return name, file, err
}

// retire disposes of segments that have left the chain, keeping some if there
// are fewer than limit spares. The caller holds j.trimming.
func (j *Journal) retire(segments []*segment, limit int) error {
	j.mu.Lock()
	wanted := limit - len(j.spares)
	j.mu.Unlock()

	var spares []string
	var failures error
	for _, s := range segments {
		size, err := s.file.Size()
		failures = errors.Join(failures, err, s.file.Close())
		name := path.Join(j.dir, s.number.name(segmentSuffix))
		spare := path.Join(j.dir, s.number.name(spareSuffix))
		useful := len(spares) < wanted && j.options.SegmentBytes/2 <= size && size/2 <= j.options.SegmentBytes
		if useful && j.disk.Rename(name, spare) == nil {
			spares = append(spares, spare)
		} else {
			failures = errors.Join(failures, j.disk.Remove(name))
		}
	}
	if len(spares) == 0 {
		return failures
	}
	// A file must have lost its old name for good before it gets a new header.
	if err := j.disk.SyncDir(j.dir); err != nil {
		return j.stop(err)
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	j.spares = append(j.spares, spares...)
	return failures
}

func (j *Journal) removeSpares() error {
	j.mu.Lock()
	spares := j.spares
	j.spares = nil
	j.mu.Unlock()
	var err error
	for _, name := range spares {
		err = errors.Join(err, j.disk.Remove(name))
	}
	return err
}
