package log

import (
	"cmp"
	"errors"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/storage/disk"
	"github.com/fanlog/fanlog/internal/storage/record"
	"github.com/fanlog/fanlog/internal/storage/state"
)

// Open returns the logs as of the checkpoint in saved. It cuts off and removes
// what came later, but changes nothing until it has found every saved segment in
// full. With [Options.Replicas], what a segment lacks is damage to be mended instead.
// It reads a segment's blocks only to replace a missing index.
func Open(d disk.Disk, saved state.Reader, o Options) (*Store, error) {
	r := newRecovery(d, o)
	if err := r.run(saved); err != nil {
		return nil, errors.Join(err, r.Close())
	}
	return r.Store, nil
}

var errUnintelligible = api.ErrDamaged.Withf("the saved list of segments cannot be understood: restore the data folder from a backup")

type recovery struct {
	*Store
	known    map[record.Source]*Partition // dropped ones too
	segments []*segment
	overlong []*segment
	short    []*segment      // or missing
	touched  map[string]bool // folders to sync
}

func newRecovery(d disk.Disk, o Options) recovery {
	return recovery{Store: newStore(d, o), known: map[record.Source]*Partition{}, touched: map[string]bool{}}
}

// load lists a checkpoint's partitions and segments, in the order of their keys. It reads no file.
func (r *recovery) load(saved state.Reader) error {
	if r.loadPartitions(saved) && r.loadSegments(saved) {
		return saved.Err()
	}
	return cmp.Or[error](saved.Err(), errUnintelligible)
}

func (r *recovery) run(saved state.Reader) error {
	if err := r.load(saved); err != nil {
		return err
	}
	spentPins := map[*segment]int64{}
	for _, seg := range r.segments {
		if err := r.measure(seg); err != nil {
			return err
		}
		if seg.spent() {
			spentPins[seg] = seg.pins
		}
	}
	r.spent.update(spentPins)

	for _, seg := range r.overlong {
		if err := r.files.use(seg.stem+logSuffix, mustExist, func(f disk.File) error { return f.Truncate(seg.size) }); err != nil {
			return err
		}
	}
	for _, seg := range r.short {
		if err := r.lengthen(seg); err != nil {
			return err
		}
	}
	var deletions []*deletion
	for _, key := range slices.Sorted(maps.Keys(r.deletions)) {
		deletions = append(deletions, r.deletions[key])
	}
	if err := r.carryOut(deletions); err != nil {
		return err
	}
	return r.sweep()
}

func (r *recovery) loadPartitions(saved state.Reader) bool {
	for key, value := range saved.Scan(state.Partitions.Key(), state.Partitions.Key()) {
		if len(key) == len(highestLogKey()) {
			var highest int64
			if _, ok := decodeNumbers(value, &highest); !ok {
				return false
			}
			r.highestLog = record.LogID(highest)
			continue
		}
		p, ok := r.decodePartition(key, value)
		if !ok {
			return false
		}
		r.known[p.source] = p
		if p.dropped.Load() {
			r.deletions[string(key)] = &deletion{partition: p}
		} else {
			r.partitions.bySource[p.source] = p
		}
	}
	return true
}

func (r *recovery) loadSegments(saved state.Reader) bool {
	for key, value := range saved.Scan(state.Segments.Key(), state.Segments.Key()) {
		if len(key) != segmentKeySize || r.known[sourceOfKey(key)] == nil {
			return false
		}
		p := r.known[sourceOfKey(key)]
		seg, ok := p.decodeSegment(key, value)
		if !ok {
			return false
		}
		if seg.gone.Load() {
			r.deletions[string(key)] = &deletion{partition: p, segment: seg}
			continue
		}
		p.segments, p.hasFolder = append(p.segments, seg), true
		p.pinned.Add(seg.pins)
		r.segments = append(r.segments, seg)
	}
	return true
}

