package queue

// NextDeliverySeq returns the delivery number of the next message that is pulled.
func (q *Queue) NextDeliverySeq() DeliverySeq { return q.nextDeliverySeq }

// Held is a grant whose lease has not ended.
type Held struct {
	Grant
	Epoch Epoch
}

// HeldBy returns all that a consumer has out, in the order in which it was pulled.
func (q *Queue) HeldBy(consumer string) (held []Held) {
	for i := range q.leases.list {
		if l := &q.leases.list[i]; l.state != stateNone && l.consumer == consumer {
			held = append(held, Held{Grant{q.store.refs(&l.Run), l.Count, l.Attempts, l.deliverySeq}, l.epoch})
		}
	}
	return held
}

// Leased reports whether any delivery number from first to before end has a lease.
func (q *Queue) Leased(first, end DeliverySeq) bool {
	list := q.leases.list
	for i := q.leases.search(first); first < end && i < len(list) && list[i].deliverySeq < end; i++ {
		if list[i].state != stateNone {
			return true
		}
	}
	return false
}
