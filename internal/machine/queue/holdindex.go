package queue

import (
	"cmp"
	"slices"

	"github.com/fanlog/fanlog/internal/storage/record"
)

// maxSearchedHolds is how many holds are quicker to go through than to index.
const maxSearchedHolds = 16

// holdOrder has the indexes of a queue's holds, sorted by log. The holds themselves stay in the
// order of their making, in which they are saved.
type holdOrder struct{ indexes []int32 }

// holdIndex returns that of a log's hold, or -1.
func (q *Queue) holdIndex(log record.LogID) int {
	if len(q.holds) <= maxSearchedHolds {
		return slices.IndexFunc(q.holds, func(h hold) bool { return h.log == log })
	}
	if at, found := q.searchHolds(log); found {
		return int(q.byLog.indexes[at])
	}
	return -1
}

func (q *Queue) searchHolds(log record.LogID) (at int, found bool) {
	if q.byLog == nil {
		q.byLog = &holdOrder{make([]int32, len(q.holds))}
		for i := range q.byLog.indexes {
			q.byLog.indexes[i] = int32(i)
		}
		slices.SortFunc(q.byLog.indexes, func(a, b int32) int { return cmp.Compare(q.holds[a].log, q.holds[b].log) })
	}
	return slices.BinarySearchFunc(q.byLog.indexes, log, func(i int32, log record.LogID) int { return cmp.Compare(q.holds[i].log, log) })
}

// newHold adds an empty one for a log that has none, and returns its index.
func (q *Queue) newHold(log record.LogID) int {
	if q.byLog != nil {
		at, _ := q.searchHolds(log)
		q.byLog.indexes = slices.Insert(q.byLog.indexes, at, int32(len(q.holds)))
	}
	q.holds = append(q.holds, hold{log: log})
	return len(q.holds) - 1
}

func (q *Queue) deleteHold(i int) {
	if len(q.holds) <= maxSearchedHolds {
		q.byLog = nil
	}
	if order := q.byLog; order != nil {
		q.store.passOver(len(q.holds) / 16)
		at, _ := q.searchHolds(q.holds[i].log)
		order.indexes = slices.Delete(order.indexes, at, at+1)
		for n, other := range order.indexes {
			order.indexes[n] += (int32(i) - other) >> 31 // less one for those behind it
		}
	}
	q.holds = slices.Delete(q.holds, i, i+1)
}
