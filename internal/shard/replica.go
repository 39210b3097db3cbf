package shard

import (
	"cmp"
	"context"
	"errors"
	"io"
	"math/rand/v2"
	"sync"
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
)

// Replica is the data folder of one node of a cluster. Its journal is written and
// trimmed from outside, and it is told which entries are committed.
//
// It runs one [Shard] at a time. That starts as a follower, which only applies
// and takes checkpoints, and may be made to lead once. To follow again, it is closed
// and another is opened. So nothing that a leader keeps in memory outlives its
// term, and to clients a change of leader is the same as a restart.
type Replica struct {
	options Options
	opened  func(*Shard)
	disk    disk.Disk
	journal *journal.Journal
	watch   *disk.Watch

	// changing is held to make the shard lead or to replace it, and taken before
	// applying, which is held for an entry and while no shard is open.
	changing lock.Mutex
	applying lock.Mutex
	stepping sync.WaitGroup // applies other nodes' long entries; under applying
	shard    atomic.Pointer[Shard]
	flights  flights
	applied  atomic.Uint64
	format   atomic.Uint32

	saved struct {
		sync.Mutex
		index journal.Index
		grown chan struct{} // closed and replaced with each new index
	}

	digested    chan struct{}
	comparisons [ComparisonCount]atomic.Int64

	// sound ends with the first fault of any of its shards as its cause.
	sound context.Context
	fail  context.CancelCauseFunc
}

// OpenReplica opens a node's folder, whose cluster file the caller has locked. The state is
// known to cover the entries up to covered, and the journal must go on from there. Opened is
// given each shard before anything else uses it.
func OpenReplica(options Options, covered journal.Index, opened func(*Shard)) (_ *Replica, err error) {
	options = options.withDefaults()
	r := &Replica{options: options, opened: opened, watch: watchDisk(options.Logger), digested: make(chan struct{}, 1)}
	r.sound, r.fail = context.WithCancelCause(context.Background())
	r.saved.grown, r.flights.byData = make(chan struct{}), map[*byte]*batch{}
	r.disk, err = options.Folder()
	if err == nil {
		err = datadir.FinishInstall(r.disk)
	}
	if err == nil {
		err = r.open()
	}
	if err != nil {
		return nil, err
	}
	s := r.Shard()
	if err := r.openJournal(covered); err != nil {
		return nil, errors.Join(datadir.MarkDamage(err), s.Close())
	}
	s.journal, s.checkpointer.journal = r.journal, r.journal
	s.follow()
	return r, nil
}

func (r *Replica) openJournal(covered journal.Index) (err error) {
	const remedy = "empty the folder, and the node will copy the cluster's data"
	if r.Applied() < covered {
		return api.ErrDamaged.Withf("%s ends at entry %d, but had reached %d: %s", r.disk.Path(datadir.StateFile), r.Applied(), covered, remedy)
	}
	r.journal, err = journal.Open(r.disk, datadir.JournalDir, covered, journal.Options{
		SegmentBytes: r.options.SegmentBytes, Logger: r.options.Logger, Replicated: true,
		FreeSpace: func(bytes int64) bool { return r.Shard().reserve.freeForJournal(bytes) },
	})
	if damage, ok := errors.AsType[*journal.DamageError](err); ok {
		return api.ErrDamaged.Withf("%s is damaged: %s; %s", damage.File, damage.Cause, remedy)
	}
	return err
}

// open loads the last checkpoint into a new shard, and replays what the one before
// had applied beyond that.
func (r *Replica) open() error {
	s := newShard(r.options)
	s.replica, s.journal, s.watch = r, r.journal, r.watch
	if err := s.recover(); err != nil {
		return err
	}
	s.digests.views = make(chan machine.Frozen, 1)
	r.opened(s)
	r.shard.Store(s)
	r.applied.Store(uint64(s.machine.Applied()))
	r.format.Store(uint32(s.Format()))
	return nil
}

// Shard returns the current one. Only one that leads may be given clients.
func (r *Replica) Shard() *Shard { return r.shard.Load() }

// Lead makes the current shard serve, and returns once it has applied all that
// earlier leaders committed. It stops by itself if one of its entries is not
// committed. Whatever the result, [Replica.Follow] must come before the next call.
func (r *Replica) Lead(consensus Consensus) error {
	r.changing.Lock()
	defer r.changing.Unlock()
	s := r.Shard()
	c := &raftCommitter{s: s, consensus: consensus, flights: &r.flights, link: machine.Link{Chain: rand.Uint64()}, crowding: crowding{proposals: &s.proposals}}
	return s.serve(c, consensus.Format())
}

