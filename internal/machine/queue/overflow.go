package queue

import "github.com/fanlog/fanlog/api"

// Fits reports whether so many more messages stay within the queue's limits.
func (q *Queue) Fits(count, bytes int64) bool {
	load := q.Load()
	return q.within(load.Messages+count, load.Bytes+bytes)
}

// Keeps reports whether the queue would hold on to all of so many more
// messages, if need be by dropping older ones.
func (q *Queue) Keeps(count, bytes int64) bool {
	if q.Config.Overflow != api.OverflowDropOldest {
		return q.Fits(count, bytes)
	}
	return q.Fits(count, bytes) || q.within(q.leases.active+q.leases.delayed+count, q.leases.bytes+bytes)
}

func (q *Queue) within(count, bytes int64) bool {
	c := q.Config
	return (c.MaxMessages <= 0 || count <= c.MaxMessages) && (c.MaxBytes <= 0 || bytes <= c.MaxBytes)
}

// makeRoom returns how many of a run's first messages may enter.
func (q *Queue) makeRoom(run *Run) int32 {
	c := q.Config
	switch {
	case c.Overflow == api.OverflowReject || run.Expendable || q.Fits(int64(run.Count), int64(run.Bytes)):
		return run.Count
	case c.Overflow == api.OverflowDropOldest:
		// A message that can never fit must not push out those that do.
		if q.Keeps(1, int64(run.averageBytes())) {
			return run.Count
		}
		return 0
	}
	n, load := int64(run.Count), q.Load()
	if c.MaxMessages > 0 {
		n = min(n, c.MaxMessages-load.Messages)
	}
	if c.MaxBytes > 0 && run.Bytes > 0 {
		n = min(n, min(c.MaxBytes-load.Bytes, int64(run.Bytes))*int64(run.Count)/int64(run.Bytes))
	}
	return int32(max(n, 0))
}

// overflowing reports whether dropExcess has work to do.
func (q *Queue) overflowing() bool {
	return q.Config.Overflow == api.OverflowDropOldest && !q.Fits(0, 0) &&
		q.Unfinished() > q.leases.active+q.leases.delayed
}

// dropExcess drops the oldest messages until the rest fit. If a limit was
// lowered, that may take more than one step.
func (q *Queue) dropExcess() {
	for steps := 0; steps < stepRuns && q.overflowing(); steps++ {
		from, run := q.oldest()
		var excess Load
		if limit := q.Config.MaxMessages; limit > 0 {
			excess.Messages = q.Load().Messages - limit
		}
		if limit := q.Config.MaxBytes; limit > 0 {
			excess.Bytes = q.Load().Bytes - limit
		}
		q.discard(from, run.first(), run.covering(excess), &q.dropped)
	}
}

// oldest returns the run that has waited longest. Of the scheduled ones, which
// are not sorted by age, only the next due is considered.
func (q *Queue) oldest() (shelfID, *Run) {
	from, oldest := q.oldestPending()
	for _, id := range [...]shelfID{failed, scheduled} {
		if run := q.shelf(id).front(); run != nil && (oldest == nil || run.seq < oldest.seq) {
			from, oldest = id, run
		}
	}
	return from, oldest
}

func (q *Queue) oldestPending() (from shelfID, oldest *Run) {
	for _, id := range [...]shelfID{ready, blocked} {
		s := q.shelf(id)
		for run := s.front(); run != nil; run = s.seek(place{rank: run.rank + 1}) {
			if oldest == nil || run.seq < oldest.seq {
				from, oldest = id, run
			}
		}
	}
	return from, oldest
}
