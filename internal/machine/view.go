package machine

import (
	"bytes"
	"time"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/machine/queue"
	"github.com/fanlog/fanlog/internal/machine/table/accounts"
	"github.com/fanlog/fanlog/internal/machine/table/retained"
	"github.com/fanlog/fanlog/internal/storage/record"
)

// View reads all of the state. It and all that it returns may be used only between entries.
type View struct{ Catalog }

// Incarnation starts the ids of the messages that are stored now.
func (v View) Incarnation() record.Incarnation { return v.m.incarnation }

// Declared returns what the last [SetDeclaredOp] has set, or nil.
func (v View) Declared() []byte {
	saved, _ := v.m.state.Get(declaredKey)
	return bytes.Clone(saved)
}

// HasSavedHadUsers reports whether a [HadUsersOp] would change nothing.
func (v View) HasSavedHadUsers() bool { return accounts.HasSavedHadUsers(v.m.state) }

// MemosAreDue reports whether an [ExpireMemosOp] has work.
func (v View) MemosAreDue(now record.Time) bool {
	return v.m.dedupIDs.Due(now) || v.m.retained.Due(now) || v.m.requests.Due(now) || v.m.producers.Due(now)
}

// SessionsAreCapped reports whether a [CapSessionsOp] would change nothing.
func (v View) SessionsAreCapped(limit time.Duration) bool {
	for q := range v.m.mqttQueues {
		if q.expiryCap() != limit {
			return false
		}
	}
	return true
}

// SearchRetained takes a search one step further, and returns what that finds.
func (v View) SearchRetained(n Namespace, search *retained.Search, now record.Time) (found []api.Record) {
	v.m.retained.Step(n.ID(), search, now, retained.SearchSeeks, func(block *record.Block, _ record.Time) bool {
		var r api.Record
		block.Export(0, record.Source{}, &r)
		r.ID = api.ID{}
		found = append(found, r)
		return true
	})
	return found
}

// DeletedTotals sums up the counts that never fall, of a namespace's deleted queues.
func (View) DeletedTotals(n Namespace) api.Counts { return n.state.deleted }

// Backfilling returns the queues that have yet to be given all of their history.
func (v View) Backfilling() (queues []Queue) {
	for _, q := range v.m.queues {
		if q.backfill != nil {
			queues = append(queues, Queue{q})
		}
	}
	return queues
}

// QueueView is a queue with its messages.
type QueueView struct {
	Queue
	queueReader
	// Time is that of the last entry.
	Time record.Time
}

// queueReader is the part of [queue.Queue] that changes nothing.
type queueReader interface {
	Paused() bool
	Counts() api.Counts
	Unfinished() int64
	Bytes() int64
	Load() queue.Load
	Fits(count, bytes int64) bool
	Keeps(count, bytes int64) bool
	Available() int64
	DeadLettersWaiting() int64
	DeadLettersPileUp() bool
	LeasedRefs([]queue.Receipts) []queue.Ref
	Allowed(now record.Time) int64
	NextAllowed() record.Time
	Regrouping() bool
	Overrun(now record.Time) queue.Overrun
	LacksTenant(*queue.Run) bool
	Supply(now record.Time) int64
	HasLeases() bool
	Leaseholder() (consumer string, ok bool)
	Holds(record.LogID) bool
	OldestPending() queue.Oldest
	Next(c *queue.Cursor, states queue.StateSet, limit int32) (queue.Entry, bool)
	List(s *queue.Sweep, limit int32) ([]queue.Entry, int32)
	AheadInLine(e, holder *queue.Entry, c *queue.Cursor) int64
}

// Of opens a queue.
func (v View) Of(q Queue) QueueView { return QueueView{q, q.state.Queue, v.m.now} }

// Gone reports whether a deleted queue has given up all of its messages.
func (q QueueView) Gone() bool { return q.Deleted() && q.state.Empty() }

// NextTick returns when the queue next needs a [TickOp] or a [WillOp], or zero.
func (q QueueView) NextTick() record.Time {
	return record.Earliest(q.state.NextTick(), q.state.sessionTime())
}

// DueWill returns the will of a session, if it is due.
func (q QueueView) DueWill(now record.Time) (DueWill, bool) {
	if s := q.state.session; s == nil || s.will == nil || s.connection != 0 || s.nextWillTry() > now {
		return DueWill{}, false
	}
	return q.state.dueWill(), true
}

// Offline reports a session or a shared subscription to which no client is connected, and
// since when, if that is known.
func (q QueueView) Offline() (since record.Time, offline bool) {
	if s := q.state.session; s != nil {
		return s.leftAt, s.connection == 0
	}
	return q.state.share.leftAt, q.state.isMQTT() && !q.state.share.connected
}

// Backfill returns the history that the queue has yet to be given, and its earliest timestamp.
func (q QueueView) Backfill() ([]Span, record.Time) { return q.state.backfill, q.state.since }

// Fill is the used share of the nearer limit, if the queue rejects when full.
func (q QueueView) Fill() (share float64) {
	c := q.Settings()
	if q.DeadLettersPileUp() {
		return 1
	} else if c.Overflow != api.OverflowReject {
		return 0
	}
	limit := q.state.Limit()
	if limit.Bytes > 0 {
		share = float64(q.Load().Bytes) / float64(limit.Bytes)
	}
	if limit.Messages > 0 {
		share = max(share, float64(q.Load().Messages)/float64(limit.Messages))
	}
	return share
}
