package state

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"runtime/debug"

	"github.com/fanlog/fanlog/internal/storage/disk"
)

// bbolt reuses the pages of deleted keys, but never gives them back. So once most of the
// file is free, what is left is copied to a new one, which then takes its name.

// minShrinkBytes spares the files that merges fill and empty all the time.
const minShrinkBytes = 8 << 20

// MayShrink reports whether enough has been deleted and committed for a Shrink. It is safe at any time.
func (s *Store) MayShrink() bool {
	_, isBolt := s.backend.(*bolt)
	freed := s.last.Load().freed - s.shrunk.Load()
	return isBolt && freed >= minShrinkBytes && freed >= s.FileBytes()/4
}

// Shrink makes the file smaller if it is mostly free, and the rest takes room bytes at most. The
// Store goes on being used, and only commits wait. A crash leaves the old file or the new one.
func (s *Store) Shrink(room int64) error {
	s.committing.Lock()
	defer s.committing.Unlock()
	b, isBolt := s.backend.(*bolt)
	freed := s.last.Load().freed
	lacksRoom := room < s.committing.wanted-(freed-s.committing.wantedAt)
	if !isBolt || s.committing.closed || lacksRoom {
		return nil
	}
	if err := s.merge(); err != nil {
		return err
	}
	used, err := b.usedBytes()
	switch {
	case err != nil:
		return err
	case used > b.size()/2:
	case used > room:
		s.committing.wanted, s.committing.wantedAt = used, freed
		return nil
	default:
		err = b.compact(s.limits)
	}
	s.committing.wanted, s.committing.wantedAt = 0, freed
	s.shrunk.Store(freed)
	return err
}

// usedBytes reads the head of every page in use. It must not run beside a write.
func (b *bolt) usedBytes() (used int64, err error) {
	b.mu.RLock()
	defer b.mu.RUnlock()
	defer b.catch(&err, debug.SetPanicOnFault(true))
	r, err := b.beginRead()
	if err != nil {
		return 0, err
	}
	defer b.endRead(r)
	stats := r.tx.Bucket(bucketNames[mainBucket]).Stats()
	return int64(stats.BranchInuse + stats.LeafInuse), nil
}

// compact replaces the file by a copy without the free pages. It must not run beside a write.
func (b *bolt) compact(l limits) error {
	draft := &bolt{path: b.path + draftSuffix + "compact", idle: make(chan *boltRead, maxIdleReads)}
	defer os.Remove(draft.path) // if it is still there
	if err := createBolt(draft.path); err != nil {
		return markFull(err)
	}
	if err := draft.open(false); err != nil {
		return err
	}
	defer draft.Close()
	for in := range bucketCount {
		if err := b.copyTo(draft, in, l); err != nil {
			return err
		}
	}
	if err := b.takeOver(draft); err != nil {
		return err
	}
	// No commit may count until the new file is sure to have the name.
	folder, err := disk.NewOS(filepath.Dir(b.path))
	if err == nil {
		err = folder.SyncDir(".")
	}
	if err != nil {
		b.mu.Lock()
		defer b.mu.Unlock()
		b.err = fmt.Errorf("sync the folder of %s: %s; check the disk, then restart", b.path, err.Error())
		return b.err
	}
	return nil
}

// copyTo verifies each entry on its way, so that no damage gets new checksums.
func (b *bolt) copyTo(draft *bolt, in bucket, l limits) error {
	var slice []entry
	for from, size := []byte(nil), int64(0); ; {
		e, err := b.first(in, span{from: from})
		if err != nil {
			return err
		}
		if e.key == nil {
			return draft.write(in, slice)
		}
		slice, size, from = append(slice, e), size+e.size(), successor(from, e.key)
		if size < l.sliceBytes {
			continue
		}
		if err := draft.write(in, slice); err != nil {
			return err
		}
		slice, size = nil, 0
	}
}

// takeOver gives the draft the file's name, and leaves it the old handle to close.
func (b *bolt) takeOver(draft *bolt) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.endIdleReads()
	if runtime.GOOS != "windows" { // both stay open, so that the name is never without its lock
		if err := os.Rename(draft.path, b.path); err != nil {
			return markFull(err)
		}
		b.db, b.file, draft.db, draft.file = draft.db, draft.file, b.db, b.file
		return nil
	}
	// Windows renames no open file. If another program has it open, the old one stays.
	if errors.Join(draft.Close(), b.db.Close()) == nil {
		_ = os.Rename(draft.path, b.path)
	}
	b.err = cmp.Or(b.err, b.open(false))
	return b.err
}
