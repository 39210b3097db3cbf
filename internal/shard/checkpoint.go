package shard

import (
	"context"
	"errors"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/base/lock"
	"github.com/fanlog/fanlog/internal/machine"
	"github.com/fanlog/fanlog/internal/shard/datadir"
	"github.com/fanlog/fanlog/internal/storage/disk"
	"github.com/fanlog/fanlog/internal/storage/format"
	"github.com/fanlog/fanlog/internal/storage/journal"
	"github.com/fanlog/fanlog/internal/storage/log"
	"github.com/fanlog/fanlog/internal/storage/record"
	"github.com/fanlog/fanlog/internal/storage/state"
)

const (
	// maxDirtyStateBytes calls for a checkpoint, like Options.CheckpointBytes.
	maxDirtyStateBytes = 16 << 20
	// So do the blocks that wait to be written, when they are spread over too many partitions for
	// the commit path, and all that the logs have gained, some of which no journal entry has carried.
	maxBufferedLogBytes = 16 << 20
	maxUnsavedLogBytes  = 256 << 20
	// maxNodeBufferedBytes is for the blocks of all shards, which includes those of the entries on
	// their way. Twice as much makes publishers wait.
	maxNodeBufferedBytes = maxCheckpointsBehind * maxBufferedLogBytes
	// maxCheckpointsBehind is how many checkpoints' worth of journal make
	// publishers wait.
	maxCheckpointsBehind = 4
	// A broker that is in use is saved every busyTicks ticks, and one that has
	// gone quiet at each of the next idleTicks, since freeing a file takes
	// several steps with a checkpoint between them.
	tick      = time.Second
	busyTicks = 10
	idleTicks = 4
)

// checkpointer saves the state, and frees the space that this makes needless.
type checkpointer struct {
	every   int64 // bytes of journal
	journal *journal.Journal
	logs    *log.Store
	state   *state.Store
	account *account
	reserve *diskReserve
	watch   *disk.Watch
	logger  *slog.Logger

	locked func(func(*machine.Machine))
	format func() format.Version
	// hold makes publishers wait, or lets them go on.
	hold func(bool)
	fail func(error)
	pace func() bool
	// replicated, unless nil, is told what is saved. The journal is then not the checkpointer's
	// to trim, since other nodes may need it.
	replicated func(journal.Index)

	// wake holds one token, which tells it to look again.
	wake chan struct{}
	// unsaved counts the bytes of the entries since the last checkpoint began.
	unsaved atomic.Int64

	// keeping is held for a checkpoint or a rewrite, and taken before the shard's locks. It guards the rest.
	keeping      lock.Mutex
	folderFormat format.Version // what FORMAT is known to say, at least
	restUntil    time.Time      // of rewrites
	overdue      *time.Timer    // wakes it for a topic's maximum compaction lag
}

// noteUnsaved counts an entry's bytes towards the next checkpoint.
func (c *checkpointer) noteUnsaved(bytes int) {
	unsaved := c.unsaved.Add(int64(bytes))
	if unsaved >= maxCheckpointsBehind*c.every {
		c.hold(true)
	}
	if unsaved == int64(bytes) || unsaved >= c.every {
		nudge(c.wake)
	}
}

// noteLogs does the same for the logs' backlog.
func (c *checkpointer) noteLogs() {
	if c.logsAreDue() {
		nudge(c.wake)
	}
	// A full disk refuses publishes, and copies for consumers must not wait for it.
	if buffered, _ := c.logs.Backlog(); buffered >= c.account.buffered.limit(2*maxNodeBufferedBytes) && !c.reserve.full.Load() {
		c.hold(true)
		nudge(c.wake)
	}
}

func (c *checkpointer) logsAreDue() bool {
	buffered, unsaved := c.backlog()
	limit := min(maxBufferedLogBytes, c.account.buffered.limit(maxNodeBufferedBytes))
	return min(buffered, unsaved) >= limit || unsaved >= maxUnsavedLogBytes
}

// run sleeps while all is saved.
func (c *checkpointer) run(running context.Context) {
	var (
		ticks       <-chan time.Time // nil while asleep
		busy, quiet int              // ticks since the last checkpoint, and since the last entry
		last        journal.Index
	)
	for {
		var woken, ticked, due bool
		select {
		case <-running.Done():
			return
		case <-c.wake:
			woken = true
		case <-ticks:
			ticked = true
		}
		if !c.pace() {
			return
		}
		if ticked || received(ticks) {
			busy, quiet, ticks = busy+1, quiet+1, nil
			if c.journal.Last() != last {
				last, quiet = c.journal.Last(), 0
			}
			due = quiet > 0 || busy >= busyTicks
			if quiet < idleTicks {
				ticks = time.After(tick)
			}
		}
		if received(c.wake) || woken {
			due = due || c.isDue()
			if ticks == nil {
				ticks, quiet = time.After(tick), 0
			}
		}
		if due {
			busy = 0
			err := c.tidyUp(quiet > 0)
			c.reserve.full.Store(errors.Is(err, disk.ErrFull))
			switch {
			case errors.Is(err, disk.ErrFull):
				c.logger.Warn("no room for a checkpoint; trying again", "error", err)
				c.reserve.exhaust()
				ticks, quiet = time.After(tick), 0
			case err != nil:
				c.fail(err)
			}
		}
		c.hold(false)
	}
}

func (c *checkpointer) isDue() (due bool) {
	c.locked(func(*machine.Machine) { due = c.unsaved.Load() >= c.every || c.stateIsDue() })
	return due || c.logsAreDue()
}

