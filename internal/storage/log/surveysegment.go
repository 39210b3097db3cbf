package log

import (
	"errors"
	"fmt"

	"github.com/fanlog/fanlog/internal/storage/record"
)

// inspect reads one segment, whose offsets lie before limit.
func (s *Survey) inspect(seg *segment, limit record.Offset) (err error) {
	f, name := &findings{}, seg.stem+logSuffix
	s.found[seg] = f
	f.length, err = s.logs.fileLength(name)
	if err != nil {
		return err
	}
	file := s.logs.disk.Path(name)
	if f.length < 0 {
		f.damaged, seg.size = true, 0
		s.damage("%s is missing, with %s", file, offsets(seg.base, seg.end))
		return nil
	}
	if err := s.fit(seg, f); err != nil {
		return err
	}
	if !s.adopt {
		limit = seg.end
	}
	v := view{seg.shape, seg, s.logs.Store}
	for e, err := range v.walk(v.firstMark(), mark{limit, seg.size, seg.lastTime}) {
		if err := errors.Join(err, s.advance(e.size)); err != nil {
			return err
		}
		f.slots.cover(e.mark, e.position+e.size)
		if b := e.decode(); b != nil {
			s.take(seg, f, b)
			continue
		}
		if e.end == limit {
			e.end = seg.end
		}
		f.damaged = true
		s.damage("%s: %d bytes from byte %d on are bad or missing, with %s", file, e.size, e.position, offsets(e.offset, e.end))
	}
	if f.damaged {
		return nil
	}
	return s.inspectIndexes(seg, f)
}

func offsets(from, to record.Offset) string {
	if to <= from {
		return "no known offset"
	}
	return fmt.Sprintf("offsets %d to %d", from, to-1)
}

// fit works out how much of the file is the segment's blocks.
func (s *Survey) fit(seg *segment, f *findings) error {
	name := seg.stem + logSuffix
	if !seg.hasFiles {
		if err := s.findSecret(seg); err != nil {
			return err
		}
	}
	edition, rewritten, err := seg.readTrailer(f.length)
	switch {
	case err != nil:
		return err
	case rewritten && (s.adopt || seg.sealed):
		seg.size, seg.edition = f.length-trailerSize, edition
	case seg.edition != 0:
		f.damaged = true
		s.damage("%s has %d bytes and no trailer, and should have %d", s.logs.disk.Path(name), f.length, seg.size+trailerSize)
	case s.adopt:
		seg.size = max(seg.size, f.length)
	case f.length > seg.size:
		s.unsaved = append(s.unsaved, unsavedBytes{name, seg.size})
	}
	seg.written = seg.size
	return nil
}

// findSecret works back from the first header of a file that the state does not
// know. What follows that block must agree, or else nothing in the file is sound.
func (s *Survey) findSecret(seg *segment) error {
	data := make([]byte, record.MaxHeaderSize)
	if err := s.logs.files.read(seg.stem+logSuffix, data, 0); err != nil {
		return err
	}
	salt, _ := record.SaltOf(data)
	first, ok := record.ParseHeader(data, salt)
	if !ok {
		return nil
	}
	next := int64(first.Size + first.BodySize)
	if err := s.logs.files.read(seg.stem+logSuffix, data, next); err != nil {
		return err
	}
	seg.secret = uint32(salt)
	_, followed := record.ParseHeader(data, seg.salt(next))
	_, rewritten := seg.parseTrailer(data[:trailerSize], next)
	// A first block that starts where the file's name says has that for a witness.
	if !followed && !rewritten && first.Base != seg.base {
		seg.secret = ^seg.secret
	}
	return nil
}

func (s *Survey) take(seg *segment, f *findings, b *record.Block) {
	if !seg.hasFiles && len(f.held) == 0 {
		seg.firstTime = b.Time
	}
	seg.end, seg.lastTime = max(seg.end, b.End()), max(seg.lastTime, b.Time)
	s.Records += int64(b.Len())
	s.Newest.Time, s.Newest.Serial = max(s.Newest.Time, b.Time), max(s.Newest.Serial, b.Serial)
	for i := range b.Len() {
		if o, last := b.Offset(i), len(f.held)-1; last >= 0 && f.held[last].to == o {
			f.held[last].to++
		} else {
			f.held = append(f.held, stretch{o, o + 1})
		}
	}
}

// inspectIndexes compares each slot with the block that it should mark.
func (s *Survey) inspectIndexes(seg *segment, f *findings) error {
	v := view{seg.shape, seg, s.logs.Store}
	for slot, want := range f.slots.marks {
		got, err := v.readMark(int64(slot), true)
		if err != nil && !errors.Is(err, errBadIndex) {
			return err
		}
		f.badIndex = err != nil || got != want
		if !f.badIndex {
			continue
		}
		finding := fmt.Sprintf("%s: slot %d of its indexes is bad or missing, which loses nothing", s.logs.disk.Path(seg.stem+logSuffix), slot)
		if seg.edition != 0 || s.adopt { // such indexes were never promised to be on disk
			s.Notes = append(s.Notes, finding)
		} else {
			s.damage("%s", finding)
		}
		break
	}
	return nil
}
