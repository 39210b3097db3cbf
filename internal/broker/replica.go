package broker

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"sync/atomic"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/disk"
	"github.com/fanlog/fanlog/internal/format"
	"github.com/fanlog/fanlog/internal/journal"
	"github.com/fanlog/fanlog/internal/lock"
)

// Replica is the data folder of one node of a cluster. Its journal is written and
// trimmed from outside, and it is told which entries are committed.
//
// It runs one [Broker] at a time. That starts as a follower, which only applies
// and takes checkpoints, and may be made to lead once. To follow again, it is closed
// and another is opened. So nothing that a leader keeps in memory outlives its
// term, and to clients a change of leader is the same as a restart.
type Replica struct {
	options Options
	disk    disk.Disk
	journal *journal.Journal
	watch   *disk.Watch

	// changing is held to make the broker lead or to replace it, and taken before
	// applying, which is held for an entry and while no broker is open.
	changing lock.Mutex
	applying lock.Mutex
	broker   atomic.Pointer[Broker]
	applied  atomic.Uint64
	format   atomic.Uint32

	saved struct {
		sync.Mutex
		index journal.Index
		grown chan struct{} // closed and replaced with each new index
	}

	digested    chan struct{}
	comparisons [ComparisonCount]atomic.Int64

	// sound ends with the first fault of any of its brokers as its cause.
	sound context.Context
	fail  context.CancelCauseFunc
}

// AdjustReplica lets a test that runs the whole program reach the options that have no flag.
var AdjustReplica = func(*Options) {}

// OpenReplica opens a node's folder, whose [ClusterFile] the caller has locked.
// The state is known to cover the entries up to covered, and the journal must go
// on from there.
func OpenReplica(options Options, covered journal.Index) (_ *Replica, err error) {
	AdjustReplica(&options)
	if err := options.resolve(); err != nil {
		return nil, err
	}
	r := &Replica{options: options, watch: watchDisk(options.Logger)}
	r.sound, r.fail = context.WithCancelCause(context.Background())
	r.saved.grown, r.digested = make(chan struct{}), make(chan struct{}, 1)
	if r.disk, err = options.Folder(); err != nil {
		return nil, err
	}
	if err := finishInstall(r.disk); err != nil {
		return nil, err
	}
	if err := r.open(); err != nil {
		return nil, err
	}
	if r.Applied() < covered {
		err = api.ErrDamaged.Withf("%s ends at entry %d, but had reached %d: empty the folder, and the node will copy the cluster's data",
			r.disk.Path(stateFile), r.Applied(), covered)
	} else {
		r.journal, err = journal.Open(r.disk, journalDir, covered, journal.Options{
			SegmentBytes: options.SegmentBytes, Logger: options.Logger, Replicated: true,
			MakeRoom: func() bool { return r.Broker().room.dropBallast() },
		})
	}
	if damage, ok := errors.AsType[*journal.DamageError](err); ok {
		err = api.ErrDamaged.Withf("%s is damaged: %s; empty the folder, and the node will copy the cluster's data", damage.File, damage.Cause)
	}
	if err != nil {
		return nil, errors.Join(markDamage(err), r.Broker().Close())
	}
	r.Broker().journal = r.journal
	r.Broker().follow()
	return r, nil
}

// open loads the last checkpoint into a new broker, and replays what the one before
// had applied beyond that.
func (r *Replica) open() error {
	b := newBroker(r.options, nil)
	b.replica, b.journal, b.watch = r, r.journal, r.watch
	if err := b.recover(); err != nil {
		return err
	}
	b.digests.views = make(chan digestView, 1)
	b.openGate()
	r.broker.Store(b)
	r.applied.Store(uint64(b.applied))
	r.format.Store(uint32(b.format))
	return nil
}

// follow starts all that a follower does of its own accord.
func (b *Broker) follow() {
	b.room.keepBallast()
	b.workers.Go(b.runCheckpointer)
	b.workers.Go(b.runScrubber)
	b.workers.Go(b.runDigester)
	if b.replicas() != nil {
		b.workers.Go(b.runMender)
	}
	if b.unsaved.Load() > 0 {
		nudge(b.wakeCheckpointer)
	}
}

// Journal is the same until [Replica.Close].
func (r *Replica) Journal() *journal.Journal { return r.journal }

// Broker returns the current one. Only one that leads may be given clients.
func (r *Replica) Broker() *Broker { return r.broker.Load() }

