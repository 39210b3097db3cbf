package log

import (
	"errors"
	"maps"
	"path"
	"slices"
	"strings"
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
	grown     map[*segment]growth
	deletions []*deletion
	spentPins map[*segment]int64

	synced, committed atomic.Bool
}

// growth is what a segment has gained since it was last synced.
type growth struct {
	from int64
	to   shape // has the blocks that were not written yet, even if the segment goes meanwhile
}

// Freeze puts what has changed into the state, and touches no file. After an error it has put nothing.
func (s *Store) Freeze(into *state.Store) (*Checkpoint, error) {
	if err := s.syncFailed(); err != nil {
		return nil, err
	}
	for _, seg := range s.spent.takeRewritten() {
		seg.markChanged()
	}
	// First, so that what nobody needs is neither written nor synced.
	for _, p := range s.changed {
		p.discard(func(seg *segment) bool { return (seg.spent() || seg.emptied) && seg.pins == 0 })
	}

	c := &Checkpoint{store: s, grown: make(map[*segment]growth, len(s.grown)), spentPins: map[*segment]int64{}}
	c.takeOver(s.last)
	for seg, from := range s.grown {
		if !seg.gone.Load() {
			c.grown[seg], seg.hasFiles = growth{from, seg.currentShape()}, true
		}
	}
	for _, p := range s.changed {
		c.save(p, into)
	}
	if len(s.changed) > 0 {
		into.Put(highestLogKey(), encodeNumbers(int64(s.highestLog)))
	}
	c.deletions = s.saveDeletions(into)
	s.changed, s.grown, s.last = nil, map[*segment]int64{}, c
	s.buffers.clear()
	return c, nil
}

func (c *Checkpoint) takeOver(last *Checkpoint) {
	if last == nil {
		return
	}
	if !last.synced.Load() {
		for seg, g := range last.grown {
			c.store.grown[seg] = g.from
		}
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

// Sync writes the frozen blocks and makes them durable. It must succeed before the state is
// committed. Once a sync itself has failed, so does every later checkpoint.
func (c *Checkpoint) Sync() error {
	s := c.store
	if err := s.syncFailed(); err != nil || c.synced.Load() {
		return err
	}
	segments := slices.SortedFunc(maps.Keys(c.grown), func(a, b *segment) int { return strings.Compare(a.stem, b.stem) })
	var scratch []byte
	for _, seg := range segments {
		if err := s.write(seg, c.grown[seg].to, &scratch); err != nil {
			return err
		}
	}
	files, folders := c.unsynced(segments)
	if err := s.syncEach(files, s.syncFile); err != nil {
		return err
	}
	if err := s.syncEach(folders, s.syncFolder); err != nil {
		return err
	}
	if err := s.checkSync(s.files.closeFault()); err != nil {
		return err
	}
	for _, seg := range segments {
		seg.partition.hasFolder = true
	}
	c.grown = nil
	c.synced.Store(true)
	return nil
}

// unsynced names what the growth of segments has changed, in order.
func (c *Checkpoint) unsynced(segments []*segment) (files, folders []string) {
	for _, seg := range segments {
		g, p := c.grown[seg], seg.partition
		if slotCount(g.from) < slotCount(g.to.size) {
			files = append(files, seg.stem+offsetsSuffix, seg.stem+timesSuffix)
		}
		files = append(files, seg.stem+logSuffix)
		if g.from == 0 {
			folders = append(folders, p.folder)
		}
		if !p.hasFolder {
			folders = append(folders, path.Dir(p.folder), rootFolder, ".")
		}
	}
	slices.Sort(files)
	slices.Sort(folders)
	return files, slices.Compact(folders)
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
