package broker

import (
	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/codec"
	"github.com/fanlog/fanlog/internal/format"
)

// totals are the counts of [api.Counts] that never fall.
type totals struct{ received, completed, expired, dropped, purged int64 }

func (t *totals) code(c *codec.Coder) {
	for _, count := range []*int64{&t.received, &t.completed, &t.expired, &t.dropped, &t.purged} {
		codec.Int(c, count)
	}
}

func totalsOf(c *api.Counts) totals {
	return totals{c.TotalReceived, c.TotalCompleted, c.Expired, c.Dropped, c.Purged}
}

func (t *totals) counts() api.Counts {
	return api.Counts{TotalReceived: t.received, TotalCompleted: t.completed, Expired: t.expired, Dropped: t.dropped, Purged: t.purged}
}

// keepTotals leaves the totals of a queue that is being deleted to its namespace.
// Its backlog counts as purged.
func (m *machine) keepTotals(box *mailbox) {
	if m.format == format.V1 {
		return
	}
	s := box.space
	sum := s.deleted.counts()
	addCounts(&sum, new(box.Counts()))
	sum.Purged += box.Unfinished()
	s.deleted = totalsOf(&sum)
	m.saveSpace(s)
}

// keepRising raises a sum's totals to those that were last reported. A sum is taken in
// batches, and so misses a queue that is deleted meanwhile.
func (s *space) keepRising(sum *api.Counts) {
	sum.TotalReceived = max(sum.TotalReceived, s.reported.received)
	sum.TotalCompleted = max(sum.TotalCompleted, s.reported.completed)
	sum.Expired = max(sum.Expired, s.reported.expired)
	sum.Dropped = max(sum.Dropped, s.reported.dropped)
	sum.Purged = max(sum.Purged, s.reported.purged)
	s.reported = totalsOf(sum)
}
