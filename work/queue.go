package work

import (
	"cmp"
	"container/heap"
)

// QueueOf is a first-in, first-out queue that feeds one worker. J and G are the
// handles of one job and of a group. Its Len counts every job that has neither
// started nor been cancelled, and its Close lets those run.
type QueueOf[T, J, G any] interface {
	IExternalBaseQueue
	// Add never blocks. It reports false, with no handle, if the queue is full or closed.
	Add(data T, options ...JobConfigFunc) (J, bool)
	// AddAll adds as many of the items as fit, in order, under one handle.
	AddAll(items []Item[T]) G
}

// PriorityQueueOf is like [QueueOf], but gives out the job of the lowest
// priority first, and among equals the oldest.
type PriorityQueueOf[T, J, G any] interface {
	IExternalBaseQueue
	// Add never blocks. It reports false, with no handle, if the queue is full or closed.
	Add(data T, priority int, options ...JobConfigFunc) (J, bool)
	// AddAll adds as many of the items as fit, in order, under one handle.
	AddAll(items []Item[T]) G
}

type (
	// Queue is the queue of a worker made by [NewWorker].
	Queue[T any] = QueueOf[T, EnqueuedJob, EnqueuedGroupJob]
	// ErrQueue is the queue of a worker made by [NewErrWorker].
	ErrQueue[T any] = QueueOf[T, EnqueuedErrJob, EnqueuedErrGroupJob]
	// ResultQueue is the queue of a worker made by [NewResultWorker].
	ResultQueue[T, R any] = QueueOf[T, EnqueuedResultJob[R], EnqueuedResultGroupJob[R]]

	// PriorityQueue is the priority queue of a worker made by [NewWorker].
	PriorityQueue[T any] = PriorityQueueOf[T, EnqueuedJob, EnqueuedGroupJob]
	// ErrPriorityQueue is the priority queue of a worker made by [NewErrWorker].
	ErrPriorityQueue[T any] = PriorityQueueOf[T, EnqueuedErrJob, EnqueuedErrGroupJob]
	// ResultPriorityQueue is the priority queue of a worker made by [NewResultWorker].
	ResultPriorityQueue[T, R any] = PriorityQueueOf[T, EnqueuedResultJob[R], EnqueuedResultGroupJob[R]]
)

// An Item is one job of an AddAll.
type Item[T any] struct {
	ID       string // if empty, the worker's generator gives one
	Data     T
	Priority int // only a priority queue looks at it
}

// A QueueConfigFunc is an option of a queue.
type QueueConfigFunc func(*queueConfig)

type queueConfig struct {
	rank, capacity int
}

// WithQueueCapacity makes a queue refuse jobs while n are waiting. Below 1
// there is no limit, which is the default.
func WithQueueCapacity(n int) QueueConfigFunc {
	return func(c *queueConfig) { c.capacity = n }
}

// WithQueuePriority ranks a queue among its worker's sources, lowest first.
func WithQueuePriority(rank int) QueueConfigFunc {
	return func(c *queueConfig) { c.rank = rank }
}

// A JobConfigFunc is an option of one job.
type JobConfigFunc func(*jobConfig)

type jobConfig struct {
	id string
}

// WithJobId gives a job its id, in place of one from the worker's generator.
func WithJobId(id string) JobConfigFunc { //nolint:revive,staticcheck // VarMQ's spelling
	return func(c *jobConfig) { c.id = id }
}

// A store holds a queue's entries in the order in which they should run.
type store[E any] interface {
	push(E)
	pop() E
	len() int
}

type queue[T, R any] struct {
	binding
	compute  func(Job[T]) (R, error)
	capacity int

	// Guarded by w.mu.
	entries   store[*entry[T, R]]
	cancelled int    // how many of entries are dead weight
	added     uint64 // how many were ever pushed
	closed    bool
}

func bindQueue[T, R any](w *worker, compute func(Job[T]) (R, error), entries store[*entry[T, R]], batchSize int, options []QueueConfigFunc) *queue[T, R] {
	c := queueConfig{rank: unranked}
	apply(&c, options...)
	q := &queue[T, R]{compute: compute, capacity: c.capacity, entries: entries}
	q.binding = binding{w: w, source: q, rank: c.rank, batchSize: batchSize}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.bind(&q.binding)
	return q
}

func (q *queue[T, R]) Len() int {
	q.w.mu.Lock()
	defer q.w.mu.Unlock()
	return q.ready() + q.taken()
}

func (q *queue[T, R]) NumPending() int { return q.Len() }

func (q *queue[T, R]) IsFull() bool { return q.capacity > 0 && q.Len() >= q.capacity }

func (q *queue[T, R]) Purge() {
	q.w.mu.Lock()
	defer q.w.mu.Unlock()
	q.discardTaken()
	for q.ready() > 0 {
		_ = q.pop().cancel() // cannot fail: the entry is waiting
	}
	q.tidy()
	q.w.changed()
}

func (q *queue[T, R]) Close() error {
	q.w.mu.Lock()
	defer q.w.mu.Unlock()
	q.closed = true
	q.tidy()
	return nil
}

func (q *queue[T, R]) newEntry(item Item[T]) *entry[T, R] {
	if item.ID == "" {
		item.ID = q.w.newJobID()
	}
	return &entry[T, R]{queue: q, item: item}
}

