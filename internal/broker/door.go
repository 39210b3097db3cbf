package broker

// Through returns a guard whose publishes count as a door's.
func (g Guard) Through(door string) Guard {
	g.n.published = g.n.b.inspector.Traffic.OfDoor(door)
	return g
}

// Through has a new session's publishes count as a door's.
func (s *Session) Through(door string) *Session {
	s.published = s.b.inspector.Traffic.OfDoor(door)
	return s
}

// countForDoor counts valid messages for the door of their session, or else of their guard.
func (n namespace) countForDoor(session *Session, messages int) {
	counter := n.published
	if session != nil {
		counter = session.published
	}
	if counter != nil {
		counter.Add(int64(messages))
	}
}
