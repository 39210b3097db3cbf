package shard

import (
	"cmp"
	"errors"
	"slices"
	"time"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/base/cause"
	"github.com/fanlog/fanlog/internal/machine"
	"github.com/fanlog/fanlog/internal/storage/disk"
	"github.com/fanlog/fanlog/internal/storage/format"
	"github.com/fanlog/fanlog/internal/storage/log"
)

// committer makes entries durable and has them applied: by the local journal, or by Raft.
type committer interface {
	// depth is how many entries may be on their way.
	depth() int
	// commit is called for one batch at a time, in order.
	commit(*batch)
	// finish is called while the next are committed, and returns once the batch's calls are answered.
	finish(*batch)
	// confirm fails if another node may be committing instead.
	confirm() error
}

// batch is the calls that share an entry.
type batch struct {
	machine.Entry
	calls []*Call
	// refused were left out, and only wait for their answer.
	refused []*Call
	// What commit leaves for finish: the journal's error, or the bytes that Raft has and the wait for them.
	err  error
	data []byte
	wait func() error
	// committed is called by the replica that has committed it, before apply.
	committed func()
	// flush is what apply leaves for [Shard.flushLogs].
	flush log.Flush
	// long is nil unless it is to be applied in steps.
	long *longEntry
}

// startCommitting starts goroutines that take turns, so that one entry is written while
// those before it are applied, and yet no entry waits for a hand-over between goroutines.
func (s *Shard) startCommitting(c committer) {
	turn, order := make(chan struct{}, 1), sequencer{s: s, excused: s.clock.jumps()}
	for range c.depth() {
		s.committing.Add(1)
		s.workers.Go(func() {
			defer s.committing.Done()
			for {
				turn <- struct{}{}
				b := order.next()
				if b == nil {
					<-turn
					return
				}
				c.commit(b)
				<-turn
				c.finish(b)
				if b.long != nil {
					s.runLong(b.long)
				}
			}
		})
	}
}

// sequencer makes the batches. Whoever has the turn to commit owns it.
type sequencer struct {
	s       *Shard
	excused time.Duration // the clock's jumps for which leases have been renewed
	long    *longEntry    // the last, until it is known to have ended
}

// next waits for calls, and returns nil once all are done.
func (q *sequencer) next() *batch {
	s, b := q.s, new(batch)
	if q.long != nil {
		b.calls = s.takePassing(q.long)
	}
	if b.calls == nil {
		q.long = nil
	}
	for b.calls == nil {
		calls, open := s.proposals.take()
		if !open {
			return nil
		}
		b.calls = calls
	}
	b.Time = s.clock.now()
	if jumps := s.clock.jumps(); jumps > q.excused { // a tick may be among the calls, from before the janitor could see it
		b.calls, q.excused = slices.Insert(b.calls, 0, newCall(&machine.RenewLeasesOp{})), jumps
	}
	if isLong(b.calls) && s.Format() > format.V1 {
		s.makeLong(b)
		q.long = b.long
	}
	return b
}

// encode appends a batch's entry to dst. This is the one place that refuses the calls which
// need a newer format than the active one, so that no node is sent what it cannot read.
func (b *batch) encode(dst []byte, active format.Version) []byte {
	if active < format.Newest {
		b.calls = slices.DeleteFunc(b.calls, func(c *Call) bool {
			needs := machine.Needs(c.op)
			if needs > active {
				c.result.Err, b.refused = errUpgrading(needs), append(b.refused, c)
			}
			return needs > active
		})
	}
	b.Ops = make([]machine.Op, len(b.calls))
	for i, c := range b.calls {
		b.Ops[i] = c.op
	}
	data, _ := b.Encode(dst)
	return data
}

func errUpgrading(needs format.Version) error {
	return api.ErrInvalid.Withf(`this needs %v, which some nodes of the cluster cannot run yet: finish the upgrade ("fanlog cluster status" shows each node's version)`, needs)
}

// finish applies a batch, unless committing it has failed, and answers its calls.
// A long one is only begun.
func (s *Shard) finish(b *batch, err error) {
	if b.long != nil {
		s.beginLong(b, err)
		return
	}
	if err == nil {
		err = s.stopFor(s.apply(b))
	}
	s.answer(b, err)
}

// stopFor stops the shard for a fault of apply, if there is one, and returns what callers are told.
func (s *Shard) stopFor(fault error) error {
	if fault == nil {
		return nil
	}
	s.fail(fault)
	return cause.OutcomeUnknown(fault)
}

