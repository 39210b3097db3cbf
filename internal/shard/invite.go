package shard

import (
	"context"
	"slices"

	"github.com/fanlog/fanlog/internal/machine"
	"github.com/fanlog/fanlog/internal/storage/record"
)

// A roaming consumer stands in every slice of a wide queue, and has one prefetch for all. So it cannot wait
// with a pull in each. It watches instead, and those who watch are invited in turn, no more of them than there
// are messages. An invitation leases nothing: it keeps a share from the other roaming consumers for a moment.

// invitation is a roaming consumer's part in that.
type invitation struct {
	// called is closed to invite it. It is nil unless it watches, for up to wants messages.
	called chan struct{}
	wants  int64
	// share is kept for it until then.
	share int64
	until record.Time
}

// AwaitInvitation returns once a roaming consumer should pull, or else decline.
func (s *Shard) AwaitInvitation(ctx context.Context, c *Standing, wants int) error {
	called := make(chan struct{})
	err := s.Read(s.Provisional(ctx), func(v View) error {
		l := v.lineOf(c)
		if l == nil {
			return machine.NoQueue(c.Queue.Name())
		}
		if c.called == nil {
			l.watching = append(l.watching, c)
		}
		c.invitation = invitation{called: called, wants: int64(max(wants, 1))}
		v.NoteUse(c.Queue)
		return nil
	})
	if err != nil {
		return err
	}
	select {
	case <-called:
		return nil
	case <-ctx.Done():
	case <-s.running.Done():
	}
	return s.Running(ctx)
}

// lineOf returns nil for a consumer that has left, or whose queue has gone.
func (v View) lineOf(c *Standing) *line {
	if u := v.s.consumers.of[c.Queue]; u != nil && c.stands {
		return u.line
	}
	return nil
}

// Offered returns how many messages a roaming consumer may pull now: all that are not kept for others.
func (v View) Offered(c *Standing) int64 {
	l := v.lineOf(c)
	if l == nil {
		return 0
	}
	free := l.free(v.Of(c.Queue), v.Now) // which ends its share if that has lapsed
	return max(free+c.share, 0)
}

// EndInvitation lets others have what was kept for a consumer.
func (v View) EndInvitation(c *Standing) {
	if c.share > 0 && v.lineOf(c) != nil {
		c.share = 0
		v.NoteUse(c.Queue)
	}
}

// free counts the messages that are neither promised nor kept. It is negative if some that were kept have gone.
func (l *line) free(q machine.QueueView, now record.Time) int64 {
	free := min(q.Available(), q.Allowed(now)) - l.promised
	l.invited = slices.DeleteFunc(l.invited, func(c *Standing) bool {
		if c.until <= now {
			c.share = 0
		}
		free -= c.share
		return c.share == 0
	})
	return free
}

// invite shares what is free among those who watch, and notes when those who are left may get some.
func (u *queueUse) invite(q machine.QueueView, now record.Time) {
	l := u.line
	for free := l.free(q, now); free > 0 && len(l.watching) > 0; {
		c := l.watching[0]
		close(c.called)
		c.invitation = invitation{share: min(c.wants, (free-1)/int64(len(l.watching))+1), until: now.Add(keptTurn)}
		l.watching[0] = nil
		l.watching, l.invited, free = l.watching[1:], append(l.invited, c), free-c.share
	}
	switch {
	case len(l.watching) == 0:
	case len(l.invited) > 0:
		u.allowedAt = record.Earliest(u.allowedAt, l.invited[0].until)
	case q.Available() > 0 && q.Allowed(now) == 0:
		u.allowedAt = record.Earliest(u.allowedAt, q.NextAllowed())
	}
}
