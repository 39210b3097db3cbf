// Package shard runs one machine: it holds its locks, journal and clock, those who wait for it,
// and its background jobs.
//
// Every durable change takes the same way:
//
//	propose   the caller's goroutine hands over an operation
//	commit    waiting operations become one journal entry, with one sync or one round of Raft
//	apply     the machine changes, one entry at a time, and the shard acts on the effects
//	answer    each caller gets its operation's result
//
// A change is answered only once it is durable. In a cluster, a read is confirmed with a
// majority unless its context says otherwise. After a fault the shard stops, and every call says so.
package shard

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/machine"
	"github.com/fanlog/fanlog/internal/storage/disk"
	"github.com/fanlog/fanlog/internal/storage/format"
	"github.com/fanlog/fanlog/internal/storage/journal"
	"github.com/fanlog/fanlog/internal/storage/log"
	"github.com/fanlog/fanlog/internal/storage/state"
)

// Shard is a running machine. It is safe for concurrent use.
type Shard struct {
	options Options
	logger  *slog.Logger
	clock   clock

	// mu guards the machine, and all that follows up on it. Catalog lets names, routes and
	// settings be read while an entry is applied. Take them in that order.
	mu      machineLock
	catalog catalogLock
	machine *machine.Machine
	effects machine.Effects
	// unfinished is the long entry that has begun, or nil.
	unfinished *longEntry
	// following is set while nobody is served, so that effects need no following up.
	following     bool
	consumers     consumers
	queueWatchers queueWatchers
	groups        groups
	deletions     deletions
	regrouping    map[machine.Queue]bool
	pushers       pushers

	state   *state.Store
	logs    *log.Store
	journal *journal.Journal
	watch   *disk.Watch
	account *account
	reserve diskReserve
	syncs   Stopwatch

	replica   *Replica  // nil unless it is in a cluster, and then owns the journal
	committer committer // under catalog; nil while it follows
	proposals proposals
	admission admission
	// committing are the goroutines that take them.
	committing sync.WaitGroup

	topics       topicWatchers
	janitor      janitor
	compactor    compactor
	courier      courier
	checkpointer checkpointer
	digests      digests
	traces       traces
	scrubbed     atomic.Int64 // counts the scrub's whole passes
	authFile     authFileState
	// controlChanged holds one token.
	controlChanged chan struct{}
	// So does active, and each of posted, which are by the slice.
	active chan struct{}
	posted []chan struct{}

	// running ends when the shard stops, with the error for later calls as its cause.
	running context.Context
	stop    context.CancelCauseFunc
	// fault is set in one step with the end of running, so that whoever sees one
	// can rely on the other.
	fault struct {
		sync.Mutex
		err error
	}
	workers sync.WaitGroup
	close   func() error
}

// Open recovers what a data folder holds. [Shard.Serve] comes next.
func Open(options Options) (*Shard, error) {
	s := newShard(options.withDefaults())
	if err := s.recover(); err != nil {
		return nil, err
	}
	return s, nil
}

func newShard(options Options) *Shard {
	s := &Shard{options: options, logger: options.Logger, watch: watchDisk(options.Logger), following: true, controlChanged: make(chan struct{}, 1), active: make(chan struct{}, 1)}
	s.running, s.stop = context.WithCancelCause(context.Background())
	s.close = sync.OnceValue(s.shutDown)
	s.clock.wall = options.Clock
	s.mu.made, s.mu.steps = time.Now(), func() int64 { return s.machine.Steps() }
	s.account = options.Budget.newAccount()
	s.reserve.account, s.groups.portion = s.account, &s.account.members
	s.proposals.init(&s.account.proposed, options.Budget.scaled(maxProposedBytes))
	s.regrouping = map[machine.Queue]bool{}
	s.consumers = consumers{clock: &s.clock, propose: s.proposals.add, of: map[machine.Queue]*queueUse{}}
	s.courier = courier{wake: make(chan struct{}, 1), listed: map[machine.Queue]bool{}}
	s.janitor = janitor{
		clock: &s.clock, logger: s.logger, sessionCap: options.SessionCap, wake: make(chan struct{}, 1), room: s.reserve.room,
		do: func(op machine.Op) error { return s.Do(s.running, op) }, locked: s.locked, pace: func() bool { return s.awaitPace(Janitor) },
	}
	for range options.Slice.Width {
		s.posted = append(s.posted, make(chan struct{}, 1))
	}
	s.equipWills()
	return s
}

// Serve starts a shard that runs alone. If it fails, the shard is closed.
func (s *Shard) Serve() error {
	if err := s.serve(newLocalCommitter(s), s.options.Format); err != nil {
		return errors.Join(err, s.Close())
	}
	s.startUpkeep()
	return nil
}

// serve begins an epoch in format v or a later one, and the jobs that propose.
func (s *Shard) serve(c committer, v format.Version) error {
	if err := s.begin(c, v); err != nil {
		return err
	}
	if err := s.completeHadUsers(); err != nil {
		return err
	}
	jumped := s.clock.jumps()
	s.workers.Go(func() { s.janitor.run(s.running, s.options.Configured, jumped) })
	s.workers.Go(s.runCourier)
	s.workers.Go(func() { s.compactor.run(s.running) })
	s.resumeBackfills()
	return nil
}

