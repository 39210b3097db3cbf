package journal

import (
	"errors"
	"fmt"
	"io"
	"sort"
)

// Read returns entry i, synced or not, in bytes that are the caller's to keep.
func (j *Journal) Read(i Index) (Entry, error) {
	at, err := j.locate(i)
	for err == nil {
		e, failure := at.read(i)
		if failure == nil {
			return e, nil
		}
		// A trim may have taken the file away in the middle of the read.
		tried := at.segment
		at, err = j.locate(i)
		if at.segment == tried {
			return Entry{}, failure
		}
	}
	return Entry{}, err
}

// location is where an entry's frame lies. For an entry that Open skipped only
// the segment is known.
type location struct {
	segment    *segment
	start, end int64
}

func (j *Journal) locate(i Index) (location, error) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.closed {
		return location{}, ErrClosed
	}
	if i < j.first || i > j.last {
		return location{}, fmt.Errorf("%w: %d is outside %d to %d", ErrNotFound, i, j.first, j.last)
	}
	s := j.segments[sort.Search(len(j.segments), func(n int) bool { return j.segments[n].first > i })-1]
	if i < s.base {
		return location{segment: s}, nil
	}
	return location{s, s.offsets[i-s.base], s.offsets[i-s.base+1]}, nil
}

func (at location) read(i Index) (_ Entry, err error) {
	s := at.segment
	if at.end == 0 {
		at, err = s.locateSkipped(i)
		if err != nil {
			return Entry{}, err
		}
	}
	b := make([]byte, at.end-at.start)
	n, err := s.file.ReadAt(b, at.start)
	if err != nil && !errors.Is(err, io.EOF) {
		return Entry{}, fmt.Errorf("read journal entry %d: %w", i, err)
	}
	e, ok := parseEntry(b[:n], s.salt, i)
	if !ok {
		return Entry{}, s.badEntry(i, at.start)
	}
	return e, nil
}

func (s *segment) locateSkipped(i Index) (location, error) {
	s.skipped.Lock()
	defer s.skipped.Unlock()
	if s.skipped.offsets == nil {
		w, err := s.walk(s.first, framesStart, lastIndex, lastIndex)
		if err != nil {
			return location{}, err
		}
		s.skipped.offsets = w.offsets
	}
	offsets := s.skipped.offsets
	if found := Index(len(offsets) - 1); i >= s.first+found {
		return location{}, s.badEntry(s.first+found, offsets[found])
	}
	return location{s, offsets[i-s.first], offsets[i-s.first+1]}, nil
}
