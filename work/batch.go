package work

import "sync/atomic"

// A batch is large enough to make locking cheap, and small enough to stay in
// the processor's first cache.
const (
	batchJobs  = 256
	batchBytes = 16 << 10
)

// A batch is a run of jobs taken from one source in one step. It belongs to no
// goroutine: runners claim its jobs one at a time, without a lock. So jobs start
// in order, and none waits behind a slow one while a runner is free.
//
//	[ done  done  running  running | waiting  waiting ]
//	                               ▲ next             ▲ size
type batch struct {
	from     *binding
	jobs     buffer
	size     int
	runners  int          // how many hold it; guarded by the worker's lock
	credited int          // claims that credit has no more to do with; guarded likewise
	next     atomic.Int64 // failed claims push it past size

	_ [64]byte // keeps next off the cache lines of other workers' batches
}

// A buffer holds the jobs of a batch, in the form that suits their source.
// All but run need the worker's lock.
type buffer interface {
	// fill replaces the contents with up to limit jobs and returns their number.
	// Like source.ready, it arranges a wake-up if there are none.
	fill(limit int) int
	// run runs job i and any more that it claims through s, and accounts for
	// their outcomes. It does not panic.
	run(s stint, i int)
}

// A backlogBuffer can hold more than one job, and so can have some left over.
type backlogBuffer interface {
	// waiting counts the jobs in [from, to) that have not been cancelled.
	waiting(from, to int) int
	// discard drops the jobs in [from, to).
	discard(from, to int)
}

// A stint is one runner's time with one batch, away from the worker's lock.
type stint struct {
	w       *worker
	batch   *batch
	recalls uint64 // w.recalls when it began
}

// claim makes the caller the only one to run job i. It fails once the batch is
// used up or a control call wants the runners back. Its callers check
// worker.cancelled themselves, which leaves it small enough to be inlined.
func (s stint) claim() (i int, ok bool) {
	if s.w.recalls.Load() != s.recalls {
		return 0, false
	}
	i = int(s.batch.next.Add(1)) - 1
	return i, i < s.batch.size
}

// The methods below need the worker's lock.

// claimFirst claims the job with which a stint begins.
func (b *batch) claimFirst() (i int, ok bool) {
	i = int(b.next.Add(1)) - 1
	if i >= b.size {
		return 0, false
	}
	b.credited++
	return i, true
}

// credit counts successes after the fact. A subscription's runner ends its stint
// when a job fails, so each claim within a stint vouches for the job before it.
func (b *batch) credit() {
	if b.from.creditsClaims {
		claimed := min(int(b.next.Load()), b.size)
		b.from.w.metrics.successful.Add(uint64(claimed - b.credited))
		b.credited = claimed
	}
}

func (b *batch) waiting() int {
	if from := int(b.next.Load()); from < b.size {
		return b.jobs.(backlogBuffer).waiting(from, b.size)
	}
	return 0
}

// discard claims all the remaining jobs and drops them.
func (b *batch) discard() {
	if from := int(b.next.Swap(int64(b.size))); from < b.size {
		b.credited += b.size - from
		b.jobs.(backlogBuffer).discard(from, b.size)
	}
}
