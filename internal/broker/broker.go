// Package broker is the one implementation behind every door.
//
// Every durable change takes the same way:
//
//	propose   the caller's goroutine checks it and makes it an operation
//	commit    waiting operations become one journal entry, with one sync
//	apply     the operations change the machine, one entry at a time
//	answer    each caller gets its operation's result
//
// Apply is deterministic: it reads the machine and the entry, and no clock,
// option or segment. So replaying the journal after the last checkpoint gives
// back the same state, refusals included.
//
// There are two locks. [machine.mu] guards all state. [machine.catalog] guards
// names, routes and settings as well, so that a publisher can read those while
// an entry is being applied: they are written with both locks, taken in that
// order, and read with either.
package broker

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/budget"
	"github.com/fanlog/fanlog/internal/disk"
	"github.com/fanlog/fanlog/internal/format"
	"github.com/fanlog/fanlog/internal/journal"
	"github.com/fanlog/fanlog/internal/live"
	"github.com/fanlog/fanlog/internal/lock"
)

// Broker is a running broker. It is safe for concurrent use.
type Broker struct {
	options Options
	logger  *slog.Logger
	clock   clock
	pace    func(Job) // nil unless it is simulated
	journal *journal.Journal
	watch   *disk.Watch
	*machine
	folderFormat format.Version // under keeping; what FORMAT is known to say, at least

	// In a cluster, replica owns the journal. The broker follows until it is given
	// a consensus to lead by. Both of those fields are under mu.
	replica   *Replica
	following bool
	consensus Consensus
	flights   flights

	proposals proposals
	room      room
	live      live.Hub
	resends   resends
	ties      ties
	gate
	meters meters
	shares shares

	// Each of these holds one token, which tells its goroutine to look again.
	wakeJanitor, wakeCheckpointer chan struct{}
	// unsaved counts the bytes of the entries since the last checkpoint began.
	unsaved atomic.Int64
	// scrubbed counts the scrub's whole passes.
	scrubbed atomic.Int64
	// keeping is held for a checkpoint or a rewrite, and taken before the machine's locks.
	keeping lock.Mutex

	// running ends when the broker stops, with the error for later calls as its cause.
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

// Open starts a broker, recovering what its data folder holds.
func Open(options Options) (*Broker, error) { return OpenPaced(options, nil) }

// Job is work that a broker does of its own accord.
type Job int

// The jobs.
const (
	Janitor Job = iota
	Checkpointer
	Backfiller
	JobCount
)

// OpenPaced is like [Open], but each job calls pace before each of its steps, with
// no lock held. By blocking there, a simulator decides how they interleave.
func OpenPaced(options Options, pace func(Job)) (*Broker, error) {
	if err := options.resolve(); err != nil {
		return nil, err
	}
	b := newBroker(options, pace)
	if err := b.recover(); err != nil {
		return nil, err
	}
	b.openGate()
	b.startCommitting()
	if err := b.serveFromNow(options.Format); err != nil {
		return nil, errors.Join(err, b.Close())
	}
	b.workers.Go(b.runCheckpointer)
	b.workers.Go(b.runScrubber)
	return b, nil
}

func newBroker(options Options, pace func(Job)) *Broker {
	b := &Broker{
		options:          options,
		logger:           options.Logger,
		pace:             pace,
		watch:            watchDisk(options.Logger),
		wakeJanitor:      make(chan struct{}, 1),
		wakeCheckpointer: make(chan struct{}, 1),
	}
	b.running, b.stop = context.WithCancelCause(context.Background())
	b.close = sync.OnceValue(b.shutDown)
	b.clock.wall = options.Clock
	b.live.Pool = budget.NewPool(options.Limits.BufferedBytes)
	b.proposals.init()
	return b
}

// serveFromNow begins an epoch in format v or a later one, and the jobs that propose.
func (b *Broker) serveFromNow(v format.Version) error {
	if err := b.begin(v); err != nil {
		return err
	}
	if err := b.completeHadUsers(); err != nil {
		return err
	}
	b.workers.Go(b.runJanitorOnceConfigured)
	b.resumeBackfills()
	return nil
}

// Limits returns the limits in force.
func (b *Broker) Limits() api.Limits { return b.options.Limits }

// Buffers is the memory that the doors' large buffers share with subscriptions.
func (b *Broker) Buffers() *budget.Pool { return b.live.Pool }

// Done is closed once the broker has stopped, by [Broker.Close] or by a fault.
func (b *Broker) Done() <-chan struct{} { return b.running.Done() }

// Err returns the fault that stopped the broker, if one did.
func (b *Broker) Err() error {
	b.fault.Lock()
	defer b.fault.Unlock()
	return b.fault.err
}

// Close finishes what has been proposed, saves the state and releases the data
// folder. It is safe twice.
func (b *Broker) Close() error { return b.close() }

func (b *Broker) shutDown() error {
	b.halt(api.ErrClosed.Withf("the broker is closed"))
	b.workers.Wait()
	b.keeping.Lock()
	defer b.keeping.Unlock()
	err := b.Err()
	if err == nil {
		err = b.checkpoint()
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	return errors.Join(err, b.closeFiles())
}

// fail stops the broker for a fault after which it cannot keep its promises.
func (b *Broker) fail(fault error) {
	cause := api.ErrUnavailable.Withf("the broker has stopped: %v", fault)
	b.fault.Lock()
	isFirst := b.fault.err == nil
	if isFirst {
		b.fault.err = fault
		b.stop(cause)
	}
	b.fault.Unlock()
	if b.halt(cause); isFirst {
		b.logger.Error("the broker has stopped", "error", fault)
	}
	if b.replica != nil {
		b.replica.fail(fault)
	}
}

func (b *Broker) halt(cause error) {
	b.stop(cause)
	b.proposals.close(context.Cause(b.running))
	b.live.Close()
}

// ready returns why a call cannot begin, or nil.
func (b *Broker) ready(ctx context.Context) error {
	if b.running.Err() != nil {
		return context.Cause(b.running)
	}
	return ctx.Err()
}

// view runs read on the machine, between entries. It should be brief.
func (b *Broker) view(ctx context.Context, read func() error) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	if err := b.ready(ctx); err != nil {
		return err
	}
	err := read()
	b.queues.Trim()
	if fault := b.damage(); fault != nil {
		b.fail(fault)
		return context.Cause(b.running)
	}
	return err
}

// lookup runs read on the catalog alone, without waiting for apply.
func (b *Broker) lookup(ctx context.Context, read func() error) error {
	if err := b.ready(ctx); err != nil {
		return err
	}
	b.catalog.RLock()
	defer b.catalog.RUnlock()
	return read()
}

// awaitPace reports whether the broker still runs when a job's turn has come.
func (b *Broker) awaitPace(job Job) bool {
	if b.pace != nil {
		b.pace(job)
	}
	return b.running.Err() == nil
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
