package broker

import (
	"errors"
	"time"

	"github.com/fanlog/fanlog/internal/disk"
	"github.com/fanlog/fanlog/internal/journal"
	"github.com/fanlog/fanlog/internal/log"
	"github.com/fanlog/fanlog/internal/state"
)

const (
	// maxDirtyStateBytes calls for a checkpoint, like Options.CheckpointBytes.
	maxDirtyStateBytes = 16 << 20
	// maxCheckpointsBehind is how many checkpoints' worth of journal make
	// publishers wait.
	maxCheckpointsBehind = 4
	// A broker that is in use is saved every busyBeats beats, and one that has
	// gone quiet at each of the next idleBeats, since freeing a file takes
	// several steps with a checkpoint between them.
	beat      = time.Second
	busyBeats = 10
	idleBeats = 4
)

// noteUnsaved counts an entry's bytes towards the next checkpoint.
func (b *Broker) noteUnsaved(bytes int) {
	unsaved := b.unsaved.Add(int64(bytes))
	if unsaved == int64(bytes) || unsaved >= b.options.CheckpointBytes {
		nudge(b.wakeCheckpointer)
	}
	if unsaved >= maxCheckpointsBehind*b.options.CheckpointBytes {
		b.proposals.hold(true)
		nudge(b.wakeCheckpointer)
	}
}

// runCheckpointer saves the state and frees space, and sleeps while all is saved.
func (b *Broker) runCheckpointer() {
	var (
		reclaimer   reclaimer
		beats       <-chan time.Time // nil while asleep
		busy, quiet int              // beats since the last checkpoint, and since the last entry
		last        journal.Index
	)
	for {
		var woken, beaten, due bool
		select {
		case <-b.running.Done():
			return
		case <-b.wakeCheckpointer:
			woken = true
		case <-beats:
			beaten = true
		}
		if !b.awaitPace(Checkpointer) {
			return
		}
		if beaten || received(beats) {
			if busy, quiet = busy+1, quiet+1; b.journal.Last() != last {
				last, quiet = b.journal.Last(), 0
			}
			due = quiet > 0 || busy >= busyBeats
			if beats = nil; quiet < idleBeats {
				beats = time.After(beat)
			}
		}
		if received(b.wakeCheckpointer) || woken {
			if due = due || b.checkpointIsDue(); beats == nil {
				beats, quiet = time.After(beat), 0
			}
		}
		if !due {
			b.proposals.hold(false)
			continue
		}
		busy = 0
		err := b.tidyUp(&reclaimer, quiet > 0)
		b.room.full.Store(errors.Is(err, disk.ErrFull))
		switch {
		case errors.Is(err, disk.ErrFull):
			b.logger.Warn("no room for a checkpoint; trying again", "error", err)
			b.room.exhaust()
			beats, quiet = time.After(beat), 0
		case err != nil:
			b.fail(err)
		}
		b.proposals.hold(false)
	}
}

func (b *Broker) checkpointIsDue() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.unsaved.Load() >= b.options.CheckpointBytes || b.state.DirtyBytes() > maxDirtyStateBytes
}

// tidyUp takes a checkpoint, and then frees the space that it has made needless.
func (b *Broker) tidyUp(r *reclaimer, idle bool) error {
	b.keeping.Lock()
	defer b.keeping.Unlock()
	b.mu.Lock()
	b.logs.Tidy(idle)
	b.mu.Unlock()
	err := b.checkpoint()
	if idle || errors.Is(err, disk.ErrFull) {
		err = errors.Join(err, b.journal.Shrink())
	}
	if err != nil {
		return err
	}
	b.room.keepBallast()
	return r.reclaim(b, idle)
}

// checkpoint saves the state as of the entry applied last, so that the journal
// up to it can go. The order is what makes a crash at any point harmless: all
// that the saved state refers to is synced before it, and nothing that the old
// state refers to is removed until after.
func (b *Broker) checkpoint() error {
	index, logs, saved, err := b.freeze()
	if err != nil {
		return err
	}
	b.proposals.hold(false)
	if err := b.markFolder(b.Format()); err != nil {
		return err
	}
	trim := func() error { return b.noteSaved(index) }
	for _, step := range []func() error{b.syncUncommitted, logs.Sync, saved.Commit, logs.Committed, trim} {
		b.awaitPace(Checkpointer)
		err := b.watch.Do(checkpointHangTime, step)
		if errors.Is(err, disk.ErrFull) && b.room.dropBallast() {
			err = step()
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// syncUncommitted syncs the journal, unless only synced entries are ever applied.
func (b *Broker) syncUncommitted() error {
	if b.replica != nil {
		return nil
	}
	return b.journal.Sync()
}

// noteSaved lets go of the entries that the saved state covers. In a cluster, other
// nodes may still need them.
func (b *Broker) noteSaved(index journal.Index) error {
	if b.replica != nil {
		b.replica.noteSaved(index)
		return nil
	}
	return b.journal.TrimFront(index)
}

func (b *Broker) freeze() (journal.Index, *log.Checkpoint, *state.Checkpoint, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if err := b.damage(); err != nil {
		return 0, nil, nil, err
	}
	b.unsaved.Store(0)
	b.save()
	logs, err := b.logs.Freeze(b.state)
	if err != nil {
		return 0, nil, nil, err
	}
	return b.applied, logs, b.state.Freeze(), nil
}
