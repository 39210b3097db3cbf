package log

import (
	"errors"
	"maps"
	"slices"

	"github.com/fanlog/fanlog/internal/storage/disk"
	"github.com/fanlog/fanlog/internal/storage/record"
	"github.com/fanlog/fanlog/internal/storage/state"
)

// SetAside durably copies a file, from a position on, to where it will be kept.
type SetAside func(name string, from int64) error

// SetAsideUnsaved copies what [Open] would cut, for when no journal can replay it.
func (s *Survey) SetAsideUnsaved(setAside SetAside) error {
	for _, u := range s.unsaved {
		if err := setAside(u.name, u.from); err != nil {
			return err
		}
	}
	return nil
}

// Mend leaves each segment with its sound blocks alone, at their old offsets, and
// puts the list of segments in the state. A mended file is shorter than the old
// state says, so until the new one is committed the logs do not open.
func (s *Survey) Mend(into *state.Store, setAside SetAside) error {
	for _, key := range s.strayKeys {
		into.Delete(key)
	}
	for _, p := range s.partitions() {
		for _, seg := range p.segments {
			if err := s.mend(seg, setAside); err != nil {
				return err
			}
			if seg.end > seg.base {
				into.Put(segmentKey(p.source, seg.base), seg.encode())
			} else if err := s.logs.removeSegment(seg); err != nil {
				return err
			}
		}
		if _, known := into.Get(partitionKey(p.source)); !known && len(p.segments) > 0 {
			p.start.Store(int64(p.segments[0].base))
		}
		into.Put(partitionKey(p.source), p.encode())
		if err := unlessMissing(s.logs.disk.SyncDir(p.folder)); err != nil {
			return err
		}
	}
	for src := range s.logs.known {
		s.logs.highestLog = max(s.logs.highestLog, src.Log)
	}
	into.Put(highestLogKey(), encodeNumbers(int64(s.logs.highestLog)))
	return nil
}

func (s *Survey) mend(seg *segment, setAside SetAside) error {
	f, files := s.found[seg], s.logs.files
	seg.sealed = seg.sealed || f.damaged || s.adopt
	if f.damaged && f.length >= 0 {
		if err := setAside(seg.stem+logSuffix, 0); err != nil {
			return err
		}
	}
	if f.damaged {
		if err := s.keepSoundBlocks(seg, f); err != nil {
			return err
		}
	}
	var unsynced []string
	if s.adopt {
		unsynced = []string{logSuffix}
	}
	if f.damaged || f.badIndex {
		if err := (view{seg.shape, seg, s.logs.Store}).writeSlots(f.slots); err != nil {
			return err
		}
		unsynced = append(unsynced, offsetsSuffix, timesSuffix)
	}
	for _, suffix := range unsynced {
		if err := files.use(seg.stem+suffix, mustExist, disk.File.Sync); err != nil {
			return err
		}
	}
	return nil
}

func (s *Survey) keepSoundBlocks(seg *segment, f *findings) error {
	if err := disk.MakeDurableFolder(s.logs.disk, seg.partition.folder); err != nil {
		return err
	}
	d, v := seg.newDraft(), view{seg.shape, seg, s.logs.Store}
	for e, err := range v.extents() {
		if err != nil {
			return err
		}
		if b := e.decode(); b != nil {
			d.add(b)
		}
	}
	if err := d.finish(0); err != nil {
		return err
	}
	seg.size, seg.written, seg.edition, f.slots = d.size, d.size, 0, d.slots
	files := s.logs.files
	files.forget(seg.stem + draftSuffix)
	files.forget(seg.stem + logSuffix)
	if err := errors.Join(files.remove(seg.stem+offsetsSuffix), files.remove(seg.stem+timesSuffix)); err != nil {
		return err
	}
	return s.logs.disk.Rename(seg.stem+draftSuffix, seg.stem+logSuffix)
}

// Skip leaves n offsets unused for good.
func (p *Partition) Skip(n int64) {
	if seg := p.active(); seg != nil {
		seg.sealed = true
		seg.markChanged()
	}
	p.end.Add(n)
	p.markChanged()
}

// afterHole returns the first offset after o that a segment covers, or else End.
func (p *Partition) afterHole(o record.Offset) record.Offset {
	p.mu.RLock()
	defer p.mu.RUnlock()
	if i := slices.IndexFunc(p.segments, func(seg *segment) bool { return seg.base > o }); i >= 0 {
		return p.segments[i].base
	}
	return p.End()
}

// ClearPins takes back every pin, so that they can be counted afresh.
func (s *Store) ClearPins() {
	for _, p := range s.partitions.bySource {
		p.pinned.Store(0)
		for _, seg := range p.segments {
			seg.pins = 0
			seg.markChanged()
		}
	}
}

// Unneeded visits the records that are stored before their partition's start, and
// that references does not mark: those that checkpoints would let go.
func (s *Store) Unneeded(references func(mark func(record.Source, record.Offset, int)) error, visit func(record.Source, *record.Block) error) error {
	var passed Rewrites
	for p := range maps.Values(s.partitions.bySource) {
		for _, seg := range p.segments {
			if seg.base < p.Start() {
				r := &Rewrite{segment: seg}
				r.Mark(seg.base, 0)
				passed = append(passed, r)
			}
		}
	}
	slices.SortFunc(passed, func(a, b *Rewrite) int { return a.compare(b.segment.partition.source, b.segment.base) })
	if err := references(passed.Mark); err != nil {
		return err
	}
	for _, r := range passed {
		p := r.segment.partition
		for b, err := range (view{r.segment.shape, r.segment, s}).blocks() {
			if err != nil {
				return err
			}
			b = b.Keep(func(i int) bool { return b.Offset(i) < p.Start() && !r.needs(b.Offset(i)) })
			if b.Len() == 0 {
				continue
			}
			if err := visit(p.source, b); err != nil {
				return err
			}
		}
	}
	return nil
}
