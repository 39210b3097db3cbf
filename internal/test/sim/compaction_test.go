package sim

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/shard"
)

// Compaction runs in rounds, as retention does. So the model says which messages it may have
// removed, and learns which it has.

// withCleanup compacts some topics. Their keys come from key_level, so that every message has one.
func (s *simulation) withCleanup(c api.TopicConfig) api.TopicConfig {
	c.Cleanup = pick(s, api.CleanupDelete, api.CleanupDelete, api.CleanupCompact, api.CleanupCompactDelete)
	if c.Cleanup.Compacts() {
		c.KeyLevel = 2
		c.MinCompactionLag = pick(s, 0, 100*time.Millisecond, 2*time.Second)
		c.MaxCompactionLag = pick(s, 0, max(c.MinCompactionLag, moment), max(c.MinCompactionLag, moment))
	}
	return c
}

// runCompactor is followed by a thorough check, since a replay must know what is left.
func (s *simulation) runCompactor() {
	if !s.stopped() && s.turn(shard.Compactor) {
		s.logf("the compactor takes a turn")
		s.check(true)
	}
}

// isReplaced reports whether a later message of the partition has the same key.
func (p *partition) isReplaced(s stored) bool {
	return s.key != nil && slices.ContainsFunc(p.messages[s.offset+1:], func(later stored) bool {
		return later.key != nil && string(later.key) == string(s.key)
	})
}

// readable returns what neither retention nor compaction is known to have removed.
func (p *partition) readable() []stored {
	return slices.DeleteFunc(slices.Clone(p.messages[*p.start:]), func(s stored) bool { return p.compacted[s.offset] })
}

// learnCompaction takes note of the messages that a read lacks, if they may be gone.
func (t *topic) learnCompaction(p *partition, read []api.Record, now time.Time) error {
	var removed []int64
	for _, s := range p.readable() {
		if len(read) > 0 && read[0].Offset == s.offset {
			read = read[1:]
			continue
		}
		if !t.config.Cleanup.Compacts() || !p.isReplaced(s) || (s.offset >= p.lagFrom && now.Sub(s.at) < t.config.MinCompactionLag) {
			return fmt.Errorf("reading does not give %v", s.message)
		}
		removed = append(removed, s.offset)
	}
	for _, offset := range removed {
		p.compacted[offset] = true
	}
	return nil
}

// checkKeys wants each key's last message, from whichever partition.
func (v *view) checkKeys(handle api.Topic, t *topic) error {
	if !v.thorough || !t.config.Cleanup.Compacts() {
		return nil
	}
	for _, key := range keys {
		var last stored
		for _, p := range t.partitions {
			for _, s := range p.messages {
				if string(s.key) == key && s.serial > last.serial {
					last = s
				}
			}
		}
		got, err := handle.Get(v.ctx, []byte(key))
		switch {
		case last.message == nil && errors.Is(err, api.ErrNotFound):
		case last.message != nil && last.offset < *t.partitions[last.partition].start: // another partition may keep an older one
		case err != nil || last.message == nil:
			return fmt.Errorf("key %s of %s has #%d, and the model %v: %w", key, t.name, numberOf(&got), last.message, err)
		default:
			if err := v.verify(last.message, &got); err != nil {
				return fmt.Errorf("key %s of %s: %w", key, t.name, err)
			}
		}
	}
	return nil
}
