package shard

import (
	"time"

	"github.com/fanlog/fanlog/internal/machine"
	"github.com/fanlog/fanlog/internal/machine/table/keyindex"
	"github.com/fanlog/fanlog/internal/storage/codec"
	"github.com/fanlog/fanlog/internal/storage/log"
	"github.com/fanlog/fanlog/internal/storage/record"
	"github.com/fanlog/fanlog/internal/storage/state"
)

// compactable returns the segments that are worth rewriting without what compaction had removed
// by the last checkpoint. Such a record never gets a new reference.
func (c *checkpointer) compactable(saved state.Reader, idle bool) log.Rewrites {
	found := &log.Compactions{Store: c.logs, Saved: saved, Idle: idle, Room: c.reserve.roomToCompact}
	for source, survivors := range keyindex.AllSaved(saved) {
		found.Consider(log.Compacted{Source: source, Survivors: survivors.Stretches, MaxLag: savedMaxLag(saved, source.Log)})
	}
	if c.overdue != nil {
		c.overdue.Stop()
	}
	if !found.Again.IsZero() {
		c.overdue = time.AfterFunc(time.Until(found.Again), func() { nudge(c.wake) })
	}
	return found.Offers
}

// markSurvivors spares a rebuild the records that compaction has removed.
func (c *checkpointer) markSurvivors(r *log.Rebuild) error {
	saved := c.state.Snapshot()
	defer saved.Close()
	if survivors := keyindex.SavedSurvivors(saved, r.Source()); survivors.Horizon > 0 {
		r.MarkSurvivors(survivors.Stretches)
	}
	return saved.Err()
}

func savedMaxLag(saved state.Reader, id record.LogID) time.Duration {
	var topic machine.SavedTopic
	if value, _ := saved.Get(machine.TopicKey(id)); codec.Decode(value, topic.Code) != nil {
		return 0
	}
	return topic.Config.MaxCompactionLag
}

// beforeCompacted keeps retention from passing offsets that compaction has emptied, of whose age
// nothing is known. A reader who stands there would be told that it has missed messages.
func (j *janitor) beforeCompacted(p *log.Partition, start record.Offset) record.Offset {
	if start > p.Start() && start <= p.Horizon() {
		j.locked(func(v View) { start = v.Survivors(p.Source()).EndOfLast(p.Start(), start) })
	}
	return start
}
