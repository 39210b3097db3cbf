package journal

import (
	"crypto/rand"
	"errors"
	"fmt"
	"path"
	"slices"

	"github.com/fanlog/fanlog/internal/storage/disk"
)

// What startSegment does with the entries before the new segment's first.
const (
	keepEarlier = true
	dropEarlier = false
)

// startSegment makes the journal go on at next, in a new file, and returns the
// segments that this leaves outside the chain. The caller holds j.writing, and
// j.trimming too if there can be any.
func (j *Journal) startSegment(next Index, keep bool) (dropped []*segment, err error) {
	if err := j.sync(false); err != nil {
		return nil, err
	}
	j.mu.Lock()
	newest := j.segments[len(j.segments)-1]
	h := header{number: newest.number + 1, first: next}
	for _, s := range j.segments {
		if keep && s.first < next {
			h.previous = s.number
		}
	}
	j.mu.Unlock()

	s, err := j.createSegment(h)
	if err != nil {
		return nil, fmt.Errorf("start a journal file: %w", err)
	}
	// The journal is whole without the note, and the step above cannot be undone.
	_ = newest.writeNote(note{synced: newest.first - 1, end: framesStart, continued: true})

	j.mu.Lock()
	defer j.mu.Unlock()
	kept := 0
	for ; kept < len(j.segments) && j.segments[kept].number <= h.previous; kept++ {
		j.segments[kept].endBefore(next)
	}
	dropped = slices.Clone(j.segments[kept:])
	j.segments = append(slices.Delete(j.segments, kept, len(j.segments)), s)
	j.last, j.synced = next-1, next-1
	if kept == 0 {
		j.first = next
	}
	return dropped, nil
}

// createSegment durably makes an empty segment, and points the writer at it.
func (j *Journal) createSegment(h header) (*segment, error) {
	var random [8]byte
	_, _ = rand.Read(random[:]) // It cannot fail.
	h.salt = salt(le.Uint64(random[:]))

	from, file, err := j.takeFile()
	if err != nil {
		return nil, err
	}
	name := path.Join(j.dir, h.number.name(segmentSuffix))
	length, err := format(file, h)
	if err == nil {
		err = j.disk.Rename(from, name)
	}
	if errors.Is(err, disk.ErrFull) {
		// The file never joined the journal, which is as it was.
		return nil, errors.Join(err, file.Close(), j.disk.Remove(from))
	}
	if err == nil {
		err = j.disk.SyncDir(j.dir)
	}
	if err != nil {
		return nil, j.stop(errors.Join(err, file.Close()))
	}
	j.writer.reset(file, framesStart, length, h.first-1)
	return &segment{header: h, file: file, path: j.disk.Path(name), base: h.first, offsets: []int64{framesStart}}, nil
}

// format makes file an empty segment, syncs it, and returns its length.
func format(file disk.File, h header) (int64, error) {
	stale, err := file.Size()
	if err != nil {
		return 0, err
	}
	b := make([]byte, framesStart)
	copy(b, h.encode())
	copy(b[noteStart:], note{synced: h.first - 1, end: framesStart, stale: stale}.encode())
	b = frame{index: h.first, synced: h.first - 1, mark: true}.appendHeader(b, h.salt)
	if _, err := file.WriteAt(b, 0); err != nil {
		return 0, err
	}
	return max(stale, int64(len(b))), file.Sync()
}
