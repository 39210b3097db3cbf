package queue

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"iter"
	"maps"
	"slices"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/storage/codec"
	"github.com/fanlog/fanlog/internal/storage/record"
	"github.com/fanlog/fanlog/internal/storage/state"
)

// Holdings yields the first offset and the length of each stretch that a log still
// has, of count records from an offset on.
type Holdings func(source record.Source, offset record.Offset, count int) iter.Seq2[record.Offset, int]

// Tally is a recount of a saved queue.
type Tally struct {
	// Mismatch says how the head differs from the pages, if it does.
	Mismatch string
	// Counted is the unfinished messages by the head, and Found by the pages.
	Counted, Found int64
	// Lost and LostCompleted are the messages that no log has.
	Lost, LostCompleted int64
}

// Sound reports whether the queue needs no [Rebuild].
func (t Tally) Sound() bool { return t.Mismatch == "" && t.Lost+t.LostCompleted == 0 }

// leased stands for the leases, among shelves.
const leased = shelfCount

// SavedIDs lists the queues that have a head or a page.
func SavedIDs(saved state.Reader) []ID {
	ids := map[ID]bool{}
	for _, table := range []state.Table{state.QueueHeads, state.QueuePages} {
		for key, _, ok := saved.Seek(nil, table.Key()); ok; {
			id := binary.BigEndian.Uint64(key[1:])
			ids[ID(id)] = true
			key, _, ok = saved.Seek(table.Key().Uint64(id+1), table.Key())
		}
	}
	return slices.Sorted(maps.Keys(ids))
}

// eachSaved visits a queue's runs and the places in its lines, without trusting
// its head, which it returns. It gives a run of a selection as runs of partitions.
func eachSaved(saved state.Reader, id ID, visit func(shelfID, Run), visitLine func(shelfID, place)) (h head, err error) {
	prefix, selections := state.QueuePages.Key().Uint64(uint64(id)), savedSelections{saved: saved}
	for key, encoded := range saved.Scan(prefix, prefix) {
		var runs []Run
		var places []place
		shelf := shelfID(key[shelfByte])
		if shelf.holdsLines() {
			err = cmp.Or(err, codec.Decode(encoded, func(c *codec.Coder) { codePlaces(c, &places) }))
		} else {
			err = cmp.Or(err, codec.Decode(encoded, func(c *codec.Coder) { codeRuns(c, &runs) }))
		}
		for _, run := range runs {
			selections.unfold(run, func(run Run) { visit(shelf, run) })
		}
		for _, at := range places {
			visitLine(shelf, at)
		}
	}
	encoded, _ := saved.Get(headKey(id))
	err = cmp.Or(err, codec.Decode(encoded, h.code))
	if err != nil {
		return h, fmt.Errorf("queue %d cannot be understood: %w", id, err)
	}
	for _, run := range h.arrivals.runs(nil) {
		selections.unfold(run, func(run Run) { visit(ready, run) })
	}
	for _, l := range h.leases.list {
		selections.unfold(l.Run, func(run Run) { visit(leased, run) })
	}
	return h, saved.Err()
}

// recount is what a head should say, by the pages.
type recount struct {
	Tally
	sizes    [leased + 1]int64
	next     [leased]place
	bytes    int64
	holds    map[record.LogID]hold
	endSeq   Seq
	unsorted bool
	dead     deadLetters
	// lines sums the places that runs claim in lines, less those that lines have.
	lines uint64
}

// Audit recounts a saved queue.
func Audit(saved state.Reader, id ID, stored Holdings) (Tally, error) {
	r := recount{holds: map[record.LogID]hold{}}
	h, err := eachSaved(saved, id, func(shelf shelfID, run Run) { r.add(shelf, &run, stored) }, func(shelf shelfID, at place) {
		r.sizes[shelf]++
		r.lines -= at.fingerprint()
	})
	holds := map[record.LogID]hold{}
	for _, hold := range h.holds {
		holds[hold.log] = hold
		r.Counted += hold.unfinished
	}
	switch {
	case [shelfCount]int64(r.sizes[:]) != h.sizes:
		r.Mismatch = fmt.Sprintf("its head counts %v messages on its shelves, and its pages hold %v", h.sizes, r.sizes[:shelfCount])
	case r.bytes != h.bytes:
		r.Mismatch = fmt.Sprintf("its head counts %d bytes, and its pages hold %d", h.bytes, r.bytes)
	case r.dead != *cmp.Or(h.dead, new(deadLetters)):
		r.Mismatch = "its head and its pages count different dead letters"
	case !maps.Equal(holds, r.holds):
		r.Mismatch = "its head and its pages refer to different logs"
	case r.unsorted || r.endSeq > h.nextSeq:
		r.Mismatch = "its pages are out of order, or newer than its head"
	case r.lines != 0:
		r.Mismatch = "the lines of its keys or tenants do not fit its messages"
	}
	return r.Tally, err
}

