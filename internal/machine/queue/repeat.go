package queue

import (
	"slices"
	"sort"

	"github.com/fanlog/fanlog/internal/storage/codec"
)

// A consumer whose answer was lost settles again, and must not be told that
// its lease was lost. So a queue remembers how its latest receipts were settled.
// Neighbours merge: consumers that complete all they pull need one range.

// maxSettledRanges bounds that memory. A repeat from before it counts as lost.
const maxSettledRanges = 1024

type settledRange struct {
	Receipts
	verb Verb
}

func codeSettledRange(c *codec.Coder, r *settledRange) {
	CodeReceipts(c, &r.Receipts)
	codec.Uint(c, &r.verb)
}

func (r *settledRange) joins(next *settledRange) bool {
	return r.End == next.First && r.Epoch == next.Epoch && r.verb == next.verb
}

// searchSettled returns the index of the first range that has t or a later delivery number.
func (q *Queue) searchSettled(t DeliverySeq) int {
	return sort.Search(len(q.settled), func(i int) bool { return q.settled[i].End > t })
}

func (q *Queue) remember(verb Verb, receipts Receipts) {
	r := settledRange{receipts, verb}
	from := q.searchSettled(r.First)
	to := from
	if from > 0 && q.settled[from-1].joins(&r) {
		from--
		r.First = q.settled[from].First
	}
	if to < len(q.settled) && r.joins(&q.settled[to]) {
		r.End = q.settled[to].End
		to++
	}
	q.settled = slices.Replace(q.settled, from, to, r)
	if len(q.settled) > maxSettledRanges {
		q.settled = q.settled[1:]
	}
}

// recall sorts receipts that have no lease into the repeated and the lost.
func (q *Queue) recall(verb Verb, rest Receipts, u *Unsettled) {
	for i := q.searchSettled(rest.First); rest.First < rest.End; {
		part, into := rest, &u.Lost
		if i < len(q.settled) {
			if known := &q.settled[i]; known.First > rest.First {
				part.End = min(rest.End, known.First)
			} else {
				part.End = min(rest.End, known.End)
				i++
				if known.Epoch == rest.Epoch && known.verb == verb {
					into = &u.Repeated
				}
			}
		}
		*into = part.AppendTo(*into)
		rest.First = part.End
	}
}
