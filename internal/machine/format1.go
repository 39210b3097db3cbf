package machine

import (
	"math"
	"slices"
	"time"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/machine/queue"
	"github.com/fanlog/fanlog/internal/machine/table/dedup"
	"github.com/fanlog/fanlog/internal/storage/record"
)

// format1DedupID spans a namespace, whatever the topic. No user's name has a NUL.
func format1DedupID(r *record.Record) string { return r.User + "\x00" + r.DedupID }

// format1Original finds a stored message from before the upgrade. Its topic was not
// kept, so it stops its id on every topic until its window ends.
func (m *Machine) format1Original(s *namespaceState, r *record.Record) (api.PublishResult, bool) {
	result, ok := m.dedupIDs.Find(s.id(), format1DedupID(r), m.now)
	return result, ok && result.Stored
}

// Format 1 came with these defaults for sessions and shared subscriptions, and
// stored them with each one.
const (
	format1SessionExpiry   = 7 * 24 * time.Hour
	format1SessionMessages = 100_000
)

// liftSessionDefaults frees all that have those defaults from them. A cap that the
// operator has set is put back by a [CapSessionsOp].
func (m *Machine) liftSessionDefaults() {
	for q := range m.mqttQueues {
		if q.Config.MaxMessages == format1SessionMessages && q.Config.Overflow == api.OverflowDropOldest {
			m.reconfigure(q, func(c *api.QueueConfig) { c.MaxMessages, c.Overflow = 0, api.OverflowReject })
		}
		if session := q.session; session != nil && session.expiry == format1SessionExpiry {
			session.expiry = Forever
			m.amend(q)
		} else if session == nil && q.Config.ExpiresAfter == format1SessionExpiry {
			m.reconfigure(q, func(c *api.QueueConfig) { c.ExpiresAfter = 0 })
		}
		m.touch(q)
	}
}

// format1IsOwned reads the accounts, as the operation does not say whether a session's owner exists.
func (m *Machine) format1IsOwned(s *mqttSession) bool {
	_, err := m.accounts.User(s.owner)
	return err == nil
}

// format1Plan is [fanout.plan] with no selection and no limit. Runs end where those of the first
// release did, since their messages count as their average size: wherever any queue's does.
func (f *fanout) format1Plan(s *namespaceState, publishes []*Published, now record.Time) error {
	f.comparisons, f.references = math.MaxInt, math.MaxInt
	if err := f.divide(s, publishes, now, orderOf); err != nil {
		return err
	}
	starts := make([]bool, len(f.messages)+1)
	for _, p := range f.portions {
		for i, at := range p.places {
			starts[at] = starts[at] || i == 0 || p.places[i-1] != at-1
			starts[at+1] = starts[at+1] || i+1 == len(p.places) || p.places[i+1] != at+1
		}
	}
	f.format1Orders(s, starts)
	var first *routed
	bytes := 0
	for at := range f.messages {
		r := &f.messages[at]
		bytes += int(r.size)
		if at == 0 || starts[at] || r.part != first.part || r.place != f.messages[at-1].place+1 || r.Timing != first.Timing ||
			!queue.Similar(int(first.size), int(r.size)) || bytes > queue.MaxRunBytes {
			starts[at], first, bytes = true, r, int(r.size)
		}
	}
	for i := range f.portions {
		p := &f.portions[i]
		p.from = len(f.stretches)
		for rest := p.places; len(rest) > 0; {
			n := 1
			for n < len(rest) && !starts[rest[n]] && !p.keyed {
				n++
			}
			f.alike(p, rest[:n])
			f.stretches, rest = append(f.stretches, stretch{places: rest[:n]}), rest[n:]
		}
		p.to = len(f.stretches)
	}
	return nil
}

// format1Orders also starts a run where the same queues match two topics in different orders.
func (f *fanout) format1Orders(s *namespaceState, starts []bool) {
	var r record.Record
	var before, queues []*queueState
	topic := ""
	for at := range f.messages {
		f.messages[at].read(&r)
		if r.Queue != "" || r.Topic == topic {
			continue
		}
		before, queues, topic = queues, s.routes.Match(r.Topic, before[:0]), r.Topic
		refuses := func(q *queueState) bool { return !q.admits(&r) }
		if at > 0 && !starts[at] && !slices.Equal(before, queues) {
			f.messages[at-1].read(&r)
			earlier := slices.DeleteFunc(before, refuses)
			f.messages[at].read(&r)
			own := slices.DeleteFunc(slices.Clone(queues), refuses)
			starts[at] = len(own) > 1 && !slices.Equal(earlier, own)
		}
	}
}

// format1Offer gives each session copies of its own.
func (m *Machine) format1Offer(q *queueState, o *offer, most int) {
	builder := record.Builders.Get().(*record.Builder)
	defer record.Builders.Put(builder)
	builder.Start(nil)
	var r record.Record
	m.retained.Step(q.namespace.id(), &o.search, m.now, most, func(block *record.Block, expires record.Time) bool {
		block.Record(0, &r)
		if !o.noLocal || r.From != q.clientID() {
			copied := o.address(&r, block.Time, m.now, expires)
			copied.Place, copied.Queue = builder.Len(), q.name
			builder.Add(&copied)
		}
		return true
	})
	if count := builder.Len(); count > 0 {
		op := PublishOp{Namespace: NamespaceRef{Name: q.namespace.name}, Count: count, Parts: []Part{{Body: builder.Finish(api.CompressionNone)}}}
		// A queue that refuses them is past max_bytes. They are still retained.
		_, _ = m.publish(&op, dedup.Sequence{})
	}
}
