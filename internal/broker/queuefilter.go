package broker

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/codec"
	"github.com/fanlog/fanlog/internal/route"
)

func (q queueHandle) AddFilter(ctx context.Context, filter string) error {
	return q.amend(ctx, filter, true)
}

func (q queueHandle) RemoveFilter(ctx context.Context, filter string) error {
	return q.amend(ctx, filter, false)
}

func (q queueHandle) amend(ctx context.Context, filter string, add bool) error {
	err := q.lookup(ctx, func(box *mailbox) error {
		if !add {
			return nil
		}
		return route.CheckPrefixes(box.Config.Syntax, filter)
	})
	if err != nil {
		return err
	}
	limits := q.b.options.Limits
	if err := (route.Spec{Filters: []string{filter}, Syntax: api.SyntaxExact}).Check(limits); add && err != nil {
		return err
	}
	return q.b.do(ctx, &amendQueueOp{q.namespace.name, q.name, strings.Clone(filter), add, limits.Filters})
}

// checkNewPrefixes lets a queue keep the filters with a reserved prefix that it has.
func checkNewPrefixes(from, to *api.QueueConfig) error {
	for _, filter := range to.Filters {
		err := route.CheckPrefixes(to.Syntax, filter)
		if err != nil && (to.Syntax != from.Syntax || !slices.Contains(from.Filters, filter)) {
			return err
		}
	}
	return nil
}

func (n namespace) QueuesWithFilter(ctx context.Context, filter string) ([]string, error) {
	type holder struct {
		name  string
		since uint64
	}
	var holders []holder
	err := n.lookup(ctx, func(s *space) error {
		for _, box := range s.routes.Holders(filter) {
			holders = append(holders, holder{box.name, box.seniority.of(filter)})
		}
		return nil
	})
	slices.SortFunc(holders, func(a, b holder) int { return cmp.Compare(a.since, b.since) })
	var names []string
	for _, h := range holders {
		names = append(names, h.name)
	}
	return names, err
}

// amendQueueOp adds one filter to a queue, or removes one.
type amendQueueOp struct {
	space, name, filter string
	add                 bool
	limit               int // of the queue's filters
}

func (*amendQueueOp) kind() opKind { return opAmendQueue }

func (op *amendQueueOp) code(c *codec.Coder) {
	codec.String(c, &op.space)
	codec.String(c, &op.name)
	codec.String(c, &op.filter)
	codec.Bool(c, &op.add)
	codec.Int(c, &op.limit)
}

func (op *amendQueueOp) apply(m *machine) error {
	box, err := m.space(op.space).mailbox(op.name)
	switch {
	case err != nil:
		return err
	case box.Config.Kind == api.KindEndpoint:
		return api.ErrInvalid.Withf("%q is an endpoint, which has one filter: alter it instead", op.name)
	case box.space.routes.Has(box.selector, box, op.filter) == op.add:
		return nil
	case op.add && len(box.Filters) >= op.limit:
		return api.ErrTooLarge.Withf("queue %q has reached the limit of %d filters: cover several with a wildcard, or raise the limit", op.name, op.limit)
	}
	m.serial++
	m.editCatalog(func() {
		if op.add {
			err = box.addFilter(op.filter, m.serial)
		} else {
			err = box.removeFilter(op.filter)
		}
	})
	m.amend(box)
	return err
}

// amend has the next checkpoint save a queue's settings, which takes time by all
// of its filters.
func (m *machine) amend(box *mailbox) {
	if m.amended == nil {
		m.amended = map[*mailbox]struct{}{}
	}
	m.amended[box] = struct{}{}
}

// Readers keep copies of Filters beyond the lock, so neither addFilter nor
// removeFilter may write over a filter in its slice.

func (box *mailbox) addFilter(filter string, serial uint64) error {
	if err := box.space.routes.AddFilter(box.selector, box, filter); err != nil {
		return err
	}
	box.Filters = append(box.Filters, filter)
	box.seniority.note(filter, serial)
	return nil
}

func (box *mailbox) removeFilter(filter string) error {
	if err := box.space.routes.RemoveFilter(box.selector, box, filter); err != nil {
		return err
	}
	box.Filters = slices.DeleteFunc(slices.Clone(box.Filters), func(other string) bool { return other == filter })
	delete(box.seniority.later, filter)
	return nil
}

func (m *machine) saveAmended() {
	for box := range m.amended {
		if box.space != nil {
			m.saveMailbox(box)
		}
	}
	m.amended = nil
}

// seniority tells since when a queue has had each of its filters, by the
// machine's serial.
type seniority struct {
	created uint64
	later   map[string]uint64 // the filters that it was not created with
}

func (s *seniority) of(filter string) uint64 { return cmp.Or(s.later[filter], s.created) }

func (s *seniority) note(filter string, serial uint64) {
	if s.later == nil {
		s.later = map[string]uint64{}
	}
	s.later[filter] = serial
}

// replace follows a change of all the filters. Those that stay keep their age.
func (s *seniority) replace(from, to []string, serial uint64) {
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

func (s *seniority) code(c *codec.Coder) {
	codec.Uint(c, &s.created)
	filters := slices.Sorted(maps.Keys(s.later))
	codec.Slice(c, &filters, codec.String)
	for _, filter := range filters {
		serial := s.later[filter]
		if codec.Uint(c, &serial); c.Reading() {
			s.note(filter, serial)
		}
	}
}
