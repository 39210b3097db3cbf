package log

import (
	"bytes"
	"errors"
	"iter"
	"math/rand/v2"
	"slices"
)

// scrubStep is about how much a scrub reads at a time.
const scrubStep = 1 << 20

// Scrub verifies every written block once, and lists the damage that it finds. After
// each step it yields how many bytes it has read, and holds nothing meanwhile. It
// leaves the block cache alone.
//
// It begins at any segment, so that a process which is often restarted misses none.
func (s *Store) Scrub() iter.Seq2[int64, error] {
	return func(yield func(int64, error) bool) {
		segments := s.allSegments()
		first := rand.IntN(max(len(segments), 1))
		for _, seg := range slices.Concat(segments[first:], segments[:first]) {
			for c := (scrubCursor{segment: seg}); !c.done; {
				read, err := c.step()
				if !errors.Is(err, ErrGone) && !yield(read, err) {
					return
				}
			}
		}
	}
}

func (s *Store) allSegments() (segments []*segment) {
	s.partitions.RLock()
	defer s.partitions.RUnlock()
	for _, p := range s.partitions.bySource {
		p.mu.RLock()
		segments = append(segments, p.segments...)
		p.mu.RUnlock()
	}
	return segments
}

// scrubCursor is a place in one edition of a segment.
type scrubCursor struct {
	segment *segment
	edition uint32
	at, end mark
	done    bool
}

func (c *scrubCursor) step() (read int64, _ error) {
	c.done = true
	v, err := c.segment.view()
	if err != nil {
		return 0, err
	}
	defer v.close()
	if c.at.position == 0 || c.edition != v.edition {
		c.edition, c.at, c.end = v.edition, v.firstMark(), v.writtenEnd()
	}
	for e, err := range v.walk(c.at, c.end) {
		if err != nil {
			return read, err
		}
		if e.decode() == nil {
			v.store.noteDamage(c.segment, e)
		}
		c.at = mark{offset: e.end, position: e.position + e.size}
		read += e.size
		if read >= scrubStep {
			c.done = false
			return read, nil
		}
	}
	return read, v.restoreTrailer()
}

// restoreTrailer needs no replica, as the state says what the trailer should be.
func (v view) restoreTrailer() error {
	if v.edition == 0 {
		return nil
	}
	name, got, want := v.segment.stem+logSuffix, make([]byte, trailerSize), v.segment.appendTrailer(nil, v.edition, v.size)
	if err := v.store.files.read(name, got, v.size); err != nil || bytes.Equal(got, want) {
		return err
	}
	v.store.logger.Warn("writing a segment's damaged trailer again", "file", v.segment.file())
	if err := v.store.files.write(name, mustExist, want, v.size); err != nil {
		return err
	}
	return v.store.syncFile(name)
}
