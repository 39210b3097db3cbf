package log

import (
	"context"
	"errors"
	"io"
	"maps"
	"path"
	"slices"
	"sync"

	"github.com/fanlog/fanlog/internal/storage/disk"
	"github.com/fanlog/fanlog/internal/storage/state"
)

// Loan is the segments of one checkpoint, for one goroutine to copy at its own
// pace. It holds no lock and no file: each segment is only spared deletion and
// rewriting until it has been written out.
type Loan struct {
	store    *Store
	segments []*segment // as saved, and not yet written
}

// loans counts the loans of each segment's stem and of each partition's folder.
type loans struct {
	mu    sync.Mutex
	count map[string]int
}

func (l *loans) add(seg *segment, n int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, name := range []string{seg.stem, seg.partition.folder} {
		l.count[name] += n
		if l.count[name] == 0 {
			delete(l.count, name)
		}
	}
}

func (l *loans) has(name string) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.count[name] > 0
}

func (l *loans) spare(d *deletion) bool {
	if d.segment != nil {
		return l.has(d.segment.stem)
	}
	return l.has(d.partition.folder)
}

// fileSize is the length of the segment's .log file.
func (seg *segment) fileSize() int64 {
	if seg.edition != 0 {
		return seg.size + trailerSize
	}
	return seg.size
}

// Lend is the keeper's, straight after it has committed the checkpoint in saved.
func (s *Store) Lend(saved state.Reader) (*Loan, error) {
	r := newRecovery(s.disk, Options{})
	if err := r.load(saved); err != nil {
		return nil, err
	}
	for _, seg := range r.segments {
		s.loans.add(seg, +1)
	}
	return &Loan{s, r.segments}, nil
}

// Size returns how many bytes Send has yet to write.
func (l *Loan) Size() (size int64) {
	for _, seg := range l.segments {
		size += seg.fileSize()
	}
	return size
}

// Send writes the .log files, end to end. It verifies each block, and stops at
// the first that is damaged, unless a replica has the very same.
func (l *Loan) Send(ctx context.Context, w io.Writer) error {
	out := gatherer{write: func(p []byte, _ int64) error {
		_, err := w.Write(p)
		return err
	}}
	for ; len(l.segments) > 0; l.segments = l.segments[1:] {
		seg := l.segments[0]
		out.position = 0
		v := view{seg.shape, seg, l.store}
		for e, err := range v.walk(v.firstMark(), v.writtenEnd()) {
			if err == nil {
				err = l.sendExtent(ctx, seg, e, &out)
			}
			if err != nil {
				return err
			}
		}
		if seg.edition != 0 {
			out.buf = seg.appendTrailer(out.buf, seg.edition, seg.size)
		}
		if err := out.flush(); err != nil {
			return err
		}
		l.store.loans.add(seg, -1)
	}
	return nil
}

func (l *Loan) sendExtent(ctx context.Context, seg *segment, e extent, out *gatherer) error {
	if b := e.decode(); b != nil {
		return out.add(seg, b)
	}
	s := l.store
	if p := s.Partition(seg.partition.source); p != nil {
		p.mu.RLock()
		live := p.segmentOf(seg.base)
		p.mu.RUnlock()
		if live != nil {
			s.noteDamage(live, e)
		}
	}
	var got fetched
	if s.replicas != nil {
		got = newFetcher(s.replicas, seg).fetch(ctx, e, seg.edition)
	}
	if !got.exact {
		return DamageLeft{DamageError{seg.file(), e.offset, e.end}, got.obstacle}.Err()
	}
	for _, b := range got.blocks {
		if err := out.add(seg, b); err != nil {
			return err
		}
	}
	return nil
}

// Close gives back what has not been written. It is safe twice.
func (l *Loan) Close() {
	for _, seg := range l.segments {
		l.store.loans.add(seg, -1)
	}
	l.segments = nil
}

// maxUnsyncedBytes is how much [Receive] writes between syncs, so that small segments share their wait.
const maxUnsyncedBytes = 64 << 20

// Receive makes the files that a [Loan] of the checkpoint in saved has sent, and
// their indexes.
func Receive(d disk.Disk, saved state.Reader, r io.Reader) (err error) {
	s := newRecovery(d, Options{})
	if err := s.load(saved); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, s.Close()) }()
	folders := map[string]bool{}
	var unsynced []string
	var unsyncedBytes int64
	for i, seg := range s.segments {
		if err := s.receiveSegment(seg, r); err != nil {
			return err
		}
		for _, folder := range []string{seg.partition.folder, path.Dir(seg.partition.folder), rootFolder, "."} {
			folders[folder] = true
		}
		unsynced = append(unsynced, seg.stem+logSuffix, seg.stem+offsetsSuffix, seg.stem+timesSuffix)
		unsyncedBytes += seg.fileSize()
		if unsyncedBytes < maxUnsyncedBytes && i < len(s.segments)-1 {
			continue
		}
		if err := s.syncEach(unsynced, s.syncFile); err != nil {
			return err
		}
		unsynced, unsyncedBytes = nil, 0
	}
	return s.syncEach(slices.Sorted(maps.Keys(folders)), s.syncFolder)
}

// receiveSegment syncs nothing.
func (s *Store) receiveSegment(seg *segment, r io.Reader) error {
	if err := s.disk.MkdirAll(seg.partition.folder); err != nil {
		return err
	}
	f, err := s.disk.Create(seg.stem + logSuffix)
	if err != nil {
		return err
	}
	_, err = io.CopyN(io.NewOffsetWriter(f, 0), r, seg.fileSize())
	if err := errors.Join(err, f.Close()); err != nil {
		return err
	}
	_, err = view{seg.shape, seg, s}.repairIndexes()
	return err
}
