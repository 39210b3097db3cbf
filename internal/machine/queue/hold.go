package queue

import (
	"github.com/fanlog/fanlog/internal/storage/codec"
	"github.com/fanlog/fanlog/internal/storage/record"
)

// hold counts a queue's references into one log.
//
// Always: 0 <= unfinished <= all, and all > 0.
type hold struct {
	log        record.LogID
	all        int64
	unfinished int64
}

func codeHold(c *codec.Coder, h *hold) {
	codec.Uint(c, &h.log)
	codec.Int(c, &h.all)
	codec.Int(c, &h.unfinished)
}

// Empty reports whether the queue has no message in any state.
func (q *Queue) Empty() bool { return len(q.holds) == 0 }

// Holds reports whether the queue has a message of that log, in any state.
func (q *Queue) Holds(log record.LogID) bool { return q.holdIndex(log) >= 0 }

// Needs reports whether the queue has an unfinished message of that log.
func (q *Queue) Needs(log record.LogID) bool {
	i := q.holdIndex(log)
	return i >= 0 && q.holds[i].unfinished > 0
}

// addHolds adds so much to the counts of each message's log.
func (q *Queue) addHolds(run *Run, all, unfinished int64) {
	if run.selection == 0 {
		q.addHold(run.Source.Log, all*int64(run.Count), unfinished*int64(run.Count))
		return
	}
	switch list := q.store.selectionOf(run); {
	case q.store.err != nil:
	case len(list.logs) == 1:
		q.addHold(list.logs[0].log, all*int64(run.Count), unfinished*int64(run.Count))
	case int(run.Count) == len(list.messages):
		for _, l := range list.logs {
			q.addHold(l.log, all*l.count, unfinished*l.count)
		}
	default:
		for source, offsets := range list.offsets(run) {
			q.addHold(source.Log, all*int64(len(offsets)), unfinished*int64(len(offsets)))
		}
	}
}

func (q *Queue) addHold(log record.LogID, all, unfinished int64) {
	i := q.holdIndex(log)
	if i < 0 {
		i = q.newHold(log)
	}
	h := &q.holds[i]
	h.all, h.unfinished = h.all+all, h.unfinished+unfinished
	if h.all == 0 {
		q.deleteHold(i)
		q.hasCopies = q.hasCopies && !q.Empty()
	}
}

// acquire accounts for a run that enters the queue. [Store.Select] has pinned one of a selection.
func (q *Queue) acquire(run *Run) {
	q.store.visited++
	q.addHolds(run, +1, +1)
	q.bytes += int64(run.Bytes)
	q.countExpendable(run, +1)
	if run.selection == 0 {
		q.store.pins.Pin(run.Source, run.Offset, int(run.Count))
	}
}

// finish accounts for a run that has been taken from its place for good.
func (q *Queue) finish(run *Run, wasBlocked bool) {
	q.leaveLine(run, wasBlocked)
	q.addHolds(run, 0, -1)
	q.bytes -= int64(run.Bytes)
	q.countExpendable(run, -1)
}

// forget gives up the references of a finished run.
func (q *Queue) forget(run *Run) {
	q.addHolds(run, -1, 0)
	if run.selection == 0 {
		q.store.pins.Unpin(run.Source, run.Offset, int(run.Count))
	} else {
		q.store.addUses(run, -1)
	}
}

// discard removes n unfinished messages from a shelf, and adds them to the
// count of that kind of exit.
func (q *Queue) discard(from shelfID, at place, n int32, exits *int64) {
	run := q.shelf(from).remove(at, n)
	q.finish(&run, from == blocked)
	q.forget(&run)
	*exits += int64(n)
}
