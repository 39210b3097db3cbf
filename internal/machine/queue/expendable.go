package queue

import "github.com/fanlog/fanlog/internal/storage/codec"

// An expendable message is one that nobody was promised, as at MQTT's QoS 0. It
// takes its turn among the others, but does not count towards the queue's limits.
// The caller bounds such messages apart, with [Queue.Shed].

// Load is an amount of messages.
type Load struct{ Messages, Bytes int64 }

// expendables accounts for a queue's unfinished expendable messages.
type expendables struct {
	Load
	// from has, for each shelf, a place before which it has none.
	from [completed]place
}

func codeExpendables(c *codec.Coder, field **expendables) {
	present := *field != nil
	codec.Bool(c, &present)
	if !present {
		return
	}
	if c.Reading() {
		*field = new(expendables)
	}
	e := *field
	codec.Int(c, &e.Messages)
	codec.Int(c, &e.Bytes)
	for i := range e.from {
		codec.Uint(c, &e.from[i].rank)
		codec.Uint(c, &e.from[i].seq)
	}
}

// Load returns what counts towards the queue's limits.
func (q *Queue) Load() Load {
	apart := q.spared()
	if q.isClassic() {
		apart = Load{apart.Messages + q.leases.active + q.leases.delayed, apart.Bytes + q.leases.bytes}
	}
	if e := q.expendables; e != nil {
		apart = Load{apart.Messages + e.Messages, apart.Bytes + e.Bytes}
	}
	return Load{q.Unfinished() - apart.Messages, q.bytes - apart.Bytes}
}

// countExpendable counts a run in or out, if it is expendable.
func (q *Queue) countExpendable(run *Run, sign int64) {
	if !run.Expendable {
		return
	}
	if q.expendables == nil {
		q.expendables = &expendables{from: [completed]place{lastPlace, lastPlace, lastPlace, lastPlace}}
	}
	e := q.expendables
	e.Messages += sign * int64(run.Count)
	e.Bytes += sign * int64(run.Bytes)
	if e.Messages == 0 {
		q.expendables = nil
	}
}

// noteShelved tells Shed where to look for an expendable run.
func (e *expendables) noteShelved(id shelfID, at place) {
	if at.before(e.from[id]) {
		e.from[id] = at
	}
}

// Exceeds reports whether [Queue.Shed] has work to do.
func (q *Queue) Exceeds(bound Load) bool {
	_, ok := q.shelfToShed(bound)
	return ok
}

func (q *Queue) shelfToShed(bound Load) (shelfID, bool) {
	e := q.expendables
	if e == nil || (e.Messages <= bound.Messages && e.Bytes <= bound.Bytes) {
		return 0, false
	}
	for _, id := range [...]shelfID{failed, blocked, ready, scheduled} {
		if e.from[id] != lastPlace {
			return id, true
		}
	}
	return 0, false // all are leased
}

// Shed drops expendable messages until the rest are within bound: the failed ones,
// and then the first in line. It does a step's worth at most.
func (q *Queue) Shed(bound Load) {
	for step := q.store.newStep(); step.next(); {
		id, ok := q.shelfToShed(bound)
		if !ok {
			return
		}
		q.touch()
		e := q.expendables
		switch run := q.shelf(id).seek(e.from[id]); {
		case run == nil:
			e.from[id] = lastPlace
		case !run.Expendable:
			e.from[id] = run.last().next()
			q.store.work++
		default:
			q.discard(id, run.first(), q.store.covering(run, Load{e.Messages - bound.Messages, e.Bytes - bound.Bytes}), &q.dropped)
		}
	}
}
