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
}

// Checkpoint is the contents of a Store at one moment, waiting to be saved.
type Checkpoint struct {
	store   *Store
	serial  serial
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
	s.dirty, s.frozen = newLayer(), &Checkpoint{s, s.serial, changes}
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
	if s.limits.wantMerge(s.last.Load()) {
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
	next.serial = c.serial
	next.deltaBytes += int64(len(delta) + len(pieces)*pieceOverhead)
	s.last.Store(&next)
	return nil
}
