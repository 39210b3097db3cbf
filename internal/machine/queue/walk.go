package queue

import (
	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/storage/codec"
	"github.com/fanlog/fanlog/internal/storage/record"
)

// Entry is a run with where it stands.
type Entry struct {
	Run
	Refs
	state    stateID
	shelf    shelfID // unless it is leased
	at       place   // on that shelf; for a leased one, its delivery number as the seq
	until    record.Time
	consumer string
}

// State returns that of the entry's messages.
func (e *Entry) State() api.State { return e.state.name() }

// Blocked reports whether the entry waits behind its key.
func (e *Entry) Blocked() bool { return e.state == statePending && e.shelf == blocked }

// Ready reports whether the entry could be pulled once those before it are.
func (e *Entry) Ready() bool { return e.state == statePending && e.shelf == ready }

// Standing describes each of the entry's messages.
func (e *Entry) Standing() api.Standing {
	until := e.until
	if until == heldDeadline {
		until = 0
	}
	return api.Standing{
		State:     e.state.name(),
		Attempt:   int(e.Attempts),
		Priority:  int(e.Priority),
		Blocked:   e.Blocked(),
		Error:     e.History.LastError(),
		Consumer:  e.consumer,
		Until:     until.Time(),
		ExpiresAt: e.Expires.Time(),
		History:   e.History.Events(),
	}
}

// Weight is how many plain runs take as long to walk past.
func (e *Entry) Weight() int {
	if e.list == nil {
		return 1
	}
	return 1 + e.list.weight()
}

// Index returns which of the entry's messages ref is, if it is one of them.
func (e *Entry) Index(ref Ref) (int32, bool) {
	if e.selection != 0 {
		for i := range e.Count {
			if e.Ref(int(i)) == ref {
				return i, true
			}
		}
		return 0, false
	}
	if ref.Source != e.Source || ref.Offset < e.Offset || ref.Offset >= e.Offset+record.Offset(e.Count) {
		return 0, false
	}
	return int32(ref.Offset - e.Offset), true
}

// skip drops the entry's first n messages.
func (q *Queue) skip(e *Entry, n int32) {
	q.store.cut(&e.Run, n)
	e.start.Offset = e.Offset
	e.at.seq += Seq(n)
}

// Cursor is a position in a walk over a queue's messages. Its zero value is the
// start. It stays good while the queue changes, but a message that moves to an
// earlier position meanwhile is missed, and one that moves on is met again.
type Cursor struct {
	state stateID
	at    place
}

// Done reports whether the walk has ended.
func (c *Cursor) Done() bool { return c.state >= stateCount }

// Code lists the fields of a cursor.
func (c *Cursor) Code(coder *codec.Coder) {
	codec.Uint(coder, &c.state)
	codec.Uint(coder, &c.at.rank)
	codec.Uint(coder, &c.at.seq)
}

// Next returns up to limit messages at the cursor, that are in one of the
// states and in one run, and moves past them. It returns false at the end.
func (q *Queue) Next(c *Cursor, states StateSet, limit int32) (Entry, bool) {
	for ; !c.Done(); *c = (Cursor{state: c.state + 1}) {
		if !states.has(c.state) {
			continue
		}
		e, ok := q.entryAt(c.state, c.at)
		if !ok {
			continue
		}
		e.Refs = q.store.refs(&e.Run)
		q.store.chargeFor(&e.Run)
		if e.at.before(c.at) {
			q.skip(&e, int32(c.at.seq-e.at.seq))
		}
		if e.Count > limit {
			e.Run = q.store.cut(&e.Run, limit)
		}
		q.store.work++
		c.at = place{e.at.rank, e.at.seq + Seq(e.Count)}
		return e, true
	}
	return Entry{}, false
}

// entryAt returns the first entry in that state that reaches at or lies after it.
func (q *Queue) entryAt(state stateID, at place) (Entry, bool) {
	var from shelfID
	switch state {
	case stateActive, stateDelayed:
		return q.leaseAt(state, at)
	case stateScheduled:
		from = scheduled
	case stateFailed:
		from = failed
	case stateCompleted:
		from = completed
	default:
		from = ready
	}
	run := q.shelf(from).seek(at)
	if state == statePending {
		if other := q.shelf(blocked).seek(at); other != nil && (run == nil || other.first().before(run.first())) {
			from, run = blocked, other
		}
	}
	if run == nil {
		return Entry{}, false
	}
	e := Entry{Run: *run, state: state, shelf: from, at: run.first()}
	if from == scheduled {
		e.until = record.Time(run.rank)
	}
	return e, true
}

func (q *Queue) leaseAt(state stateID, at place) (Entry, bool) {
	if at.rank != 0 {
		return Entry{}, false
	}
	list := q.leases.list
	for i := q.leases.search(DeliverySeq(at.seq)); i < len(list); i++ {
		if l := &list[i]; l.state == state {
			return Entry{Run: l.Run, state: state, at: place{seq: Seq(l.deliverySeq)}, until: l.deadline, consumer: l.consumer}, true
		}
	}
	return Entry{}, false
}

// take removes an entry's messages from their place.
func (q *Queue) take(e *Entry) Run {
	if e.state != stateActive && e.state != stateDelayed {
		return q.shelf(e.shelf).remove(e.at, e.Count)
	}
	first := DeliverySeq(e.at.seq)
	i := q.isolate(q.leases.search(first), first, first+DeliverySeq(e.Count))
	return q.closeLease(&q.leases.list[i])
}
