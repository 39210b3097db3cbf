package log

import (
	"errors"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/fanlog/fanlog/internal/storage/disk"
	"github.com/fanlog/fanlog/internal/storage/state"
)

// Checkpoint is the logs at one moment, on the way to being durable:
//
//	Freeze, Sync, commit the state, Committed
//
// It may be abandoned at any step, and the next one takes over its work.
type Checkpoint struct {
	store     *Store
	unsynced  syncList
	deletions []*deletion
	spentPins map[*segment]int64

	synced, committed atomic.Bool
}

// syncList is what has been written to and not synced.
type syncList struct {
	files   map[segmentFile]bool
	folders map[string]bool
}

type segmentFile struct {
	segment *segment
	suffix  string
}

func newSyncList() syncList { return syncList{map[segmentFile]bool{}, map[string]bool{}} }

// Freeze writes out the buffers, and puts what has changed into the state. After
// an error it has put nothing, and may be called again.
func (s *Store) Freeze(into *state.Store) (*Checkpoint, error) {
	if err := s.syncFailed(); err != nil {
		return nil, err
	}
	for _, seg := range s.spent.takeRewritten() {
		seg.markChanged()
	}
	// First, so that what nobody needs is neither written nor synced.
	for _, p := range s.changed {
		p.discard(func(seg *segment) bool { return seg.spent() && seg.pins == 0 })
	}
	if err := s.writeAll(); err != nil {
		return nil, err
	}

	c := &Checkpoint{store: s, unsynced: s.unsynced, spentPins: map[*segment]int64{}}
	c.takeOver(s.last)
	maps.DeleteFunc(c.unsynced.files, func(f segmentFile, _ bool) bool { return f.segment.gone.Load() })
	for _, p := range s.changed {
		c.save(p, into)
	}
	if len(s.changed) > 0 {
		into.Put(highestLogKey(), encodeNumbers(int64(s.highestLog)))
	}
	c.deletions = s.saveDeletions(into)
	s.changed, s.unsynced, s.last = nil, newSyncList(), c
	return c, nil
}

func (c *Checkpoint) takeOver(last *Checkpoint) {
	if last == nil {
		return
	}
	if !last.synced.Load() {
		maps.Copy(c.unsynced.files, last.unsynced.files)
		maps.Copy(c.unsynced.folders, last.unsynced.folders)
	}
	if !last.committed.Load() {
		maps.Copy(c.spentPins, last.spentPins)
	}
}

func (c *Checkpoint) save(p *Partition, into *state.Store) {
	p.changed = false
	if p.dropped.Load() {
		return
	}
	into.Put(partitionKey(p.source), p.encode())
	for _, seg := range p.segments {
		if seg.changed {
			into.Put(segmentKey(p.source, seg.base), seg.encode())
		}
		if seg.spent() && (seg.changed || !seg.reportedSpent) {
			c.spentPins[seg], seg.reportedSpent = seg.pins, true
		}
		seg.changed = false
	}
}

// Sync makes the frozen blocks durable, and must succeed before the state is
// committed. Once a sync itself has failed, so does every later checkpoint.
func (c *Checkpoint) Sync() error {
	s := c.store
	if err := s.syncFailed(); err != nil || c.synced.Load() {
		return err
	}
	var files []string
	for f := range c.unsynced.files {
		files = append(files, f.segment.stem+f.suffix)
	}
	slices.Sort(files)
	if err := s.syncEach(files, s.syncFile); err != nil {
		return err
	}
	if err := s.syncEach(slices.Sorted(maps.Keys(c.unsynced.folders)), s.syncFolder); err != nil {
		return err
	}
	if err := s.checkSync(s.files.closeFault()); err != nil {
		return err
	}
	c.synced.Store(true)
	return nil
}

func (s *Store) syncFile(name string) error {
	return s.files.use(name, mustExist, func(f disk.File) error { return s.checkSync(f.Sync()) })
}

func (s *Store) syncFolder(name string) error { return s.checkSync(s.disk.SyncDir(name)) }

// syncEach syncs a few names in order, and many side by side, which lets the file
// system join their commits.
func (s *Store) syncEach(names []string, syncOne func(string) error) error {
	const namesPerWorker, maxWorkers = 32, 8
	errs := make([]error, min(1+len(names)/namesPerWorker, maxWorkers))
	if s.syncInOrder {
		errs = errs[:1]
	}
	var wg sync.WaitGroup
	for worker := range errs {
		wg.Go(func() {
			for i := worker; i < len(names) && errs[worker] == nil; i += len(errs) {
				errs[worker] = syncOne(names[i])
			}
		})
	}
	wg.Wait()
	return errors.Join(errs...)
}

// Committed removes the files that the checkpoint saved as deleted. Call it once
// the state is committed.
func (c *Checkpoint) Committed() error {
	if !c.committed.Swap(true) {
		c.store.spent.update(c.spentPins)
	}
	return c.store.carryOut(c.deletions)
}