// tidyUp takes a checkpoint, and then frees the space that it has made needless.
func (c *checkpointer) tidyUp(idle bool) error {
	c.keeping.Lock()
	defer c.keeping.Unlock()
	c.locked(func(*machine.Machine) {
		c.logs.Tidy(idle)
		c.limitState(idle)
	})
	err := c.checkpoint()
	if idle || errors.Is(err, disk.ErrFull) {
		err = errors.Join(err, c.journal.Shrink())
	}
	if err != nil {
		return err
	}
	c.reserve.keepBallast()
	return errors.Join(c.reclaim(idle), c.shrinkState(idle))
}

// maxBusyShrinkBytes is the most state that a busy broker copies, since checkpoints wait meanwhile.
const maxBusyShrinkBytes = 64 << 20

// shrinkState gives back the space of deleted keys. That takes room for a copy of the rest.
func (c *checkpointer) shrinkState(idle bool) error {
	if !c.state.MayShrink() {
		return nil
	}
	free, _ := c.reserve.disk.Free() // without an answer, nothing is to spare
	room := free / 2
	if !idle {
		room = min(room, maxBusyShrinkBytes)
	}
	return c.state.Shrink(room)
}

// checkpoint saves the state as of the entry applied last, so that the journal
// up to it can go. The order is what makes a crash at any point harmless: all
// that the saved state refers to is synced before it, and nothing that the old
// state refers to is removed until after.
func (c *checkpointer) checkpoint() error {
	steps, err := c.freeze()
	if err == nil {
		err = c.markFolder(c.format())
	}
	if err != nil {
		return err
	}
	c.hold(false)
	defer c.noteMemory()
	for _, step := range steps {
		c.pace()
		if err := c.retryIfFull(step); err != nil {
			return err
		}
	}
	return nil
}

// checkpointOrFail is for a caller that needs a fresh one, and holds keeping.
func (c *checkpointer) checkpointOrFail() error {
	err := c.checkpoint()
	if err != nil && !errors.Is(err, disk.ErrFull) {
		c.fail(err)
	}
	return err
}

func (c *checkpointer) retryIfFull(step func() error) error {
	err := c.watch.Do(checkpointHangTime, step)
	if errors.Is(err, disk.ErrFull) && c.reserve.freeForCheckpoint() {
		err = step()
	}
	return err
}

// freeze returns the steps that save the machine as it is now.
func (c *checkpointer) freeze() (steps []func() error, err error) {
	c.locked(func(m *machine.Machine) {
		err = m.Damage()
		if err != nil {
			return
		}
		c.unsaved.Store(0)
		m.Save()
		c.account.limitForReads(m)
		var logs *log.Checkpoint
		logs, err = c.logs.Freeze(c.state)
		if err == nil {
			index := m.Applied()
			steps = []func() error{c.syncJournal, logs.Sync, c.state.Freeze().Commit, logs.Committed, func() error { return c.release(index) }}
			c.account.dirty.set(0)
		}
	})
	return steps, err
}

// syncJournal has nothing to do where only synced entries are ever applied.
func (c *checkpointer) syncJournal() error {
	if c.replicated != nil {
		return nil
	}
	return c.journal.Sync()
}

// release lets go of the entries that the saved state covers.
func (c *checkpointer) release(index journal.Index) error {
	if c.replicated != nil {
		c.replicated(index)
		return nil
	}
	return c.journal.TrimFront(index)
}

func (c *checkpointer) markFolderNow(v format.Version) error {
	c.keeping.Lock()
	defer c.keeping.Unlock()
	return c.markFolder(v)
}

func (c *checkpointer) markFolder(v format.Version) error {
	if v <= max(c.folderFormat, format.Oldest) {
		return nil
	}
	err := c.retryIfFull(func() error { return datadir.RaiseFormat(c.reserve.disk, v) })
	if err == nil {
		c.folderFormat = v
	}
	return err
}

// reclaimRest is how many times as long as a round of rewriting took the next
// one waits, on a busy broker.
const reclaimRest = 10

// reclaim rewrites the segments that only a few references keep, and those that compaction has thinned.
//
// Segments only count their references, so it has to go through all queues to
// find them. It does so in the last checkpoint, which needs no lock, and is safe
// because a record past retention that had no reference then never gets one.
func (c *checkpointer) reclaim(idle bool) error {
	start := time.Now()
	if !idle && start.Before(c.restUntil) {
		return nil
	}
	defer func() { c.restUntil = time.Now().Add(reclaimRest * time.Since(start)) }()
	saved := c.state.Snapshot()
	defer saved.Close()
	sparse := c.logs.Sparse().With(c.compactable(saved, idle))
	if len(sparse) == 0 {
		return nil
	}

	if err := c.references(sparse.MarkTimes); err != nil {
		return err
	}
	for _, rewrite := range sparse {
		if !c.pace() {
			break
		}
		switch err := rewrite.Run(); {
		case errors.Is(err, api.ErrDamaged) || errors.Is(err, log.ErrMarks):
			c.logger.Error("a segment is left as it is", "error", err)
		case err != nil:
			return err
		}
	}
	return nil
}

func (c *checkpointer) references(mark func(source record.Source, offset record.Offset, count, times int)) error {
	saved := c.state.Snapshot()
	defer saved.Close()
	return machine.TallyReferences(saved, mark)
}

// rebuild finds what is needed of a damaged segment in a fresh checkpoint.
func (c *checkpointer) rebuild(r *log.Rebuild) error {
	c.keeping.Lock()
	defer c.keeping.Unlock()
	c.locked(func(*machine.Machine) { r.Seal() })
	if err := c.checkpointOrFail(); err != nil {
		return err
	}
	mark := func(source record.Source, offset record.Offset, count, _ int) { r.Mark(source, offset, count) }
	if err := errors.Join(c.references(mark), c.markSurvivors(r)); err != nil {
		return err
	}
	defer nudge(c.wake) // to save the new length
	return r.Run()
}
