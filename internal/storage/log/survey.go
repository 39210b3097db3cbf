package log

import (
	"cmp"
	"errors"
	"fmt"
	"iter"
	"maps"
	"math"
	"path"
	"slices"
	"sort"
	"strings"

	"github.com/fanlog/fanlog/internal/storage/disk"
	"github.com/fanlog/fanlog/internal/storage/record"
	"github.com/fanlog/fanlog/internal/storage/state"
)

// Survey is what a reading of every block and index of closed logs has found.
// Nothing on the disk is changed until [Survey.Mend].
type Survey struct {
	// Damage and Notes are sentences, for what is wrong and what is only unusual.
	Damage, Notes []string
	// Unaccounted says that the saved list of segments does not fit the files.
	Unaccounted bool
	// Records counts the sound ones, and Newest has their latest time and serial.
	Records int64
	Newest  record.Stamp

	logs      recovery
	adopt     bool
	advance   func(bytes int64) error
	found     map[*segment]*findings
	unsaved   []unsavedBytes
	strayKeys [][]byte
}

// findings are those of one segment.
type findings struct {
	held       []stretch // the sound records, ascending
	slots      slotList
	references int64
	length     int64 // of the file, or -1 if it is missing
	damaged    bool
	badIndex   bool
}

type stretch struct{ from, to record.Offset }

// unsavedBytes is the part of a file that was written after the checkpoint.
type unsavedBytes struct {
	name string
	from int64
}

