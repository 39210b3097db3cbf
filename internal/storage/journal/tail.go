package journal

import (
	"bytes"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"path"

	"github.com/fanlog/fanlog/internal/storage/disk"
)

// tail is the uncertain end of the newest segment.
type tail struct {
	unsynced int64  // where the entries start that may not be durable
	torn     []byte // what follows the entries, other than zeros and stale bytes
	tornAt   int64
}

// verifyNewest finds where the journal ends, and makes sure that nothing says
// it went further. Applied is an index that is known to have been synced.
func (s *segment) verifyNewest(applied Index) (tail, error) {
	if s.note.continued {
		return tail{}, damaged(s.path, "the file that follows it, %s, is missing", (s.number + 1).name(segmentSuffix))
	}
	size, start := s.end(), int64(framesStart)
	s.base = s.first
	if s.note.synced <= applied && s.note.end <= size {
		s.base, start = s.note.synced+1, s.note.end
	}
	r, err := s.walk(s.base, start, lastIndex, applied)
	if err != nil {
		return tail{}, err
	}
	s.offsets = r.offsets

	rest := make([]byte, size-s.end())
	if _, err := io.ReadFull(io.NewSectionReader(s.file, s.end(), size), rest); err != nil {
		return tail{}, err
	}
	frames, declared := findFrames(rest, s.salt)
	synced := max(applied, s.note.synced, r.synced, declared, s.first-1)
	if synced >= s.next() || s.hasFlippedBit(rest) {
		return tail{}, s.badEntry(s.next(), s.end())
	}

	var harmless int64
	if startsWithMark(rest, s.salt, s.next()) {
		harmless = frameHeaderSize
		if _, whole := parseFrame(rest, s.salt); frames == 0 || whole && frames == 1 {
			harmless = min(max(harmless, s.note.stale-s.end()), int64(len(rest)))
		}
	}
	return tail{
		unsynced: s.offsets[synced+1-s.base],
		torn:     bytes.TrimRight(rest[harmless:], "\x00"),
		tornAt:   s.end() + harmless,
	}, nil
}

// findFrames counts the good headers anywhere in b, and returns the last index
// that any of them declares synced.
func findFrames(b []byte, s salt) (count int, synced Index) {
	pattern := le.AppendUint64(nil, uint64(s))
	for at := bytes.Index(b, pattern); at >= 0; at = bytes.Index(b, pattern) {
		if f, ok := parseFrame(b[at:], s); ok {
			count++
			synced = max(synced, f.synced)
		}
		b = b[at+1:]
	}
	return count, synced
}

// mend makes the newest file hold, durably, its entries and nothing after them:
// a frame left beyond the end could later line up with new ones.
func (j *Journal) mend(t tail) error {
	s := j.segments[len(j.segments)-1]
	if len(t.torn) > 0 {
		if err := j.setAside(s, t); err != nil {
			return err
		}
	}
	if err := s.file.Truncate(s.end()); err != nil {
		return err
	}
	// After a failed sync the system keeps pages that it could not write and
	// calls them clean. Only writing them again makes a sync cover them.
	unsynced := io.NewSectionReader(s.file, t.unsynced, s.end()-t.unsynced)
	if _, err := io.Copy(io.NewOffsetWriter(s.file, t.unsynced), unsynced); err != nil {
		return err
	}
	if err := s.file.Sync(); err != nil {
		return err
	}
	j.last, j.synced = s.next()-1, s.next()-1
	j.writer.reset(s.file, s.end(), s.end(), j.synced)
	if n := (note{synced: j.last, end: s.end()}); n != s.note {
		return s.writeNote(n)
	}
	return nil
}

// setAside copies a torn tail to a file of its own. A full disk must not keep
// the broker from starting, as only a running broker can make space.
func (j *Journal) setAside(s *segment, t tail) error {
	// The checksum keeps apart different tears at the same place.
	suffix := fmt.Sprintf("-%d-%08x.torn", t.tornAt, crc32.Checksum(t.torn, castagnoli))
	name := path.Join(j.dir, s.number.name(suffix))
	log := j.options.Logger.With("file", s.path, "position", t.tornAt, "bytes", len(t.torn), "last_entry", uint64(s.next()-1))
	err := disk.WriteFile(j.disk, name, t.torn)
	switch {
	case err == nil:
		log.Warn("cut a torn tail from the journal", "saved_as", j.disk.Path(name))
	case errors.Is(err, disk.ErrFull):
		log.Warn("cut a torn tail from the journal; the disk has no room for a copy")
		return nil
	}
	return err
}