func (p place) fingerprint() uint64 { return (p.rank | 1) * (uint64(p.seq) + 1) }

func (r *recount) add(shelf shelfID, run *Run, stored Holdings) {
	count := int64(run.Count)
	r.sizes[shelf] += count
	r.endSeq = max(r.endSeq, run.seq+Seq(count))
	if shelf != leased {
		r.unsorted = r.unsorted || run.first().before(r.next[shelf])
		r.next[shelf] = run.last().next()
	}
	if shelf == failed {
		r.dead.count(run, +1)
	}
	if run.inLine {
		r.lines += linePlace(run).fingerprint()
	}
	if run.Tenant != 0 && shelf == ready {
		r.lines += turnPlace(run).fingerprint()
	}
	lost := count
	for _, n := range stored(run.Source, run.Offset, int(count)) {
		lost -= int64(n)
	}
	h := r.holds[run.Source.Log]
	h.log, h.all = run.Source.Log, h.all+count
	if shelf == completed {
		r.LostCompleted += lost
	} else {
		h.unfinished += count
		r.bytes, r.Found, r.Lost = r.bytes+int64(run.Bytes), r.Found+count, r.Lost+lost
	}
	r.holds[h.log] = h
}

// Erase deletes a queue's head and pages, and tells no [Pins].
func Erase(saved *state.Store, id ID) {
	prefix := state.QueuePages.Key().Uint64(uint64(id))
	for key := range saved.Scan(prefix, prefix) {
		saved.Delete(key)
	}
	saved.Delete(headKey(id))
}

// Rebuild saves a queue anew, of its unfinished messages that are still stored,
// and counts the others as purged. Leased ones become pending, and completed ones
// are forgotten. It has all of the queue's runs in memory, and tells no [Pins].
func Rebuild(saved *state.Store, id ID, config api.QueueConfig, stored Holdings) error {
	type shelved struct {
		Run
		shelf shelfID
	}
	var runs []shelved
	h, err := eachSaved(saved, id, func(shelf shelfID, run Run) {
		if shelf != completed {
			runs = append(runs, shelved{run, shelf})
		}
	}, func(shelfID, place) {})
	if err != nil {
		return err
	}
	Erase(saved, id)
	h.sizes, h.bytes, h.holds, h.leases, h.firstDue, h.nextExpiry = [shelfCount]int64{}, 0, nil, leases{}, 0, 0
	h.expendables, h.dead, h.arrivals = nil, nil, arrivals{}
	s := NewStore(saved, uncounted{})
	q := &Queue{id: id, store: s, head: h}
	q.adopt(config)
	q.fairness.uncap()

	slices.SortStableFunc(runs, func(a, b shelved) int { return cmp.Compare(a.seq, b.seq) })
	var next Seq
	for _, r := range runs {
		// Pages of different ages may hold one message twice.
		if r.seq < next && !r.DropBefore(r.Offset+record.Offset(next-r.seq)) {
			continue
		}
		next = r.seq + Seq(r.Count)
		q.purged += int64(r.Count)
		for offset, n := range stored(r.Source, r.Offset, int(r.Count)) {
			r.DropBefore(offset)
			q.purged -= int64(n)
			q.reshelve(r.shelf, s.cut(&r.Run, int32(n)))
		}
		s.Trim()
	}
	q.nextSeq = max(q.nextSeq, next)
	q.touch()
	s.Save()
	return s.Err()
}

// reshelve takes in a run that is newer than all that the queue has.
func (q *Queue) reshelve(shelf shelfID, run Run) {
	q.acquire(&run)
	if q.fairness == nil {
		run.Tenant = 0
	}
	hadKey := run.inLine
	run.inLine = false
	if shelf != scheduled && shelf != failed {
		q.offer(run)
		return
	}
	if _, taken := q.lines().first(run.Key); hadKey && !taken {
		q.joinLine(&run)
	}
	if shelf == scheduled {
		q.schedule(run, record.Time(run.rank))
	} else {
		q.shelf(failed).insert(run.rank, run)
	}
}

type uncounted struct{}

func (uncounted) Pin(record.Source, record.Offset, int)         {}
func (uncounted) Unpin(record.Source, record.Offset, int)       {}
func (uncounted) AddPins(record.Source, []record.Offset, int64) {}
