package machine

import (
	"cmp"
	"maps"
	"slices"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/base/plural"
	"github.com/fanlog/fanlog/internal/storage/codec"
)

// AmendQueueOp adds one filter to a queue, or removes one.
type AmendQueueOp struct {
	Namespace, Name, Filter string
	Add                     bool
	Limit                   int // of the queue's filters
}

func (op *AmendQueueOp) code(c *codec.Coder) {
	codec.String(c, &op.Namespace)
	codec.String(c, &op.Name)
	codec.String(c, &op.Filter)
	codec.Bool(c, &op.Add)
	codec.Int(c, &op.Limit)
}

func (op *AmendQueueOp) apply(m *Machine) error {
	q, err := m.namespace(op.Namespace).queue(op.Name)
	switch {
	case err != nil:
		return err
	case q.Config.Kind == api.KindEndpoint:
		return api.ErrInvalid.Withf("%q is an endpoint, which has one filter: alter it instead", op.Name)
	case q.namespace.routes.Has(q.selector, q, op.Filter) == op.Add:
		return nil
	case op.Add && len(q.Filters) >= op.Limit:
		return api.ErrTooLarge.Withf("queue %q has reached the limit of %s: cover several with a wildcard, or raise the limit", op.Name, plural.Count(op.Limit, "filter"))
	}
	m.serial++
	if !op.Add {
		m.count(len(q.Filters) / 16)
	}
	m.state.EditCatalog(func() {
		if op.Add {
			err = q.addFilter(op.Filter, m.serial)
		} else {
			err = q.removeFilter(op.Filter)
		}
	})
	m.amend(q)
	return err
}

// Readers keep copies of Filters beyond the lock, so neither addFilter nor
// removeFilter may write over a filter in its slice.

func (q *queueState) addFilter(filter string, serial uint64) error {
	if err := q.namespace.routes.AddFilter(q.selector, q, filter); err != nil {
		return err
	}
	q.Filters = append(q.Filters, filter)
	q.filterAge.note(filter, serial)
	return nil
}

func (q *queueState) removeFilter(filter string) error {
	if err := q.namespace.routes.RemoveFilter(q.selector, q, filter); err != nil {
		return err
	}
	q.Filters = slices.DeleteFunc(slices.Clone(q.Filters), func(other string) bool { return other == filter })
	delete(q.filterAge.later, filter)
	return nil
}

// filterAge tells since when a queue has had each of its filters, by the
// machine's serial.
type filterAge struct {
	created uint64
	later   map[string]uint64 // the filters that it was not created with
}

func (s *filterAge) of(filter string) uint64 { return cmp.Or(s.later[filter], s.created) }

func (s *filterAge) note(filter string, serial uint64) {
	if s.later == nil {
		s.later = map[string]uint64{}
	}
	s.later[filter] = serial
}

// replace follows a change of all the filters. Those that stay keep their age.
func (s *filterAge) replace(from, to []string, serial uint64) {
	ages := make(map[string]uint64, len(from))
	for _, filter := range from {
		ages[filter] = s.of(filter)
	}
	s.later = nil
	for _, filter := range to {
		if age, stays := ages[filter]; !stays {
			s.note(filter, serial)
		} else if age != s.created {
			s.note(filter, age)
		}
	}
}

func (s *filterAge) code(c *codec.Coder) {
	codec.Uint(c, &s.created)
	filters := slices.Sorted(maps.Keys(s.later))
	codec.Slice(c, &filters, codec.String)
	for _, filter := range filters {
		serial := s.later[filter]
		codec.Uint(c, &serial)
		if c.Reading() {
			s.note(filter, serial)
		}
	}
}
