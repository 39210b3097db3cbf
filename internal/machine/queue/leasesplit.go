package queue

import "slices"

// isolateAll splits the leases that a settlement names parts of. It moves the leases behind
// them once, where [Queue.isolate] would for each receipt.
func (q *Queue) isolateAll(s *Settlement) {
	if len(s.Receipts) < 4 {
		return
	}
	ls := &q.leases
	var cuts []DeliverySeq
	q.eachLease(s, func(i int, r Receipts) int {
		if r.First > ls.list[i].deliverySeq {
			cuts = append(cuts, r.First)
		}
		if r.End < ls.list[i].end() {
			cuts = append(cuts, r.End)
		}
		return i
	})
	if len(cuts) == 0 || !slices.IsSorted(cuts) { // as only receipts of several starts are not
		return
	}
	cuts = slices.Compact(cuts)

	// From the back, each stretch of leases moves by the number of cuts before it.
	end := len(ls.list)
	q.store.passOver(end - ls.search(cuts[0]))
	pieces, at := q.pieces(cuts)
	ls.list = slices.Grow(ls.list, len(cuts))[:end+len(cuts)]
	for n, i := range slices.Backward(at) {
		copy(ls.list[i+n+1:], ls.list[i:end])
		ls.list[i+n], end = pieces[n], i
	}
}

// pieces cuts off the part of a lease before each delivery number, and returns those with their leases' indexes.
func (q *Queue) pieces(cuts []DeliverySeq) (pieces []lease, at []int) {
	for _, cut := range cuts {
		i := q.leases.search(cut)
		pieces, at = append(pieces, q.cutLease(&q.leases.list[i], cut)), append(at, i)
	}
	return pieces, at
}

// cutLease takes the delivery numbers before at off a lease, and returns them.
func (q *Queue) cutLease(l *lease, at DeliverySeq) lease {
	front := *l
	front.Run, l.deliverySeq = q.store.cut(&l.Run, int32(at-l.deliverySeq)), at
	return front
}
