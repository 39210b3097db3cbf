package shard

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/fanlog/fanlog/internal/base/cause"
	"github.com/fanlog/fanlog/internal/machine"
	"github.com/fanlog/fanlog/internal/storage/disk"
	"github.com/fanlog/fanlog/internal/storage/journal"
)

// localCommitter commits to the journal of a shard that runs alone.
type localCommitter struct {
	s      *Shard
	buffer []byte
	// applying holds one token: the turn to apply.
	applying chan struct{}
}

func newLocalCommitter(s *Shard) *localCommitter {
	c := &localCommitter{s: s, applying: make(chan struct{}, 1)}
	if s.options.Sync > 0 {
		s.workers.Go(c.syncAtIntervals)
	}
	return c
}

// depth has one entry at the journal, one in apply, and one whose blocks go to the logs.
func (*localCommitter) depth() int { return 3 }

func (*localCommitter) confirm() error { return nil }

func (c *localCommitter) commit(b *batch) {
	b.Index = c.s.journal.Last() + 1
	if c.buffer == nil {
		if spare, ok := spareBuffers.Get().(*[]byte); ok {
			c.buffer = *spare
		}
	}
	c.buffer = b.encode(c.buffer[:0], c.s.Format())
	b.err = c.write(b)
	c.releaseLargeBuffer()
	c.applying <- struct{}{}
}

// spareBuffers are too large for each of many shards to keep one.
var spareBuffers sync.Pool

func (c *localCommitter) releaseLargeBuffer() {
	const most = 2 * maxEntryBytes
	if cap(c.buffer) <= c.s.options.Budget.Share(most) {
		return
	}
	if cap(c.buffer) <= most {
		spareBuffers.Put(new(c.buffer))
	}
	c.buffer = nil
}

func (c *localCommitter) finish(b *batch) {
	c.s.finish(b, b.err)
	<-c.applying
	c.s.flushLogs(b.flush)
}

// write makes an entry as durable as its operations need. Its error is what their callers are told.
func (c *localCommitter) write(b *batch) error {
	s := c.s
	if s.Err() != nil {
		return context.Cause(s.running)
	}
	err := s.watch.Do(HangTime, func() error {
		return s.journal.Append(journal.Entry{Index: b.Index, Data: [][]byte{c.buffer}})
	})
	if errors.Is(err, disk.ErrFull) {
		nudge(s.checkpointer.wake)
		return s.reserve.refusal()
	}
	if err == nil && s.options.Sync == 0 && slices.ContainsFunc(b.calls, (*Call).needsSync) {
		began := time.Now()
		err = c.sync()
		s.proposals.noteSync(len(b.calls), time.Since(began))
	}
	if err != nil {
		s.fail(err)
		return cause.OutcomeUnknown(err)
	}
	s.checkpointer.noteUnsaved(len(c.buffer))
	return nil
}

func (c *Call) needsSync() bool { return machine.NeedsSync(c.op) || (c.pull != nil && c.pull.synced) }

func (c *localCommitter) sync() error {
	began := time.Now()
	err := c.s.watch.Do(HangTime, c.s.journal.Sync)
	c.s.syncs.Note(time.Since(began))
	return err
}

func (c *localCommitter) syncAtIntervals() {
	for c.s.sleep(c.s.options.Sync) {
		if err := c.sync(); err != nil {
			c.s.fail(err)
		}
	}
}
