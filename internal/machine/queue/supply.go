package queue

// Supply counts the messages that have ever been pulled, and those that could
// be now. A pull leaves it as it is, so it grows by one for each further pull
// that would succeed.
func (q *Queue) Supply() int64 { return int64(q.nextTicket) + q.Available() }

// LeaseCursor returns the position of the active message that has that ticket.
func LeaseCursor(ticket Ticket) Cursor {
	return Cursor{state: stateActive, at: place{seq: Seq(ticket)}}
}
