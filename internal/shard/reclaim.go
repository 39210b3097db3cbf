package shard

import (
	"errors"
	"time"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/machine"
	"github.com/fanlog/fanlog/internal/machine/queue"
	"github.com/fanlog/fanlog/internal/storage/log"
	"github.com/fanlog/fanlog/internal/storage/record"
)

// reclaimRest is how many times as long as a round of rewriting took the next
// one waits, on a busy broker.
const reclaimRest = 10

// reclaim rewrites the segments that only a few references keep.
//
// Segments only count their references, so it has to go through all queues to
// find them. It does so in the last checkpoint, which needs no lock, and is safe
// because a record past retention that had no reference then never gets one.
func (c *checkpointer) reclaim(idle bool) error {
	start := time.Now()
	if !idle && start.Before(c.restUntil) {
		return nil
	}
	sparse := c.logs.Sparse()
	if len(sparse) == 0 {
		return nil
	}
	defer func() { c.restUntil = time.Now().Add(reclaimRest * time.Since(start)) }()

	if err := c.references(sparse.Mark); err != nil {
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

func (c *checkpointer) references(mark func(record.Source, record.Offset, int)) error {
	saved := c.state.Snapshot()
	defer saved.Close()
	return queue.References(saved, mark)
}

// rebuild finds what is needed of a damaged segment in a fresh checkpoint.
func (c *checkpointer) rebuild(r *log.Rebuild) error {
	c.keeping.Lock()
	defer c.keeping.Unlock()
	c.locked(func(*machine.Machine) { r.Seal() })
	if err := c.checkpointOrFail(); err != nil {
		return err
	}
	if err := c.references(r.Mark); err != nil {
		return err
	}
	defer nudge(c.wake) // to save the new length
	return r.Run()
}
