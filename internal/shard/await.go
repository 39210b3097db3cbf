package shard

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/fanlog/fanlog/internal/machine"
	"github.com/fanlog/fanlog/internal/storage/record"
)

// A consumer of a wide namespace waits in several shards at once, and so only to be told that a pull
// would get something. Those who wait are told in turn, one for each message. If the messages are
// still there after noticeTime, as when that consumer has found work elsewhere, all are told.
const noticeTime = 20 * time.Millisecond

// listeners are those who wait so for one queue.
type listeners struct {
	waiting []chan struct{} // in turn
	// told counts those who have been told since the queue last had nothing, the first of them at toldAt.
	told   int64
	toldAt record.Time
}

// Await reports whether a pull would get something, as soon as one would. It leases nothing. The consumer
// counts as heard from the start, so it gives up after half a lease.
func (s *Shard) Await(ctx context.Context, name machine.QueueName, consumer string, wait time.Duration) (bool, error) {
	var ls *listeners
	notice := make(chan struct{})
	err := s.Read(s.Provisional(ctx), func(v View) error {
		found, err := v.Namespace(name.Namespace).Queue(name.Name)
		if err != nil {
			return err
		}
		q, u := v.Of(found), s.consumers.use(found)
		u.hear(q, strings.Clone(consumer), v.Now)
		ls, wait = &u.line.listeners, min(wait, max(q.Settings().Lease/2, time.Second))
		ls.waiting = append(ls.waiting, notice)
		s.attend(q)
		s.janitor.reconsider(s.consumers.timers.first(), s.machine.Time())
		return nil
	})
	if err != nil {
		return false, err
	}
	select {
	case <-notice:
		return true, nil
	case <-time.After(wait):
	case <-ctx.Done():
	case <-s.running.Done():
	}
	s.locked(func(View) {
		if i := slices.Index(ls.waiting, notice); i >= 0 {
			ls.waiting = slices.Delete(ls.waiting, i, i+1)
		}
	})
	return received(notice), s.Running(ctx)
}

// notify tells those whose turn it is, after the waiting pulls have been served.
func (cs *consumers) notify(q machine.QueueView, u *queueUse) {
	if u.line == nil || (len(u.line.listeners.waiting) == 0 && u.line.listeners.told == 0) {
		return
	}
	ls, now := &u.line.listeners, cs.clock.now()
	available := min(q.Available(), q.Allowed(now)) - u.line.promised
	count := int64(len(ls.waiting))
	switch {
	case q.Deleted():
	case available <= 0:
		ls.told = 0
		if count > 0 && q.Available() > 0 && q.Allowed(now) == 0 {
			u.allowedAt = q.NextAllowed()
		}
		return
	case ls.told == 0:
		count, ls.toldAt = min(count, available), now
	case now < ls.toldAt.Add(noticeTime):
		count = min(count, max(available-ls.told, 0))
	}
	for _, notice := range ls.waiting[:count] {
		close(notice)
	}
	clear(ls.waiting[:count])
	ls.waiting, ls.told = ls.waiting[count:], ls.told+count
	if len(ls.waiting) > 0 {
		u.allowedAt = record.Earliest(u.allowedAt, ls.toldAt.Add(noticeTime))
	}
}
