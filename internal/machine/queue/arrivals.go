package queue

import (
	"bytes"
	"encoding/binary"

	"github.com/fanlog/fanlog/internal/storage/codec"
	"github.com/fanlog/fanlog/internal/storage/format"
	"github.com/fanlog/fanlog/internal/storage/record"
)

// maxArrivalBytes is enough for a dozen or two.
const maxArrivalBytes = 192

// arrivals is the end of the ready shelf: the newest runs, of the lowest priority, which the head
// keeps until there are many or the shelf changes. So where a great many queues each get a message now
// and then, as devices' do, most messages load and save no page. A run is these uvarints:
//
//	2 × count + expendable  bytes  selection  log  partition  offset  expiry
type arrivals struct {
	encoded  []byte
	first    Seq
	messages int64
}

func (a *arrivals) code(c *codec.Coder) {
	codec.Bytes(c, &a.encoded)
	codec.Uint(c, &a.first)
	codec.Int(c, &a.messages)
	if c.Reading() && len(a.encoded) > 0 {
		a.encoded = bytes.Clone(a.encoded) // it is written to
	} else if c.Reading() {
		a.encoded = nil
	}
}

// arrive makes a new run pending. One of a replay or a history, which may be older than others, has since.
func (q *Queue) arrive(run *Run) {
	if q.store.Format == format.V1 || run.Key != 0 || q.Config.FairBy != "" || run.Priority != 0 || q.hasWidePriorities() || run.since != 0 {
		q.offer(*run)
		return
	}
	a := &q.arrivals
	if len(a.encoded) >= maxArrivalBytes || run.seq != a.first+Seq(a.messages) {
		q.shelveArrivals()
	}
	if a.messages == 0 {
		a.first = run.seq
	}
	count := 2 * uint64(run.Count)
	if run.Expendable {
		count++
		q.expendables.noteShelved(ready, place{priorityRank(0), run.seq})
	}
	for _, n := range [...]uint64{count, uint64(run.Bytes), uint64(run.selection), uint64(run.Source.Log), uint64(run.Source.Partition), uint64(run.Offset), uint64(run.Expires)} {
		a.encoded = binary.AppendUvarint(a.encoded, n)
	}
	a.messages += int64(run.Count)
	q.sizes[ready] += int64(run.Count)
	q.noteExpiry(run)
}

// runs appends them to into.
func (a *arrivals) runs(into []Run) []Run {
	rest, seq := a.encoded, a.first
	next := func() uint64 {
		n, size := binary.Uvarint(rest)
		rest = rest[min(max(size, 1), len(rest)):]
		return n
	}
	for len(rest) > 0 {
		count := next()
		into = append(into, Run{
			rank: priorityRank(0), seq: seq, Count: int32(count / 2), Expendable: count%2 == 1, Bytes: uint32(next()), selection: selectionID(next()),
			Source: record.Source{Log: record.LogID(next()), Partition: uint32(next())}, Offset: record.Offset(next()), Expires: record.Time(next()),
		})
		seq += Seq(count / 2)
	}
	return into
}

// shelveArrivals moves them to the shelf's pages.
func (q *Queue) shelveArrivals() {
	a := &q.arrivals
	if a.messages == 0 {
		return
	}
	runs := q.store.arrived(a)
	q.sizes[ready] -= a.messages
	*a = arrivals{encoded: a.encoded[:0]}
	for _, run := range runs {
		q.shelf(ready).insert(run.rank, run)
	}
}

// arrived returns the runs of arrivals, until it is next called.
func (s *Store) arrived(a *arrivals) []Run {
	s.scratch = a.runs(s.scratch[:0])
	return s.scratch
}

// paged counts the messages in a shelf's pages.
func (h *head) paged(id shelfID) int64 {
	if id == ready {
		return h.sizes[id] - h.arrivals.messages
	}
	return h.sizes[id]
}
