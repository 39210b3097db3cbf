package shard

import (
	"container/heap"

	"github.com/fanlog/fanlog/internal/storage/record"
)

// timers orders the queues that have something to do later, by when.
type timers struct {
	heap timerHeap
}

// timer is a queue's place among the timers.
type timer struct {
	at    record.Time // zero if it is not among them
	index int
}

// set moves a queue's timer. Zero stops it.
func (t *timers) set(u *queueUse, at record.Time) {
	old := u.timer.at
	u.timer.at = at
	switch {
	case at == old:
	case old == 0:
		heap.Push(&t.heap, u)
	case at == 0:
		heap.Remove(&t.heap, u.timer.index)
	default:
		heap.Fix(&t.heap, u.timer.index)
	}
}

// first returns the earliest time, or zero.
func (t *timers) first() record.Time {
	if len(t.heap) == 0 {
		return 0
	}
	return t.heap[0].timer.at
}

// pop stops a timer that has run out and returns its queue, or else nil.
func (t *timers) pop(now record.Time) *queueUse {
	if first := t.first(); first == 0 || first > now {
		return nil
	}
	u := t.heap[0]
	t.set(u, 0)
	return u
}

type timerHeap []*queueUse

func (h timerHeap) Len() int { return len(h) }

func (h timerHeap) Less(i, j int) bool { return h[i].timer.at < h[j].timer.at }

func (h timerHeap) Swap(i, j int) {
	h[i], h[j] = h[j], h[i]
	h[i].timer.index, h[j].timer.index = i, j
}

func (h *timerHeap) Push(x any) {
	u := x.(*queueUse)
	u.timer.index = len(*h)
	*h = append(*h, u)
}

func (h *timerHeap) Pop() any {
	last := len(*h) - 1
	u := (*h)[last]
	(*h)[last], *h = nil, (*h)[:last]
	return u
}