// Inspect surveys the logs of the checkpoint in saved. With adopt, that is known
// to have lost records, and the files decide what the logs hold. It tells advance
// of the bytes that it has read, and ends with any error of that.
func Inspect(d disk.Disk, saved state.Reader, adopt bool, advance func(bytes int64) error) (*Survey, error) {
	s := &Survey{logs: newRecovery(d, Options{}), adopt: adopt, advance: advance, found: map[*segment]*findings{}}
	if err := s.run(saved); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

// Close closes the files that the survey has open.
func (s *Survey) Close() error { return s.logs.Close() }

func (s *Survey) run(saved state.Reader) error {
	if !s.logs.loadPartitions(saved) {
		return errUnintelligible
	}
	folders, err := findFolders(s.logs.disk)
	if err != nil {
		return err
	}
	for _, folder := range folders {
		if s.adopt && s.logs.known[folder.source] == nil {
			s.logs.known[folder.source] = &Partition{store: s.logs.Store, source: folder.source, folder: folder.name}
		}
	}
	if err := s.loadSegments(saved); err != nil {
		return err
	}
	for _, folder := range folders {
		if err := s.findFiles(folder); err != nil {
			return err
		}
	}
	for _, p := range s.partitions() {
		for i, seg := range p.segments {
			limit := record.Offset(math.MaxInt64)
			if i+1 < len(p.segments) {
				limit = p.segments[i+1].base
			}
			if err := s.inspect(seg, limit); err != nil {
				return err
			}
			p.end.Store(int64(max(p.End(), seg.end)))
		}
	}
	return saved.Err()
}

// partitions returns those that have not been dropped, sorted.
func (s *Survey) partitions() []*Partition {
	live := slices.DeleteFunc(slices.Collect(maps.Values(s.logs.known)), func(p *Partition) bool { return p.dropped.Load() })
	slices.SortFunc(live, func(a, b *Partition) int { return slices.Compare(partitionKey(a.source), partitionKey(b.source)) })
	return live
}

func (s *Survey) loadSegments(saved state.Reader) error {
	for key, value := range saved.Scan(state.Segments.Key(), state.Segments.Key()) {
		if len(key) != segmentKeySize {
			return errUnintelligible
		}
		src := sourceOfKey(key)
		p := cmp.Or(s.logs.known[src], &Partition{})
		seg, ok := p.decodeSegment(key, value)
		switch {
		case !ok:
			return errUnintelligible
		case p.store == nil || p.dropped.Load() && !seg.gone.Load():
			s.unaccounted("offsets %d to %d are listed for partition %d of log %d, which does not exist", seg.base, seg.end-1, src.Partition, src.Log)
			s.strayKeys = append(s.strayKeys, key)
		case seg.gone.Load():
			s.logs.deletions[string(key)] = &deletion{partition: p, segment: seg}
		default:
			p.segments = append(p.segments, seg)
		}
	}
	return nil
}

// findFiles looks for the segments in a folder that the checkpoint does not list.
func (s *Survey) findFiles(folder foundFolder) error {
	p := s.logs.known[folder.source]
	if p != nil && (p.dropped.Load() || p.folder != folder.name) {
		return nil
	}
	names, err := disk.Names(s.logs.disk, folder.name)
	for _, name := range names {
		base, ours := parseSegmentFile(name)
		name = path.Join(folder.name, name)
		switch {
		case !ours || !strings.HasSuffix(name, logSuffix) || s.logs.deletions[string(segmentKey(folder.source, base))] != nil:
		case p != nil && p.segmentOf(base) != nil:
		case s.adopt:
			at := sort.Search(len(p.segments), func(i int) bool { return p.segments[i].base > base })
			p.segments = slices.Insert(p.segments, at, &segment{partition: p, stem: segmentStem(p.folder, base), base: base, shape: shape{end: base}})
		case p == nil || base >= p.End():
			s.unsaved = append(s.unsaved, unsavedBytes{name, 0})
		default:
			s.unaccounted("%s is not among the saved segments", s.logs.disk.Path(name))
		}
	}
	return err
}

func (s *Survey) damage(format string, args ...any) {
	s.Damage = append(s.Damage, fmt.Sprintf(format, args...))
}

func (s *Survey) unaccounted(format string, args ...any) {
	s.Unaccounted = true
	s.damage(format, args...)
}

// Refer notes a reference to each of n offsets from o on, for [Survey.CheckPins].
func (s *Survey) Refer(src record.Source, o record.Offset, n int) {
	p := cmp.Or(s.logs.known[src], &Partition{})
	for end := o + record.Offset(n); o < end; {
		seg := p.segmentOf(o)
		if seg == nil {
			s.Unaccounted = true // The queue that has the reference is reported.
			return
		}
		s.found[seg].references += int64(min(end, seg.end) - o)
		o = seg.end
	}
}

// CheckPins compares each segment's count of references with those noted.
func (s *Survey) CheckPins() {
	for _, p := range s.partitions() {
		for _, seg := range p.segments {
			if references := s.found[seg].references; references != seg.pins {
				s.unaccounted("%s counts %d references, but the queues have %d", s.logs.disk.Path(seg.stem+logSuffix), seg.pins, references)
			}
		}
	}
}

// Held yields the first offset and the length of each stretch of sound records
// among the n from o on.
func (s *Survey) Held(src record.Source, o record.Offset, n int) iter.Seq2[record.Offset, int] {
	return func(yield func(record.Offset, int) bool) {
		segments, end := cmp.Or(s.logs.known[src], &Partition{}).segments, o+record.Offset(n)
		i := sort.Search(len(segments), func(i int) bool { return segments[i].end > o })
		for ; i < len(segments) && segments[i].base < end; i++ {
			held := s.found[segments[i]].held
			j := sort.Search(len(held), func(j int) bool { return held[j].to > o })
			for ; j < len(held) && held[j].from < end; j++ {
				if from := max(o, held[j].from); !yield(from, int(min(end, held[j].to)-from)) {
					return
				}
			}
		}
	}
}

// End returns the offset after those that a partition was found to have.
func (s *Survey) End(src record.Source) record.Offset {
	return cmp.Or(s.logs.known[src], &Partition{}).End()
}

// Summary describes one log.
type Summary struct {
	// Name is the one that its folder shows.
	Name string
	// Partitions is how many were found, and Width one more than the highest.
	Partitions, Width int
	Dropped           bool
}

// Logs describes the logs that were found.
func (s *Survey) Logs() map[record.LogID]Summary {
	logs := map[record.LogID]Summary{}
	for src, p := range s.logs.known {
		l := logs[src.Log]
		logs[src.Log] = Summary{
			Name:       logFolderName.ReplaceAllString(path.Base(path.Dir(p.folder)), ""),
			Partitions: l.Partitions + 1, Width: max(l.Width, int(src.Partition)+1), Dropped: l.Dropped || p.dropped.Load(),
		}
	}
	return logs
}