func (s *Shard) answer(b *batch, err error) {
	bytes := 0
	for _, c := range b.calls {
		bytes += c.bytes
		if err == nil && c.result.Recorded != nil {
			c.noteRecorded()
		}
		switch {
		case err != nil:
			c.refuse(err)
		case c.result.More:
			s.proposals.add(c)
		default:
			c.answer()
		}
	}
	for _, c := range b.refused {
		bytes += c.bytes
		c.answer()
	}
	if bytes > 0 {
		s.proposals.release(bytes)
	}
}

// apply applies an entry that counts. An error means that the state cannot be trusted.
func (s *Shard) apply(b *batch) error {
	before := s.Format()
	if err := s.inTurn(b, func() error { return s.applyLocked(b) }); err != nil || s.Format() == before {
		return err
	}
	if err := s.checkpointer.markFolderNow(s.Format()); !errors.Is(err, disk.ErrFull) {
		return err
	}
	return nil // the next checkpoint tries again
}

// inTurn runs apply under the lock, once nothing is left that the batch must follow.
func (s *Shard) inTurn(b *batch, apply func() error) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.unfinished != nil && !s.unfinished.isPassedBy(b) {
		s.finishUnfinished()
	}
	// Raft keeps some entries to itself, so only a shard on its own knows the next index.
	if (s.replica == nil && b.Index != s.machine.Applied()+1) || s.machine.Damage() != nil {
		return cmp.Or(s.Err(), s.machine.Damage()) // the shard has stopped, or is about to
	}
	s.limitForEntry()
	return apply()
}

func (s *Shard) applyLocked(b *batch) error {
	accounts, places := s.AccountsVersion(), s.Placement()
	if err := s.machine.Apply(b.Entry, &s.effects); err != nil {
		return err
	}
	if s.AccountsVersion() != accounts || s.Placement() != places {
		nudge(s.controlChanged)
	}
	b.flush = s.noteApplied(b, &s.effects, func() {})
	return nil
}

// noteApplied gives a batch's calls their results, acts on its effects, and returns what is to be flushed.
func (s *Shard) noteApplied(b *batch, e *machine.Effects, pause func()) log.Flush {
	for i, c := range b.calls {
		c.result = e.Results[i]
		c.pull.withdraw()
	}
	clear(e.Results)
	if e.Digest {
		s.digests.offer(s.machine)
	}
	s.groups.note(s.machine.View(), e) // a follower opens groups too, for its metrics
	if !s.following {
		s.followUp(e, pause)
		s.NoteActivity()
	}
	if s.checkpointer.stateIsDue() {
		nudge(s.checkpointer.wake)
	}
	return s.logs.Ripe()
}

// followUp acts on an entry's effects: it serves those who wait, and sets the timers.
func (s *Shard) followUp(e *machine.Effects, pause func()) {
	v := s.machine.View()
	s.deletions.note(e)
	s.topics.note(e)
	for _, to := range e.Posted {
		if to < len(s.posted) { // a folder may be opened by itself, to be detached
			nudge(s.posted[to])
		}
	}
	if e.Rescheduled {
		nudge(s.courier.wake)
	}
	s.consumers.note(v, e, s.machine.Time())
	for step := range slices.Chunk(e.Touched, machine.StepCost) {
		for queues := range slices.Chunk(step, warmQueues) {
			s.consumers.warm(queues)
			for _, q := range queues {
				s.attend(v.Of(q))
			}
		}
		pause()
	}
	s.janitor.reconsider(s.consumers.timers.first(), s.machine.Time())
}

func (s *Shard) attend(q machine.QueueView) {
	s.consumers.attend(q, s.queueWatchers.observe(q, &s.clock))
	s.startRegrouping(q)
	s.tendPusher(q)
	s.courier.attend(q)
}

// flushLogs writes out what apply has appended, with no lock held. The journal has the messages,
// so no answer waits for it.
func (s *Shard) flushLogs(flush log.Flush) {
	if flush.IsEmpty() {
		s.checkpointer.backlog()
		return
	}
	if err := s.writeLogs(flush); err != nil {
		s.fail(err)
	}
	s.checkpointer.noteLogs()
}

// writeLogs leaves the blocks in memory if the disk is full. Publishes are then refused, and consumers go on.
func (s *Shard) writeLogs(flush log.Flush) error {
	err := s.watch.Do(HangTime, flush.Write)
	if errors.Is(err, disk.ErrFull) {
		s.reserve.exhaust()
		return nil
	}
	return err
}

// Resign refuses new calls, and returns once those under way are answered.
func (s *Shard) Resign() { s.ResignFor(errDeposed) }

// ResignFor is Resign with the error that calls get.
func (s *Shard) ResignFor(reason error) {
	s.halt(reason)
	s.committing.Wait()
}
