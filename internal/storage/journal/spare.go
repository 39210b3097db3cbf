package journal

import (
	"errors"
	"path"

	"github.com/fanlog/fanlog/internal/storage/disk"
)

// Trimmed files are kept as spares and written over, since a sync of blocks
// that already exist is much quicker than one that grows a file. Only a journal
// that fills whole segments ever has any.
const maxSpares = 16

// takeFile opens a spare, or else a new file.
func (j *Journal) takeFile() (name string, file disk.File, err error) {
	name, open := path.Join(j.dir, freshName), j.disk.Create
	j.mu.Lock()
	if n := len(j.spares); n > 0 {
		name, open = j.spares[n-1], j.disk.Open
		j.spares = j.spares[:n-1]
	}
	j.mu.Unlock()
	file, err = open(name)
	return name, file, err
}

// retire disposes of segments that have left the chain, keeping some if there
// are fewer than limit spares. The caller holds j.trimming.
func (j *Journal) retire(segments []*segment, limit int) error {
	j.mu.Lock()
	room := limit - len(j.spares)
	j.mu.Unlock()

	var spares []string
	var failures error
	for _, s := range segments {
		size, err := s.file.Size()
		failures = errors.Join(failures, err, s.file.Close())
		name := path.Join(j.dir, s.number.name(segmentSuffix))
		spare := path.Join(j.dir, s.number.name(spareSuffix))
		useful := len(spares) < room && j.options.SegmentBytes/2 <= size && size/2 <= j.options.SegmentBytes
		if useful && j.disk.Rename(name, spare) == nil {
			spares = append(spares, spare)
		} else {
			failures = errors.Join(failures, j.disk.Remove(name))
		}
	}
	if len(spares) == 0 {
		return failures
	}
	// A file must have lost its old name for good before it gets a new header.
	if err := j.disk.SyncDir(j.dir); err != nil {
		return j.stop(err)
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	j.spares = append(j.spares, spares...)
	return failures
}

func (j *Journal) removeSpares() error {
	j.mu.Lock()
	spares := j.spares
	j.spares = nil
	j.mu.Unlock()
	var err error
	for _, name := range spares {
		err = errors.Join(err, j.disk.Remove(name))
	}
	return err
}
