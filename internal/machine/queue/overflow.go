package queue

import (
	"math"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/rules/slice"
	"github.com/fanlog/fanlog/internal/storage/record"
)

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
	leased := q.leaseLoad()
	return q.Fits(count, bytes) || q.within(leased.Messages+count, leased.Bytes+bytes)
}

func (q *Queue) within(count, bytes int64) bool {
	limit := q.Limit()
	return (limit.Messages <= 0 || count <= limit.Messages) && (limit.Bytes <= 0 || bytes <= limit.Bytes)
}

// Limit is the queue's, or this slice's share of it. Either field is off unless it is above zero.
func (q *Queue) Limit() Load {
	return Load{slice.Share(q.store.Slice, q.Config.MaxMessages), slice.Share(q.store.Slice, q.Config.MaxBytes)}
}

// room returns how many more messages and bytes the queue can take: beside all that it has, or
// under [api.OverflowDropOldest] beside its leases.
func (q *Queue) room() Load {
	used, room := q.Load(), Load{math.MaxInt64, math.MaxInt64}
	if q.Config.Overflow == api.OverflowDropOldest {
		leased := q.leaseLoad()
		used = Load{min(used.Messages, leased.Messages), min(used.Bytes, leased.Bytes)}
	}
	if limit := q.Limit().Messages; limit > 0 {
		room.Messages = limit - used.Messages
	}
	if limit := q.Limit().Bytes; limit > 0 {
		room.Bytes = limit - used.Bytes
	}
	return room
}

// entering returns how many of a run's first messages may enter a queue that drops some.
// A message that can never fit must not push out those that do.
func (q *Queue) entering(run *Run) int32 {
	room, pushesOut := q.room(), q.Config.Overflow == api.OverflowDropOldest
	switch {
	case run.selection == 0 && pushesOut:
		if q.Keeps(1, int64(run.averageBytes())) {
			return run.Count
		}
		return 0
	case room.Messages <= 0:
		return 0
	case pushesOut:
		return q.store.selectionOf(run).leading(run, room.Bytes, true)
	}
	return int32(max(min(room.Messages, q.store.fitting(run, room.Bytes)), 0))
}

// leftOut returns how many of a run's first messages may not, once all that may have entered.
func (q *Queue) leftOut(run *Run) int32 {
	room := q.room()
	if run.selection == 0 || run.Count == 0 || room.Messages <= 0 {
		return run.Count
	}
	return q.store.selectionOf(run).leading(run, room.Bytes, false)
}

// fitting counts those of a run's first messages that take so many bytes at most.
func (s *Store) fitting(r *Run, bytes int64) int64 {
	switch {
	case r.selection != 0:
		return int64(s.selectionOf(r).fitting(r, bytes))
	case r.Bytes == 0:
		return int64(r.Count)
	}
	return min(bytes, int64(r.Bytes)) * int64(r.Count) / int64(r.Bytes)
}

// covering returns how many of a run's messages to drop for an excess: at least one.
func (s *Store) covering(r *Run, excess Load) int32 {
	n := max(1, excess.Messages)
	if excess.Bytes > 0 && r.selection != 0 {
		n = max(n, s.fitting(r, excess.Bytes-1)+1)
	} else if excess.Bytes > 0 && r.Bytes > 0 {
		n = max(n, s.fitting(r, excess.Bytes))
	}
	return int32(min(n, int64(r.Count)))
}

// overflowing reports whether dropExcess has work to do.
func (q *Queue) overflowing() bool {
	return q.Config.Overflow == api.OverflowDropOldest && !q.Fits(0, 0) &&
		q.Unfinished() > q.leases.active+q.leases.delayed+q.spared().Messages
}

// ShareDropping has so many calls of [Queue.Add] divide a few steps of dropping between them, so that
// large messages cannot push out many long backlogs at once. Zero gives each call a step of its own again.
func (s *Store) ShareDropping(adds int) { s.droppers = adds }

// dropExcess drops the oldest messages until the rest fit, after so many have been added. If a limit
// was lowered, or they were large, that may take more than one step.
func (q *Queue) dropExcess(now record.Time, added int32) {
	step := q.store.newStep()
	if sharers := q.store.droppers; sharers > 0 {
		step.shorten(2*int(added) + 2*stepRuns/sharers)
	}
	for q.overflowing() && step.next() {
		from, run := q.oldest()
		var excess Load
		if limit := q.Limit().Messages; limit > 0 {
			excess.Messages = q.Load().Messages - limit
		}
		if limit := q.Limit().Bytes; limit > 0 {
			excess.Bytes = q.Load().Bytes - limit
		}
		q.giveUp(now, from, run.first(), q.store.covering(run, excess), droppedLetter)
	}
}

// oldest returns the run that has waited longest. Of the scheduled ones, which
// are not sorted by age, only the next due is considered.
func (q *Queue) oldest() (shelfID, *Run) {
	from, oldest := q.oldestPending()
	for _, id := range [...]shelfID{failed, scheduled} {
		run := q.shelf(id).front()
		if run != nil && (id != failed || run.rank == staysFailed) && (oldest == nil || run.seq < oldest.seq) {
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
