package route

// Weight sums up selectors, to bound the work of matching a topic against all of them.
type Weight struct {
	tests     int64 // filters, exclusions and conditions
	globBytes int64
}

// Add counts a selector so many times, which is -1 to take it out.
func (w *Weight) Add(s *Selector, times int64) {
	w.tests += times * int64(len(s.filters))
	if s.vetoes != nil {
		w.tests += times * int64(len(s.exclusions)+len(s.headers))
	}
	if s.syntax == glob {
		for _, text := range s.filters {
			w.globBytes += times * int64(len(text))
		}
	}
}

// Steps returns the most that a topic can take, where a step is about one short filter.
func (w Weight) Steps(topic string) int64 {
	bytes := int64(len(topic))
	return w.tests*(1+bytes/64) + w.globBytes*bytes/16
}
