package log

import (
	"maps"
	"path"
	"slices"
	"sync/atomic"

	"github.com/fanlog/fanlog/internal/storage/state"
)

// deletion is a segment, or a whole partition, whose files are to go. One
// checkpoint saves it as deleted, the files are removed once that is committed,
// and a later one forgets it. So a crash leaves no file unaccounted for.
type deletion struct {
	partition *Partition
	segment   *segment // nil for the whole partition
	done      atomic.Bool
}

// saveDeletions returns the deletions that are still to be carried out.
func (s *Store) saveDeletions(into *state.Store) (due []*deletion) {
	for _, key := range slices.Sorted(maps.Keys(s.deletions)) {
		d := s.deletions[key]
		switch {
		case d.done.Load():
			into.Delete([]byte(key))
			delete(s.deletions, key)
			continue
		case d.segment != nil:
			into.Put([]byte(key), d.segment.encode())
		default:
			into.Put([]byte(key), d.partition.encode())
		}
		due = append(due, d)
	}
	return due
}

// carryOut durably removes the files of deletions. Those on loan are left for a
// later checkpoint.
func (s *Store) carryOut(deletions []*deletion) error {
	deletions = slices.DeleteFunc(slices.Clone(deletions), s.loans.spare)
	emptied := map[string]bool{}
	var folders []string
	for _, d := range deletions {
		if d.segment == nil {
			folders = append(folders, d.partition.folder)
			continue
		}
		if err := s.removeSegment(d.segment); err != nil {
			return err
		}
		emptied[d.partition.folder] = true
	}
	if err := s.removeFolders(folders, emptied); err != nil {
		return err
	}
	for _, d := range deletions {
		d.done.Store(true)
	}
	return nil
}

func (s *Store) removeSegment(seg *segment) error {
	seg.reading.Lock()
	defer seg.reading.Unlock()
	for _, suffix := range []string{logSuffix, offsetsSuffix, timesSuffix} {
		if err := s.files.remove(seg.stem + suffix); err != nil {
			return err
		}
	}
	return nil
}

// removeFolders removes partitions' folders and the logs' folders that they leave
// empty. Then it syncs what is left of all that was touched, here or before.
func (s *Store) removeFolders(folders []string, touched map[string]bool) error {
	logs := map[string]bool{}
	for _, folder := range folders {
		if err := s.removeFolder(folder); err != nil {
			return err
		}
		touched[folder], logs[path.Dir(folder)] = true, true
	}
	for _, log := range slices.Sorted(maps.Keys(logs)) {
		if err := s.removeFolder(log); err != nil {
			return err
		}
		touched[log], touched[rootFolder] = true, true
	}
	return s.syncEach(slices.Sorted(maps.Keys(touched)), func(folder string) error {
		return s.checkSync(unlessMissing(s.disk.SyncDir(folder)))
	})
}

// removeFolder removes the segments' files in a folder, and the folder too unless
// it holds something else.
func (s *Store) removeFolder(folder string) error {
	names, err := s.disk.List(folder)
	if err != nil {
		return unlessMissing(err)
	}
	empty := true
	for _, name := range names {
		if _, ours := parseSegmentFile(name); !ours {
			empty = false
		} else if err := s.files.remove(path.Join(folder, name)); err != nil {
			return err
		}
	}
	if !empty {
		return nil
	}
	return s.disk.Remove(folder)
}