// measure compares a segment's file with its saved length.
func (r *recovery) measure(seg *segment) error {
	const remedy = `put it back, restore a backup, or run "fanlog check --repair"; nothing has been changed`
	name, want := seg.stem+logSuffix, seg.fileSize()
	size, err := r.fileLength(name)
	if err != nil || size == want {
		return err
	}
	if seg.sealed {
		edition, rewritten, err := seg.readTrailer(size)
		if err != nil {
			return err
		}
		if rewritten { // after the checkpoint, so the new name may not be durable yet
			seg.size, seg.written, seg.edition = size-trailerSize, size-trailerSize, edition
			seg.markChanged()
			r.touched[seg.partition.folder] = true
			return nil
		}
	}
	switch {
	case size > want && seg.edition == 0:
		r.overlong = append(r.overlong, seg)
	case size <= want && r.replicas != nil:
		r.short = append(r.short, seg)
	case size < 0:
		return api.ErrDamaged.Withf("%s is missing, with offsets %d to %d: %s", r.disk.Path(name), seg.base, seg.end-1, remedy)
	default:
		return api.ErrDamaged.Withf("%s has %d bytes and should have %d: %s", r.disk.Path(name), size, want, remedy)
	}
	return nil
}

// lengthen fills up a short or missing file with zeros, and lists those as damage.
func (r *recovery) lengthen(seg *segment) error {
	if err := disk.MakeDurableFolder(r.disk, seg.partition.folder); err != nil {
		return err
	}
	r.touched[seg.partition.folder] = true
	if err := r.files.use(seg.stem+logSuffix, orCreate, func(f disk.File) error { return f.Truncate(seg.fileSize()) }); err != nil {
		return err
	}
	damaged, _, err := seg.findDamage()
	for _, e := range damaged {
		r.noteDamage(seg, e)
	}
	return errors.Join(err, view{seg.shape, seg, r.Store}.restoreTrailer())
}

// sweep removes what was made after the checkpoint, which replay will make again.
// Whatever else it cannot account for, it leaves.
func (r *recovery) sweep() error {
	folders, err := findFolders(r.disk)
	if err != nil {
		return err
	}
	var later []string
	for _, found := range folders {
		p := r.partitions.bySource[found.source]
		switch {
		case p != nil && p.folder == found.name:
			if err := r.sweepPartition(p); err != nil {
				return err
			}
		case p == nil && r.isLater(found):
			later = append(later, found.name)
		default:
			r.logger.Warn("left alone a folder that belongs to no log", "folder", r.disk.Path(found.name))
		}
	}
	return r.removeFolders(later, r.touched)
}

// isLater reports whether an unknown folder is that of a newer log, or of a
// partition that a known log has gained.
func (r *recovery) isLater(found foundFolder) bool {
	first := r.partitions.bySource[record.Source{Log: found.source.Log}]
	return found.source.Log > r.highestLog || first != nil && path.Dir(first.folder) == path.Dir(found.name)
}

func (r *recovery) sweepPartition(p *Partition) error {
	names, err := r.disk.List(p.folder)
	if err != nil {
		return err
	}
	for _, name := range names {
		base, ours := parseSegmentFile(name)
		if !ours {
			continue
		}
		if base >= p.End() || strings.HasSuffix(name, draftSuffix) {
			if err := r.files.remove(path.Join(p.folder, name)); err != nil {
				return err
			}
			r.touched[p.folder] = true
		} else if seg := p.segmentOf(base); seg == nil || seg.base != base {
			r.logger.Warn("left alone a file that belongs to no segment", "file", r.disk.Path(path.Join(p.folder, name)))
		}
	}
	for _, seg := range p.segments {
		_, hasOffsets := slices.BinarySearch(names, path.Base(seg.stem)+offsetsSuffix)
		_, hasTimes := slices.BinarySearch(names, path.Base(seg.stem)+timesSuffix)
		if !hasOffsets || !hasTimes {
			if _, err := (view{seg.shape, seg, r.Store}).repairIndexes(); err != nil {
				return err
			}
		}
	}
	return nil
}

// fileLength returns -1 for a file that is missing.
func (s *Store) fileLength(name string) (length int64, err error) {
	err = s.files.use(name, mustExist, func(f disk.File) (err error) {
		length, err = f.Size()
		return err
	})
	if errors.Is(err, fs.ErrNotExist) {
		return -1, nil
	}
	return length, err
}
