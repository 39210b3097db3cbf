package shard

import (
	"github.com/fanlog/fanlog/internal/machine"
	"github.com/fanlog/fanlog/internal/machine/queue"
	"github.com/fanlog/fanlog/internal/storage/log"
	"github.com/fanlog/fanlog/internal/storage/state"
)

// limitForEntry holds the machine and the logs to the shard's part of the [Budget]. It needs the shard's lock.
func (s *Shard) limitForEntry() {
	a, b := s.account, s.account.budget
	a.changing.set(1)
	s.machine.LimitPages(int(divide(b.scaled(queue.DefaultMemoryLimit), b.changing.Load())))
	s.logs.LimitBuffered(a.buffered.limit(log.DefaultBufferedBytes))
}

// limitForReads is for a machine that has no changes, and loads pages only to be read.
func (a *account) limitForReads(m *machine.Machine) {
	a.changing.set(0)
	m.LimitPages(int(a.budget.share(a.budget.scaled(queue.DefaultMemoryLimit))))
}

// stateIsDue reports whether the dirty state calls for a checkpoint. It needs the shard's lock.
func (c *checkpointer) stateIsDue() bool {
	dirty, a := c.state.DirtyBytes(), c.account
	a.dirty.set(dirty)
	return dirty > a.dirty.limit(a.budget.scaled(maxDirtyStateBytes))
}

// limitState needs the shard's lock. An idle shard keeps only its share, to leave the rest to those in use.
func (c *checkpointer) limitState(idle bool) {
	limit := c.account.overlay.limit(state.DefaultOverlayBytes)
	if idle {
		limit = c.account.budget.share(state.DefaultOverlayBytes)
	}
	c.state.LimitMemory(limit)
}

// noteMemory follows a start and each checkpoint.
func (c *checkpointer) noteMemory() {
	c.account.overlay.set(c.state.OverlayBytes())
	c.backlog()
}

// backlog is [log.Store.Backlog], and tells the budget.
func (c *checkpointer) backlog() (buffered, unsaved int64) {
	buffered, unsaved = c.logs.Backlog()
	c.account.buffered.set(buffered)
	return buffered, unsaved
}
