package journal

import (
	"path"
	"slices"

	"github.com/fanlog/fanlog/internal/storage/disk"
)

// Open opens the journal in dir, or starts one at index 1.
//
// Applied is the last index that the caller's saved state covers, or 0. The
// journal is damaged if it ends before applied or begins after applied+1.
// Entries after applied are verified now, and the others when they are read.
// Nothing is changed until all is verified, and every entry of the returned
// journal is durable.
func Open(d disk.Disk, dir string, applied Index, o Options) (*Journal, error) {
	j := &Journal{disk: d, dir: path.Clean(dir), options: o.withDefaults()}
	if err := j.open(applied); err != nil {
		_ = closeAll(j.segments) // Err is the cause to report.
		return nil, err
	}
	return j, nil
}

func (j *Journal) open(applied Index) error {
	leftovers, err := j.openChain()
	if err != nil {
		return err
	}
	if len(j.segments) == 0 {
		return j.begin(applied)
	}
	t, err := j.verify(applied)
	if err != nil {
		return err
	}

	// The last process may have died before it synced the names that were just
	// relied on.
	if err := j.syncFolders(); err != nil {
		return err
	}
	for _, name := range leftovers {
		if err := j.disk.Remove(path.Join(j.dir, name)); err != nil {
			return err
		}
	}
	if err := j.mend(t); err != nil {
		return err
	}
	if j.last < applied {
		return j.Reset(applied + 1)
	}
	return nil
}

// openChain opens the newest segment and those that lead to it, and finds the
// spares. It returns the journal's other files, and ignores those of strangers.
func (j *Journal) openChain() (leftovers []string, err error) {
	names, err := disk.Names(j.disk, j.dir)
	if err != nil {
		return nil, err
	}
	for _, name := range slices.Backward(names) {
		if _, ok := parseName(name, spareSuffix); ok {
			j.spares = append(j.spares, path.Join(j.dir, name))
		}
		number, isSegment := parseName(name, segmentSuffix)
		if isSegment && (len(j.segments) == 0 || j.segments[0].previous == number) {
			s, err := openSegment(j.disk, j.dir, number)
			if err != nil {
				return nil, err
			}
			j.segments = slices.Insert(j.segments, 0, s)
		} else if isSegment || name == freshName {
			leftovers = append(leftovers, name)
		}
	}
	return leftovers, nil
}

// checkUnused judges a journal that has no segments.
func (j *Journal) checkUnused(applied Index) error {
	if len(j.spares) > 0 {
		return damaged(j.disk.Path(j.dir), "it has been used, but its %s files are missing", segmentSuffix)
	}
	if applied > 0 && !j.options.Replicated {
		return damaged(j.disk.Path(j.dir), "it has no %s files, but the state covers entry %d", segmentSuffix, applied)
	}
	return nil
}

func (j *Journal) begin(applied Index) error {
	if err := j.checkUnused(applied); err != nil {
		return err
	}
	if err := j.disk.MkdirAll(j.dir); err != nil {
		return err
	}
	if err := j.syncFolders(); err != nil {
		return err
	}
	s, err := j.createSegment(header{number: 1, first: applied + 1})
	if err != nil {
		return err
	}
	j.segments, j.first, j.last, j.synced = []*segment{s}, applied+1, applied, applied
	return nil
}

func (j *Journal) syncFolders() error {
	for dir := j.dir; ; dir = path.Dir(dir) {
		if err := j.disk.SyncDir(dir); err != nil || dir == "." {
			return err
		}
	}
}

// verify locates and checks the entries after applied. It writes nothing.
func (j *Journal) verify(applied Index) (tail, error) {
	oldest := j.segments[0]
	if oldest.first-1 > applied {
		return tail{}, damaged(oldest.path, "it begins at entry %d, but the state covers only entry %d, so an earlier file is missing or the state is old", oldest.first, applied)
	}
	j.first = oldest.first
	for n, later := range j.segments[1:] {
		if err := j.segments[n].verifyBefore(later.first, applied); err != nil {
			return tail{}, err
		}
	}
	newest := j.segments[len(j.segments)-1]
	if j.options.Replicated {
		// A snapshot vouches for nothing in this node's files.
		applied = min(applied, newest.note.synced)
	}
	return newest.verifyNewest(applied)
}

// verifyBefore checks a segment that is followed by one that begins at next.
func (s *segment) verifyBefore(next, applied Index) error {
	s.base = next
	if next-1 <= applied {
		return nil
	}
	r, err := s.walk(s.first, framesStart, next, applied)
	if err != nil {
		return err
	}
	s.base, s.offsets = s.first, r.offsets
	if s.next() != next {
		return s.badEntry(s.next(), s.end())
	}
	return nil
}
