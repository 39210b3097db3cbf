package queue

// Supply counts the messages that have ever been pulled, and those that could
// be now. A pull leaves it as it is, so it grows by one for each further pull
// that would succeed.
func (q *Queue) Supply() int64 { return int64(q.nextDeliverySeq) + q.Available() }

// LeaseCursor returns the position of the active message that has that delivery number.
func LeaseCursor(deliverySeq DeliverySeq) Cursor {
	return Cursor{state: stateActive, at: place{seq: Seq(deliverySeq)}}
}
