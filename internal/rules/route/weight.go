package route

import "github.com/fanlog/fanlog/api"

// Weight sums up selectors, to bound the work of matching a message against all of them.
type Weight struct {
	tests                  int64 // filters, exclusions and conditions
	globBytes              int64
	whereTests, valueTests int64
}

// Add counts a selector so many times, which is -1 to take it out.
func (w *Weight) Add(s *Selector, times int64) {
	w.tests += times * int64(len(s.filters))
	if s.vetoes != nil {
		w.tests += times * int64(len(s.exclusions)+len(s.headers))
	}
	all, ofValue := s.whereTests()
	w.whereTests, w.valueTests = w.whereTests+times*int64(all), w.valueTests+times*int64(ofValue)
	if s.syntax == glob {
		for _, text := range s.filters {
			w.globBytes += times * int64(len(text))
		}
	}
}

// Steps returns the most that a message can take, where a step is about one short filter.
func (w Weight) Steps(r *api.Record) int64 {
	bytes := int64(len(r.Topic))
	steps := w.tests*(1+bytes/64) + w.globBytes*bytes/16
	if w.whereTests == 0 {
		return steps
	}
	bytes += int64(len(r.Key) + len(r.ReplyTo) + len(r.CorrelationID))
	for _, h := range r.Headers {
		bytes += int64(len(h.Key) + len(h.Value))
	}
	return steps + w.whereTests*(1+bytes/16) + w.valueTests*(32+int64(len(r.Value)))
}

// Footprint returns about how much memory a selector takes, with its place in an index.
func (s *Selector) Footprint() (bytes int64) {
	const perFilter = 256
	add := func(filters []string) {
		for _, text := range filters {
			bytes += perFilter + 2*int64(len(text))
		}
	}
	add(s.filters)
	if s.vetoes != nil {
		add(s.exclusions)
		bytes += perFilter * int64(len(s.headers))
	}
	return bytes
}