// add returns the new entry as its handle J.
func add[J, T, R any](q *queue[T, R], item Item[T], options []JobConfigFunc) (handle J, ok bool) {
	if len(options) > 0 {
		var c jobConfig
		apply(&c, options...)
		item.ID = c.id
	}
	e := q.newEntry(item)
	q.w.mu.Lock()
	defer q.w.mu.Unlock()
	if q.push(e) != nil {
		return handle, false
	}
	q.w.dispatch()
	return any(e).(J), true
}

// addAll returns the new group as its handle G.
func addAll[G, T, R any](q *queue[T, R], items []Item[T]) G {
	g := newGroup[R](len(items))
	entries := make([]*entry[T, R], len(items))
	for i, item := range items {
		entries[i] = q.newEntry(item)
		entries[i].group = g
	}
	q.w.mu.Lock()
	defer q.w.mu.Unlock()
	for _, e := range entries {
		if err := q.push(e); err != nil {
			g.refused++
			g.record(Result[R]{JobId: e.item.ID, Err: err})
		}
	}
	q.w.dispatch()
	return any(g).(G)
}

// The methods below need the worker's lock.

func (q *queue[T, R]) ready() int { return q.entries.len() - q.cancelled }

func (q *queue[T, R]) newBuffer() buffer { return &entryBuffer[T, R]{queue: q} }

func (q *queue[T, R]) push(e *entry[T, R]) error {
	switch {
	case q.closed:
		return ErrClosed
	case q.capacity > 0 && q.ready()+q.taken() >= q.capacity:
		return ErrFull
	}
	q.added++
	e.seq, e.stored = q.added, true
	q.entries.push(e)
	q.w.metrics.submitted.Add(1)
	return nil
}

// pop removes the next entry that is not cancelled. There must be one.
func (q *queue[T, R]) pop() *entry[T, R] {
	for {
		e := q.entries.pop()
		if e.stored {
			e.stored = false
			return e
		}
		q.cancelled--
	}
}

// tidy follows the departure of entries. It sweeps out the cancelled ones once
// they are the majority, and takes a queue that is closed and empty off its worker.
func (q *queue[T, R]) tidy() {
	if q.cancelled > q.ready() {
		var live []*entry[T, R]
		for q.entries.len() > 0 {
			if e := q.entries.pop(); e.stored {
				live = append(live, e)
			}
		}
		for _, e := range live {
			q.entries.push(e)
		}
		q.cancelled = 0
	}
	if q.closed && q.ready() == 0 {
		q.w.unbind(&q.binding)
	}
}

type fifoQueue[T, R, J, G any] struct{ *queue[T, R] }

func (q fifoQueue[T, R, J, G]) Add(data T, options ...JobConfigFunc) (J, bool) {
	return add[J](q.queue, Item[T]{Data: data}, options)
}

func (q fifoQueue[T, R, J, G]) AddAll(items []Item[T]) G { return addAll[G](q.queue, items) }

type priorityQueue[T, R, J, G any] struct{ *queue[T, R] }

func (q priorityQueue[T, R, J, G]) Add(data T, priority int, options ...JobConfigFunc) (J, bool) {
	return add[J](q.queue, Item[T]{Data: data, Priority: priority}, options)
}

func (q priorityQueue[T, R, J, G]) AddAll(items []Item[T]) G { return addAll[G](q.queue, items) }

type entryBuffer[T, R any] struct {
	queue     *queue[T, R]
	entries   []*entry[T, R] // a slot belongs to whoever claims it
	cancelled []int          // slots whose entry was closed after it was taken
}

func (b *entryBuffer[T, R]) fill(limit int) int {
	b.entries, b.cancelled = b.entries[:0], b.cancelled[:0]
	for slot := range min(limit, b.queue.ready()) {
		e := b.queue.pop()
		e.takenBy, e.slot = b, slot
		b.entries = append(b.entries, e)
	}
	b.queue.tidy()
	return len(b.entries)
}

func (b *entryBuffer[T, R]) run(s stint, i int) {
	for ok := true; ok; i, ok = s.claim() {
		e := b.entries[i]
		b.entries[i] = nil
		e.run()
		if s.w.cancelled() {
			break
		}
	}
}

func (b *entryBuffer[T, R]) waiting(from, to int) int {
	n := to - from
	for _, slot := range b.cancelled {
		if slot >= from {
			n--
		}
	}
	return n
}

func (b *entryBuffer[T, R]) discard(from, to int) {
	for _, e := range b.entries[from:to] {
		_ = e.cancel() // fails only if it is cancelled already
	}
	clear(b.entries[from:to])
}

// An entryHeap is the store of a priority queue.
type entryHeap[T, R any] []*entry[T, R]

func (h *entryHeap[T, R]) push(e *entry[T, R]) { heap.Push(h, e) }
func (h *entryHeap[T, R]) pop() *entry[T, R]   { return heap.Pop(h).(*entry[T, R]) }
func (h *entryHeap[T, R]) len() int            { return len(*h) }

// The methods below are for container/heap.

func (h *entryHeap[T, R]) Len() int      { return len(*h) }
func (h *entryHeap[T, R]) Swap(i, j int) { (*h)[i], (*h)[j] = (*h)[j], (*h)[i] }
func (h *entryHeap[T, R]) Push(e any)    { *h = append(*h, e.(*entry[T, R])) }

func (h *entryHeap[T, R]) Less(i, j int) bool {
	a, b := (*h)[i], (*h)[j]
	return cmp.Or(cmp.Compare(a.item.Priority, b.item.Priority), cmp.Compare(a.seq, b.seq)) < 0
}

func (h *entryHeap[T, R]) Pop() any {
	last := len(*h) - 1
	e := (*h)[last]
	(*h)[last] = nil
	*h = (*h)[:last]
	return e
}
