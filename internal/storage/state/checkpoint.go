package state

import "errors"

// A serial numbers the checkpoints that were frozen since Open, from 1.
type serial uint64

// A version is a committed checkpoint as it lies over main. It never changes.
type version struct {
	serial     serial
	overlay    *layer // the sum of the deltas
	pieces     piece  // how many the deltas take
	deltaBytes int64
	freed      int64 // see Store
}

// Checkpoint is the contents of a Store at one moment, waiting to be saved.
type Checkpoint struct {
	store   *Store
	serial  serial
	freed   int64
	limits  limits
	changes *layer // read-only: all that differs from the last committed checkpoint
}

// Freeze marks the present contents as a checkpoint. It takes constant time,
// unless the previous checkpoint is uncommitted and has to be included.
func (s *Store) Freeze() *Checkpoint {
	changes := s.dirty
	if s.frozen != nil && s.frozen.serial > s.last.Load().serial {
		changes = s.frozen.changes.clone()
		changes.absorb(s.dirty)
	}
	s.serial++
	s.dirty, s.frozen = newLayer(), &Checkpoint{s, s.serial, s.freed, s.limits, changes}
	return s.frozen
}

// Commit makes the checkpoint durable, all or nothing, while the Store goes on
// being used. After an error that matches disk.ErrFull it may be called again,
// or be left for a later checkpoint to include. Once this checkpoint or a later
// one is committed, it does nothing.
func (c *Checkpoint) Commit() error {
	s := c.store
	s.committing.Lock()
	defer s.committing.Unlock()
	if s.committing.closed {
		return errClosed
	}
	if err := s.Err(); err != nil {
		return err
	}
	if c.serial <= s.last.Load().serial {
		return nil
	}
	err := c.commit()
	if errors.Is(err, ErrDamaged) {
		s.fail(err)
	}
	return err
}

func (c *Checkpoint) commit() error {
	s := c.store
	// Merging comes first so that the delta is the last thing that can fail,
	// and happens here so that writers cannot outrun it.
	if c.limits.wantMerge(s.last.Load()) {
		if err := s.merge(); err != nil {
			return err
		}
	}
	next := *s.last.Load()
	delta := encodeDelta(c.changes)
	pieces := splitDelta(delta, next.pieces)
	next.pieces += piece(len(pieces))
	if err := s.backend.write(deltaBucket, append(pieces, trailer(next.pieces))); err != nil {
		return err
	}
	s.snapshots.Lock()
	next.overlay = next.overlay.clone()
	s.snapshots.Unlock()
	next.overlay.absorb(c.changes)
	next.serial, next.freed = c.serial, c.freed
	next.deltaBytes += int64(len(delta) + len(pieces)*pieceOverhead)
	s.last.Store(&next)
	return nil
}

// limits says when to merge, and in what steps.
type limits struct {
	budget     int64 // of the overlay in memory, and of the deltas in the backend
	staleFloor int64 // deltas smaller than this are not worth a merge
	sliceKeys  int   // each key of a slice may dirty a page of its own
	sliceBytes int64
}

// DefaultOverlayBytes is the size of the overlay past which it is merged.
const DefaultOverlayBytes = 32 << 20

// LimitMemory replaces [DefaultOverlayBytes] from the next Freeze on, and bounds what seeks remember in proportion.
func (s *Store) LimitMemory(overlayBytes int64) {
	s.limits.budget = overlayBytes
	s.finder.gaps.limit(int(overlayBytes / (DefaultOverlayBytes / maxGapsSize)))
}

// OverlayBytes returns the memory held by the committed changes. It is safe at any time.
func (s *Store) OverlayBytes() int64 { return s.last.Load().overlay.size }

var defaultLimits = limits{budget: DefaultOverlayBytes, staleFloor: 256 << 10, sliceKeys: 4096, sliceBytes: 4 << 20}

func (l limits) wantMerge(v *version) bool {
	// A few keys written over and over are cheap to merge, and a small state
	// should have a small file.
	mostlyStale := v.deltaBytes > max(l.staleFloor, 4*v.overlay.size)
	return mostlyStale || max(v.overlay.size, v.deltaBytes) > l.budget
}

// merge moves the overlay into main, slice by slice, and then drops the deltas.
// It may stop at any step: until the last, the deltas hide all that it wrote.
func (s *Store) merge() error {
	last := s.last.Load()
	var (
		slice []entry
		size  int64
	)
	for e := range last.overlay.tree.Scan {
		if len(slice) >= s.limits.sliceKeys || size >= s.limits.sliceBytes {
			if err := s.mergeSlice(slice); err != nil {
				return err
			}
			slice, size = slice[:0], 0
		}
		slice, size = append(slice, e), size+e.size()
	}
	if err := s.mergeSlice(slice); err != nil {
		return err
	}
	drops := make([]entry, last.pieces)
	for p := range last.pieces {
		drops[p].key = p.key()
	}
	if err := s.backend.write(deltaBucket, append(drops, trailer(0))); err != nil {
		return err
	}
	s.last.Store(&version{serial: last.serial, freed: last.freed, overlay: newLayer()})
	return nil
}

func (s *Store) mergeSlice(slice []entry) error {
	// A snapshot taken after this point has the whole slice in its overlay.
	for _, snapshot := range s.openSnapshots() {
		snapshot.preserve(slice)
	}
	if err := s.Err(); err != nil {
		return err
	}
	return s.backend.write(mainBucket, slice)
}
