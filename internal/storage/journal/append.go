package journal

import (
	"errors"
	"fmt"

	"github.com/fanlog/fanlog/internal/storage/disk"
)

// Append writes entries, whose indexes must run on from Last, without syncing
// them. It keeps none of their bytes. If the error matches [disk.ErrFull], none
// of them was appended or will be found after a crash, and a later call can
// succeed.
func (j *Journal) Append(entries ...Entry) error {
	j.writing.Lock()
	defer j.writing.Unlock()
	err := j.append(entries)
	if !errors.Is(err, disk.ErrFull) || j.options.FreeSpace == nil {
		return err
	}
	size, _ := measure(entries, entries[0].Index) // append has checked them
	if !j.options.FreeSpace(size) {
		return err
	}
	return j.append(entries)
}

func (j *Journal) append(entries []Entry) error {
	at, err := j.tip()
	if err != nil || len(entries) == 0 {
		return err
	}
	size, err := measure(entries, at.last+1)
	if err != nil {
		return err
	}
	if at.end > framesStart && at.end+size > j.options.SegmentBytes {
		if _, err := j.startSegment(at.last+1, keepEarlier); err != nil {
			return err
		}
		at, err = j.tip()
		if err != nil {
			return err
		}
	}
	ends, err := j.writer.write(at, entries)
	if err != nil {
		return j.undoWrite(at, err)
	}
	if !disk.Volatile(j.disk) {
		j.writer.prepareSync(size, j.options.SegmentBytes)
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	at.segment.offsets = append(at.segment.offsets, ends...)
	j.last += Index(len(entries))
	return nil
}

// measure checks entries and returns the size of their frames and a mark.
func measure(entries []Entry, next Index) (int64, error) {
	size := int64(len(entries)+1) * frameHeaderSize
	for n, e := range entries {
		if want := next + Index(n); e.Index != want {
			return 0, fmt.Errorf("cannot append entry %d to the journal: the next index is %d", e.Index, want)
		}
		var length int64
		for _, part := range e.Data {
			length += int64(len(part))
		}
		if length > MaxEntryBytes {
			return 0, fmt.Errorf("cannot append entry %d to the journal: it has %d bytes and the limit is %d", e.Index, length, MaxEntryBytes)
		}
		size += length
	}
	return size, nil
}

// undoWrite durably removes what a failed write left, as whole frames may be
// among it.
func (j *Journal) undoWrite(at tip, cause error) error {
	if err := at.segment.file.Truncate(at.end); err != nil {
		return j.stop(fmt.Errorf("undo a failed write (%s): %w", cause.Error(), err))
	}
	j.writer.reset(at.segment.file, at.end, at.end, at.last)
	if err := j.sync(true); err != nil {
		return err
	}
	// The mark is gone, and a new one would need space. The journal is whole without the note.
	_ = at.segment.writeNote(note{synced: at.last, end: at.end})
	return fmt.Errorf("append to the journal: %w", cause)
}
