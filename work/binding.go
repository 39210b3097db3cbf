package work

import (
	"math"
	"slices"
	"sort"
)

// IExternalBaseQueue is what queues and subscriptions have in common.
type IExternalBaseQueue interface {
	// Len counts the jobs that wait here.
	Len() int
	// NumPending is Len.
	NumPending() int
	// IsFull reports whether Len has reached the capacity, if there is one.
	IsFull() bool
	// Purge drops every job that has not started. It never closes a payload.
	Purge()
	// Close accepts no more jobs. It is safe twice and returns nil.
	Close() error
	// Worker returns the worker that runs the jobs.
	Worker() Worker
}

// A source is a subscription, a queue or a feed, as its worker sees it. Its
// methods need the worker's lock.
type source interface {
	// ready counts the jobs that could be taken now. If there are none, the
	// source will wake the worker when one arrives.
	ready() int
	// newBuffer makes a buffer that fills itself from this source.
	newBuffer() buffer
}

// unranked sorts after every rank.
const unranked = math.MaxInt

// A binding is a source's place in a worker.
type binding struct {
	w             *worker
	source        source
	rank          int
	batchSize     int  // how many jobs to take at once when this is the only source
	creditsClaims bool // its successes are counted by batch.credit

	// Guarded by w.mu.
	running int      // runners that are busy with its jobs
	spare   []*batch // finished, to be filled again
}

func (b *binding) Worker() Worker { return b.w.self }

// The methods below need the worker's lock.

// bind keeps the sources sorted by rank, then by order of binding.
func (w *worker) bind(b *binding) {
	i := sort.Search(len(w.sources), func(i int) bool { return w.sources[i].rank > b.rank })
	w.sources = slices.Insert(w.sources, i, b)
	if i < w.turn {
		w.turn++
	}
	w.dispatch()
}

func (w *worker) unbind(b *binding) {
	i := slices.Index(w.sources, b)
	if i < 0 {
		return
	}
	w.sources = slices.Delete(w.sources, i, i+1)
	if i < w.turn {
		w.turn--
	}
}

// take moves up to limit jobs into a batch. It returns nil if there are none.
func (b *binding) take(limit int) *batch {
	if len(b.spare) == 0 {
		b.spare = append(b.spare, &batch{from: b, jobs: b.source.newBuffer()})
	}
	last := len(b.spare) - 1
	taken := b.spare[last]
	taken.size = taken.jobs.fill(limit)
	if taken.size == 0 {
		return nil
	}
	b.spare = b.spare[:last]
	taken.next.Store(0)
	taken.credited = 0
	return taken
}

// taken counts the jobs that have left the source and not started.
func (b *binding) taken() int {
	if open := b.w.open; open != nil && open.from == b {
		return open.waiting()
	}
	return 0
}

// discardTaken drops the jobs that taken counts.
func (b *binding) discardTaken() {
	if open := b.w.open; open != nil && open.from == b {
		open.discard()
		b.w.closeBatch()
	}
}

// A Strategy says which of a worker's sources gives the next job. Sources are
// ordered by rank, lowest first and unranked last, then by order of binding.
type Strategy uint8

const (
	// Priority takes from the first source that has a job. It is the default.
	Priority Strategy = iota
	// RoundRobin takes from each source in turn.
	RoundRobin
	// MaxLen takes from the longest source; order breaks ties.
	MaxLen
	// MinLen takes from the shortest source that has a job; order breaks ties.
	MinLen
)

// choose returns the index of the source to take from, or -1 if all are empty.
// turn is the index after the previous choice.
func (s Strategy) choose(sources []*binding, turn int) int {
	if s != RoundRobin {
		turn = 0
	}
	best, bestLen := -1, 0
	for offset := range sources {
		i := (turn + offset) % len(sources)
		n := sources[i].source.ready()
		switch {
		case n == 0:
		case s != MaxLen && s != MinLen:
			return i
		case best < 0, s == MaxLen && n > bestLen, s == MinLen && n < bestLen:
			best, bestLen = i, n
		}
	}
	return best
}
