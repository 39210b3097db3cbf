package queue

import (
	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/storage/codec"
	"github.com/fanlog/fanlog/internal/storage/record"
)

// Apply cannot read a message, so it cannot send one on. A dead letter therefore waits on the failed
// shelf, under the rank of its reason, until the broker has read it and proposes to [Queue.Forward] it.

// The ranks of the failed shelf. They are stored.
const (
	staysFailed uint64 = iota
	// refusedLetter is for a queue that sends on what it drops, and so must not drop what was refused.
	refusedLetter
	failedLetter
	expiredLetter
	droppedLetter
)

var deadReasons = [...]api.DeadReason{failedLetter: api.DeadFailed, expiredLetter: api.DeadExpired, droppedLetter: api.DeadDropped}

// deadLetters accounts for the runs of the failed shelf that have a rank.
type deadLetters struct{ waiting, refused Load }

func codeDeadLetters(c *codec.Coder, field **deadLetters) {
	var d deadLetters
	if *field != nil {
		d = **field
	}
	for _, count := range []*int64{&d.waiting.Messages, &d.waiting.Bytes, &d.refused.Messages, &d.refused.Bytes} {
		codec.Int(c, count)
	}
	if c.Reading() && d != (deadLetters{}) {
		*field = new(d)
	}
}

// countDeadLetters counts a run of the failed shelf in or out.
func (q *Queue) countDeadLetters(run *Run, sign int64) {
	if run.rank == staysFailed {
		return
	}
	if q.dead == nil {
		q.dead = new(deadLetters)
	}
	q.dead.count(run, sign)
	if q.dead.waiting.Messages+q.dead.refused.Messages == 0 {
		q.dead = nil
	}
}

func (d *deadLetters) count(run *Run, sign int64) {
	load := &d.waiting
	switch run.rank {
	case staysFailed:
		return
	case refusedLetter:
		load = &d.refused
	}
	load.Messages += sign * int64(run.Count)
	load.Bytes += sign * int64(run.Bytes)
}

// DeadLettersWaiting counts the messages that the broker has yet to send on.
func (q *Queue) DeadLettersWaiting() int64 {
	if q.dead == nil {
		return 0
	}
	return q.dead.waiting.Messages
}

// spared returns the dead letters of a queue that drops messages. They neither count towards its
// limits nor are dropped, and [Queue.DeadLettersPileUp] bounds them instead.
func (q *Queue) spared() Load {
	d := q.dead
	if d == nil || q.Config.Overflow == api.OverflowReject {
		return Load{}
	}
	return Load{d.waiting.Messages + d.refused.Messages, d.waiting.Bytes + d.refused.Bytes}
}

// burstOfDeadLetters may wait in a queue however small it is.
var burstOfDeadLetters = Load{Messages: 1 << 17, Bytes: 128 << 20}

// DeadLettersPileUp reports whether a queue that drops messages has to refuse new ones instead,
// because it has as many dead letters as its limits allow it messages.
func (q *Queue) DeadLettersPileUp() bool {
	if q.spared().Messages == 0 {
		return false
	}
	waiting, refused := q.dead.waiting, q.dead.refused
	bursts := waiting.Messages >= burstOfDeadLetters.Messages || waiting.Bytes >= burstOfDeadLetters.Bytes
	return (refused.Messages > 0 && !q.within(refused.Messages+1, refused.Bytes+1)) || (bursts && !q.within(waiting.Messages, waiting.Bytes))
}

// sendsOn reports whether a run becomes a dead letter of that rank.
func (q *Queue) sendsOn(run *Run, rank uint64) bool {
	return q.Config.DeadLetter.Takes(deadReasons[rank]) && !run.Expendable
}

// giveUp takes n messages from a shelf because they have expired or are dropped, as rank says.
func (q *Queue) giveUp(now record.Time, from shelfID, at place, n int32, rank uint64) {
	if !q.Config.DeadLetter.IsSet() || !q.sendsOn(q.shelf(from).seek(at), rank) {
		q.discard(from, at, n, q.exits(rank))
		return
	}
	run := q.shelf(from).remove(at, n)
	q.leaveLine(&run, from == blocked)
	q.addDeadLetters(now, run, rank)
}

func (q *Queue) exits(rank uint64) *int64 {
	if rank == expiredLetter {
		return &q.expired
	}
	return &q.dropped
}

func (q *Queue) addDeadLetters(now record.Time, run Run, rank uint64) {
	q.note(&run, stateFailed, now, "")
	run.Expires = 0
	q.shelf(failed).insert(rank, run)
}

// DeadReason returns why the entry waits to be sent on, or "" if it does not.
func (e *Entry) DeadReason() api.DeadReason {
	if e.state != stateFailed || e.at.rank >= uint64(len(deadReasons)) {
		return ""
	}
	return deadReasons[e.at.rank]
}

// DeadLetterCursor returns the position, among the failed messages, from which all wait to be sent on.
func DeadLetterCursor() Cursor { return Cursor{state: stateFailed, at: place{rank: failedLetter}} }

// KeepDeadLetter leaves a claimed one failed, with the cause before its own error.
func (q *Queue) KeepDeadLetter(now record.Time, c Claim, cause string) {
	e, ok := q.claimed(c)
	if !ok || e.DeadReason() == "" {
		return
	}
	q.touch()
	note := "cannot send the dead letter (" + string(e.DeadReason()) + "): " + cause
	if own := e.History.LastError(); own != "" {
		note += "; its last error: " + own
	}
	run, rank := q.take(&e), staysFailed
	if q.Config.DeadLetter.Takes(api.DeadDropped) {
		rank = refusedLetter
	}
	q.note(&run, stateFailed, now, ClipNote(note))
	q.shelf(failed).insert(rank, run)
}

// People build delays from a TTL and a dead letter, so the oldest message of such a queue expires on
// time, and does not wait for a sweep.

// promptExpiry returns when it does, or zero.
func (q *Queue) promptExpiry() record.Time {
	if q.nextExpiry == 0 || !q.Config.DeadLetter.Takes(api.DeadExpired) {
		return 0
	}
	if _, run := q.oldestPending(); run != nil {
		return run.Expires
	}
	return 0
}

func (q *Queue) expireOldest(now record.Time) {
	if !q.Config.DeadLetter.Takes(api.DeadExpired) {
		return
	}
	for step := q.store.newStep(); step.next(); {
		from, run := q.oldestPending()
		if run == nil || !run.expiredBy(now) {
			return
		}
		q.giveUp(now, from, run.first(), run.Count, expiredLetter)
	}
}