// Apply applies a committed entry, unless the state already covers it. One
// without data only counts.
func (r *Replica) Apply(index journal.Index, data []byte) {
	r.applying.Lock()
	defer r.applying.Unlock()
	if index <= r.Applied() || r.sound.Err() != nil {
		return
	}
	s := r.Shard()
	s.checkpointer.noteUnsaved(max(len(data), 1))
	if own := r.flights.land(data); own != nil {
		own.Index = index
		own.committed()
		s.finish(own, nil)
		s.flushLogs(own.flush)
	} else if e, err := machine.DecodeEntry(index, data); err != nil {
		s.fail(s.inEntry(index, err))
	} else if b := (&batch{Entry: e}); e.Long {
		// Raft stops taking entries once a few wait for apply, and the leader's other namespaces would wait for that.
		s.makeLong(b)
		s.finish(b, nil)
		r.stepping.Go(func() { s.runLong(b.long) })
	} else {
		s.finish(b, nil)
		s.flushLogs(b.flush)
	}
	if r.sound.Err() == nil {
		r.applied.Store(uint64(index))
		r.format.Store(uint32(s.Format()))
	}
}

// Journal is the same until [Replica.Close].
func (r *Replica) Journal() *journal.Journal { return r.journal }

// Applied is the index of the entry that was applied last.
func (r *Replica) Applied() journal.Index { return journal.Index(r.applied.Load()) }

// Format is the active one as of that entry.
func (r *Replica) Format() format.Version { return format.Version(r.format.Load()) }

// Sound ends when the replica can no longer keep its promises, with the fault as its cause.
func (r *Replica) Sound() context.Context { return r.sound }

// trailingShards is how many shards' worth of journal those of one [Budget] keep together, at most.
const trailingShards = 8

// JournalBudget is what the journal may keep for other nodes' sake: what lies between two
// checkpoints, or less among many shards, and at most what the disk has to spare.
func (r *Replica) JournalBudget() (checkpoint, spare int64) {
	free, _ := r.disk.Free() // without an answer, nothing is to spare
	whole := r.options.CheckpointBytes
	return min(whole, r.options.Budget.share(trailingShards*whole)), max(free-2*r.options.MinFree, 0)
}

// Reserve is the free space below which publishes are refused.
func (r *Replica) Reserve() int64 { return r.options.MinFree }

// Usage returns the bytes of the logs, and those that the disk has free.
func (r *Replica) Usage() (logs, free int64, err error) {
	free, err = r.disk.Free()
	return r.Shard().logs.Size(), free, err
}

// IsFull reports whether the last checkpoint found no free space.
func (r *Replica) IsFull() bool { return r.Shard().reserve.full.Load() }

// WouldFit reports whether logs of that size would fit in place of the replica's data,
// with space to go on.
func (r *Replica) WouldFit(logs int64) bool {
	own, free, err := r.Usage()
	space := own + free + r.journal.Bytes()
	return err == nil && logs+min(r.options.CheckpointBytes, space/4) < space
}

// Watch tells whether the disk hangs. Those who write the journal do so through it.
func (r *Replica) Watch() *disk.Watch { return r.watch }

// NoteSync counts a sync of the journal in [Shard.Syncs].
func (r *Replica) NoteSync(took time.Duration) { r.Shard().syncs.Note(took) }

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

// Follow ends the current shard, and opens one that follows.
func (r *Replica) Follow() error { return r.replace(func() error { return nil }) }

// replace runs change while no shard is open.
func (r *Replica) replace(change func() error) error {
	r.changing.Lock()
	defer r.changing.Unlock()
	err := r.retire()
	defer r.applying.Unlock()
	if errors.Is(err, disk.ErrFull) {
		err = nil // the journal still has all that the checkpoint would have saved
	}
	err = cmp.Or(err, context.Cause(r.sound))
	if err == nil {
		err = change()
	}
	if err == nil {
		err = r.open()
	}
	if err != nil {
		r.fail(err)
		return err
	}
	r.Shard().follow()
	return nil
}

// retire closes the current shard, and returns with applying held. It takes that
// late, since the shard's last calls may be waiting for their entries.
func (r *Replica) retire() error {
	s := r.Shard()
	s.halt(errDeposed)
	s.workers.Wait()
	r.applying.Lock()
	r.stepping.Wait()
	return s.Close()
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

// SendRange writes the blocks that another node's [log.Replicas] ask for.
func (r *Replica) SendRange(to io.Writer, blocks log.Range) error {
	return r.Shard().logs.SendRange(to, blocks)
}

// Install replaces the state and the logs by a [Snapshot], unless they are as new already.
// Either way, the saved state then covers as much as the stream. One that is not whole changes nothing.
func (r *Replica) Install(stream io.Reader) error {
	incoming, err := datadir.Unpack(r.disk, stream)
	if err != nil {
		return err
	}
	return r.replace(func() error {
		if saved, _ := r.Saved(); incoming.Index <= saved {
			return incoming.Drop()
		}
		return incoming.Install()
	})
}

// Discard deletes the state, the logs and the journal, so that a snapshot can take their
// place. If that is cut short, [datadir.Empty] must finish it before the folder is opened again.
func (r *Replica) Discard() error {
	return r.replace(func() error {
		r.applied.Store(0)
		r.saved.Lock()
		r.saved.index = 0
		r.saved.Unlock()
		return datadir.Empty(r.disk, func() error { return errors.Join(r.journal.Reset(1), r.journal.Shrink()) })
	})
}