// startUpkeep starts the jobs that look after the files, which a follower has too.
func (s *Shard) startUpkeep() {
	s.workers.Go(func() { s.checkpointer.run(s.running) })
	s.workers.Go(s.runScrubber)
}

// Active gives a token if, since the last, a leading shard has applied an entry or been told of activity.
func (s *Shard) Active() <-chan struct{} { return s.active }

// NoteActivity is for traffic that passes the journal by.
func (s *Shard) NoteActivity() { nudge(s.active) }

// Posted yields when the outbox has gained letters for a slice.
func (s *Shard) Posted(to int) <-chan struct{} { return s.posted[to] }

// Context ends when the shard stops, with the error that calls then get as its cause.
func (s *Shard) Context() context.Context { return s.running }

// Go runs work that must have ended when the shard is closed. It should end with [Shard.Done].
func (s *Shard) Go(work func()) { s.workers.Go(work) }

// Close finishes what has been proposed, saves the state and releases the data folder. It is safe twice.
func (s *Shard) Close() error { return s.close() }

func (s *Shard) shutDown() error {
	s.stopPushers()
	s.halt(api.ErrClosed.Withf("the broker is closed"))
	s.workers.Wait()
	s.checkpointer.keeping.Lock()
	defer s.checkpointer.keeping.Unlock()
	err := s.Err()
	if err == nil {
		err = s.checkpointer.checkpoint()
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	return errors.Join(err, s.closeFiles())
}

// fail stops the shard for a fault after which it cannot keep its promises.
func (s *Shard) fail(fault error) {
	stopped := api.ErrUnavailable.Withf("the broker has stopped: %v", fault)
	s.fault.Lock()
	isFirst := s.fault.err == nil
	if isFirst {
		s.fault.err = fault
		s.stop(stopped)
	}
	s.fault.Unlock()
	s.halt(stopped)
	if isFirst {
		s.logger.Error("the broker has stopped", "error", fault)
	}
	if s.replica != nil {
		s.replica.fail(fault)
	}
}

func (s *Shard) halt(why error) {
	s.stop(why)
	s.proposals.close(context.Cause(s.running))
}

// Running returns why a call cannot begin, or nil.
func (s *Shard) Running(ctx context.Context) error {
	if s.running.Err() != nil {
		return context.Cause(s.running)
	}
	return ctx.Err()
}

// Done is closed once the shard has stopped, by [Shard.Close] or by a fault.
func (s *Shard) Done() <-chan struct{} { return s.running.Done() }

// Err returns the fault that stopped the shard, if one did.
func (s *Shard) Err() error {
	s.fault.Lock()
	defer s.fault.Unlock()
	return s.fault.err
}

// awaitPace reports whether the shard still runs when a job's turn has come.
func (s *Shard) awaitPace(job Job) bool {
	if s.options.Pace != nil {
		s.options.Pace(job)
	}
	return s.running.Err() == nil
}

// received takes what a channel holds, and reports whether there was anything.
func received[T any](c <-chan T) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

// nudge leaves a token in a channel that holds one, unless one is there.
func nudge(wake chan<- struct{}) {
	select {
	case wake <- struct{}{}:
	default:
	}
}

const (
	// HangTime is how long a write that calls wait for may take, before the disk counts as hung.
	HangTime = 5 * time.Second
	// checkpointHangTime is the same for a step of a checkpoint, which has far more to write.
	checkpointHangTime = 2 * time.Minute
)

func watchDisk(logger *slog.Logger) *disk.Watch {
	return disk.NewWatch(func(hangs bool) {
		if hangs {
			logger.Error("the disk hangs: a write or a sync has not returned, so this node is not ready; check the disk")
		} else {
			logger.Info("the disk answers again")
		}
	})
}

// Ready returns why the broker should be sent no clients, or nil.
func (s *Shard) Ready() error {
	if s.watch.Hangs() {
		return api.ErrUnavailable.Withf("the disk of the data folder hangs, so nothing can be stored: check the disk")
	}
	return nil
}

// PublishWillsBy says how the wills that fall due are published, before the shard serves.
func (s *Shard) PublishWillsBy(publish func(context.Context, []machine.DueWill, bool) error) {
	s.janitor.wills.publish = publish
}

// NoteFullestReplica tells a leader which other node has the least free space, which is
// held to the reserve as its own is. An empty name means that none is known.
func (s *Shard) NoteFullestReplica(node string, free int64) {
	if node == "" {
		s.reserve.fullest.Store(nil)
		return
	}
	d := &replicaDisk{node: node}
	d.free.Store(free)
	s.reserve.fullest.Store(d)
}

// follow starts all that a follower does of its own accord.
func (s *Shard) follow() {
	s.reserve.keepBallast()
	s.startUpkeep()
	s.workers.Go(s.runDigester)
	if s.options.Replicas != nil {
		s.workers.Go(func() { s.logs.RunMender(s.running, s.checkpointer.rebuild) })
	}
	if s.checkpointer.unsaved.Load() > 0 {
		nudge(s.checkpointer.wake)
	}
}