// Applied is the index of the entry that was applied last.
func (r *Replica) Applied() journal.Index { return journal.Index(r.applied.Load()) }

// Format is the active one as of that entry.
func (r *Replica) Format() format.Version { return format.Version(r.format.Load()) }

// Sound ends when the replica can no longer keep its promises, with the fault as its cause.
func (r *Replica) Sound() context.Context { return r.sound }

// Room is what the journal may keep for other nodes' sake: what lies between two
// checkpoints, and at most what the disk has to spare.
func (r *Replica) Room() (checkpoint, spare int64) {
	free, _ := r.disk.Free() // without an answer, nothing is to spare
	return r.options.CheckpointBytes, max(free-2*r.options.MinFree, 0)
}

// Reserve is the free space below which publishes are refused.
func (r *Replica) Reserve() int64 { return r.options.MinFree }

// Usage returns the bytes of the logs, and those that the disk has free.
func (r *Replica) Usage() (logs, free int64, err error) {
	free, err = r.disk.Free()
	return r.Broker().logs.Size(), free, err
}

// IsFull reports whether the last checkpoint found no room.
func (r *Replica) IsFull() bool { return r.Broker().room.full.Load() }

// WouldFit reports whether logs of that size would fit in place of the replica's data,
// with room to go on.
func (r *Replica) WouldFit(logs int64) bool {
	own, free, err := r.Usage()
	room := own + free + r.journal.Bytes()
	return err == nil && logs+min(r.options.CheckpointBytes, room/4) < room
}

// Watch tells whether the disk hangs. Those who write the journal do so through it.
func (r *Replica) Watch() *disk.Watch { return r.watch }

// Apply applies a committed entry, unless the state already covers it. One
// without data only counts.
func (r *Replica) Apply(index journal.Index, data []byte) {
	r.applying.Lock()
	defer r.applying.Unlock()
	if index <= r.Applied() || r.sound.Err() != nil {
		return
	}
	b := r.Broker()
	b.noteUnsaved(max(len(data), 1))
	if e := b.flights.land(data); e != nil {
		e.index = index
		b.finish(e, nil)
	} else if err := b.applyForeign(index, data); err != nil {
		b.fail(err)
	}
	if r.sound.Err() == nil {
		r.applied.Store(uint64(index))
		r.format.Store(uint32(b.Format()))
	}
}

// applyForeign applies an entry for which no call waits here.
func (b *Broker) applyForeign(index journal.Index, data []byte) (err error) {
	e := &entry{index: index}
	if len(data) > 0 {
		if e, err = decodeEntry(index, data); err != nil {
			return b.inEntry(index, err)
		}
	}
	return b.applyWritten(e)
}

// Saved returns the index that the saved state covers, and a channel that is
// closed when it covers more.
func (r *Replica) Saved() (journal.Index, <-chan struct{}) {
	r.saved.Lock()
	defer r.saved.Unlock()
	return r.saved.index, r.saved.grown
}

func (r *Replica) noteSaved(index journal.Index) {
	r.saved.Lock()
	defer r.saved.Unlock()
	if index > r.saved.index {
		close(r.saved.grown)
		r.saved.index, r.saved.grown = index, make(chan struct{})
	}
}

// Follow ends the current broker, and opens one that follows.
func (r *Replica) Follow() error { return r.replace(func() error { return nil }) }

// replace runs change while no broker is open.
func (r *Replica) replace(change func() error) error {
	r.changing.Lock()
	defer r.changing.Unlock()
	err := r.retire()
	defer r.applying.Unlock()
	if errors.Is(err, disk.ErrFull) {
		err = nil // the journal still has all that the checkpoint would have saved
	}
	if err = cmp.Or(err, context.Cause(r.sound)); err == nil {
		err = change()
	}
	if err == nil {
		err = r.open()
	}
	if err != nil {
		r.fail(err)
		return err
	}
	r.Broker().follow()
	return nil
}

// retire closes the current broker, and returns with applying held. It takes that
// late, since the broker's last calls may be waiting for their entries.
func (r *Replica) retire() error {
	b := r.Broker()
	b.halt(errDeposed)
	b.workers.Wait()
	r.applying.Lock()
	return b.Close()
}

// Close saves the state and closes the journal. Nothing may be applied any more.
func (r *Replica) Close() error {
	r.changing.Lock()
	defer r.changing.Unlock()
	err := errors.Join(r.retire(), r.journal.Close())
	defer r.applying.Unlock()
	r.fail(api.ErrClosed.Withf("the node is closed"))
	return err
}
