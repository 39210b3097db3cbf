package shard

import (
	"container/heap"

	"github.com/fanlog/fanlog/internal/storage/record"
)

// timers is a heap of the queues that have something to do later, by when.
type timers []*queueUse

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
		heap.Push(t, u)
	case at == 0:
		heap.Remove(t, u.timer.index)
	default:
		heap.Fix(t, u.timer.index)
	}
}

// first returns the earliest time, or zero.
func (t *timers) first() record.Time {
	if len(*t) == 0 {
		return 0
	}
	return (*t)[0].timer.at
}

// pop stops a timer that has run out and returns its queue, or else nil.
func (t *timers) pop(now record.Time) *queueUse {
	if first := t.first(); first == 0 || first > now {
		return nil
	}
	u := (*t)[0]
	t.set(u, 0)
	return u
}

func (t timers) Len() int { return len(t) }

func (t timers) Less(i, j int) bool { return t[i].timer.at < t[j].timer.at }

func (t timers) Swap(i, j int) {
	t[i], t[j] = t[j], t[i]
	t[i].timer.index, t[j].timer.index = i, j
}

func (t *timers) Push(x any) {
	u := x.(*queueUse)
	u.timer.index = len(*t)
	*t = append(*t, u)
}

func (t *timers) Pop() any {
	last := len(*t) - 1
	u := (*t)[last]
	(*t)[last], *t = nil, (*t)[:last]
	return u
}
