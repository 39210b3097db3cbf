package sim

import (
	"context"
	"time"
)

// Retention runs in rounds, and by sizes as they are stored. So the model does
// not say where a partition starts, but only where it may.

// mayLose reports whether retention is allowed to have passed an offset.
func (t *topic) mayLose(p *partition, offset int64, now time.Time) bool {
	const mostOverhead = 150
	at := p.messages[offset].at
	var bytes int64
	for _, s := range p.messages {
		if !s.at.Before(at) { // a block goes as a whole
			bytes += s.size + mostOverhead
		}
	}
	c := &t.config
	return c.Cleanup.Deletes() && ((c.Retention > 0 && now.Sub(at) > c.Retention) || (c.RetentionBytes > 0 && bytes > c.RetentionBytes))
}

// checkRetentionKeptUp follows some seconds in which nothing else has happened.
func (s *simulation) checkRetentionKeptUp() {
	const mostLate = 2500 * time.Millisecond
	w := s.worlds[0]
	for _, sp := range w.spaces {
		for _, t := range sp.topics {
			_, info, err := describeTopic(context.Background(), s.broker.Namespace(sp.name), t.name)
			s.excuse("describing a topic", err)
			if err != nil {
				return
			}
			for i, p := range t.partitions {
				if !t.config.Cleanup.Deletes() || len(p.compacted) > 0 {
					continue // retention stops before what compaction has emptied
				}
				if limit := t.config.RetentionBytes; limit > 0 && info.Partitions[i].Bytes > limit {
					s.failf("partition %d of %s keeps %d bytes, past its retention", i, t.name, info.Partitions[i].Bytes)
				}
				if kept := p.messages[*p.start:]; t.config.Retention > 0 && len(kept) > 0 && w.now.Sub(kept[0].at) > t.config.Retention+mostLate {
					s.failf("partition %d of %s keeps %v, past its retention", i, t.name, kept[0].message)
				}
			}
		}
	}
}
