package queue

import (
	"math"
	"math/bits"

	"github.com/fanlog/fanlog/internal/storage/record"
)

// Seq numbers a queue's messages in the order of their arrival.
type Seq uint64

// Run is one or more messages that are neighbours both in the queue and in a partition or a
// [selection], and that the queue treats alike.
type Run struct {
	// What a search reads comes first, to share a cache line.
	rank  uint64 // what its shelf sorts by, before seq
	seq   Seq
	Count int32
	// Bytes is the size of all of them. In a partition each counts as their average, so only
	// messages of [Similar] size share a run. A selection knows each one's size.
	Bytes  uint32
	Source record.Source
	Offset record.Offset
	// selection, unless zero, takes the place of Source, and Offset is a place in it.
	selection selectionID
	// Key is set only in a queue that keeps order by key. Count is then 1.
	Key KeyHash
	// Tenant is set only in a queue that is fair, or has been. Count is then 1.
	Tenant   TenantHash
	Expires  record.Time
	Priority uint8
	// Expendable keeps them out of the queue's limits: see [Queue.Shed].
	Expendable bool

	inLine   bool // it has a place in its key's line
	hole     bool // it has left its page: see [shelf.vacate]
	Attempts int32
	History  History
	// since is when it became pending, or zero if that was at its publish.
	since record.Time
}

// MaxRunBytes bounds the size of a run of several messages.
const MaxRunBytes = 1 << 30

// Similar reports whether two sizes are close enough to be counted as their
// average. Exact sizes would cost every queue a byte or two for each message.
func Similar(a, b int) bool { return max(a, b) <= 2*min(a, b) }

func (r *Run) averageBytes() int { return int(r.Bytes / uint32(r.Count)) }

func (r *Run) averageOf(n int32) uint32 { return uint32(uint64(r.Bytes) * uint64(n) / uint64(r.Count)) }

// cut takes the first n messages off r, which have so many bytes, and returns them.
func (r *Run) cut(n int32, bytes uint32) Run {
	front := *r
	front.Count, front.Bytes = n, bytes
	r.Offset += record.Offset(n)
	r.seq += Seq(n)
	r.Count -= n
	r.Bytes -= front.Bytes
	return front
}

// DropBefore drops the messages of a partition's run before an offset, and reports whether any are left.
func (r *Run) DropBefore(offset record.Offset) bool {
	if n := min(offset-r.Offset, record.Offset(r.Count)); n > 0 {
		r.cut(int32(n), r.averageOf(int32(n)))
	}
	return r.Count > 0
}

// absorb is like Extend, for runs that have their places on a shelf.
func (r *Run) absorb(next *Run) bool { return r.last().next() == next.first() && r.Extend(next) }

// Extend adds next to the end of r, if the two can be one run.
func (r *Run) Extend(next *Run) bool {
	if r.Source != next.Source || r.selection != next.selection || r.Offset+record.Offset(r.Count) != next.Offset ||
		r.Key != 0 || next.Key != 0 || r.Tenant != 0 || next.Tenant != 0 || r.Expires != next.Expires || !r.sameStanding(next) ||
		(r.selection == 0 && !Similar(r.averageBytes(), next.averageBytes())) ||
		int64(r.Bytes)+int64(next.Bytes) > MaxRunBytes || int64(r.Count)+int64(next.Count) > math.MaxInt32 {
		return false
	}
	r.Count += next.Count
	r.Bytes += next.Bytes
	return true
}

func (r *Run) sameStanding(other *Run) bool {
	return r.Priority == other.Priority && r.inLine == other.inLine && r.Expendable == other.Expendable &&
		r.Attempts == other.Attempts && r.History == other.History && r.since == other.since
}

// place is where a message sorts on its shelf.
type place struct {
	rank uint64
	seq  Seq
}

var lastPlace = place{math.MaxUint64, math.MaxUint64}

func (p place) before(other place) bool {
	return p.rank < other.rank || (p.rank == other.rank && p.seq < other.seq)
}

// below is before as 1 or 0. Nobody can predict the comparisons of a search, so they are added up and not branched on.
func (p place) below(other place) int {
	_, borrow := bits.Sub64(uint64(p.seq), uint64(other.seq), 0)
	_, borrow = bits.Sub64(p.rank, other.rank, borrow)
	return int(borrow)
}

func (p place) next() place { return place{p.rank, p.seq + 1} }

func (r *Run) first() place { return place{r.rank, r.seq} }

func (r *Run) last() place { return place{r.rank, r.seq + Seq(r.Count) - 1} }
