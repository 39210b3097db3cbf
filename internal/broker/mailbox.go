package broker

import (
	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/codec"
	"github.com/fanlog/fanlog/internal/format"
	"github.com/fanlog/fanlog/internal/queue"
	"github.com/fanlog/fanlog/internal/record"
	"github.com/fanlog/fanlog/internal/route"
	"github.com/fanlog/fanlog/internal/state"
)

// mailbox is a queue with its place in the broker.
//
// A deleted one has no space, and lingers while ticks give up its references.
type mailbox struct {
	*queue.Queue                 // catalog, as is its Config
	name         string          // catalog
	space        *space          // catalog
	selector     *route.Selector // catalog
	seniority    seniority       // catalog
	device       *device         // catalog; nil unless it is an MQTT session
	share        shareState      // zero unless it is a shared subscription
	// backfill is the history that it has yet to be given, but for the timestamps before since.
	backfill []span
	since    record.Time

	// The rest is not durable.
	consumers *consumers  // nil until somebody pulls
	lastUsed  record.Time // zero until the next attend
	timer     timer
	touched   bool
	hadLeases bool // at the last attend; a queue is in use until its last lease ends
	demand    demand
}

func routeSpec(c *api.QueueConfig) route.Spec {
	return route.Spec{Filters: c.Filters, Syntax: c.Syntax, MatchHeaders: c.MatchHeaders, ExcludeFrom: c.ExcludeFrom}
}

func (s *space) mailbox(name string) (*mailbox, error) {
	if box, ok := s.queues.Get(name); ok {
		return box, nil
	}
	return nil, noQueue(name)
}

// named returns the queue with that id, unless it has been deleted.
func (m *machine) named(id queue.ID) *mailbox {
	if box := m.mailboxes[id]; box != nil && box.space != nil {
		return box
	}
	return nil
}

// touch notes that a queue may have messages to offer, or a new time to wake.
func (m *machine) touch(box *mailbox) {
	if !box.touched {
		box.touched = true
		m.touched = append(m.touched, box)
	}
}

// wakeTime returns when the janitor should look at the queue, or zero.
func (box *mailbox) wakeTime() record.Time {
	if box.space == nil && box.Empty() {
		return 0 // it has been buried
	}
	return earliest(earliest(box.NextTick(), box.unusedAt()), box.deviceTime())
}

// attach gives a mailbox its name and its routes.
func (m *machine) attach(box *mailbox) {
	m.mailboxes[box.ID()] = box
	m.editCatalog(func() {
		box.space.queues.Set(box.name, box)
		box.space.routes.Add(box.selector, box)
	})
	m.countSharers(box, +1)
	m.touch(box)
}

func (m *machine) deleteMailbox(box *mailbox) {
	m.countSharers(box, -1)
	m.keepTotals(box)
	m.editCatalog(func() {
		box.space.queues.Delete(box.name)
		box.space.routes.Remove(box.selector, box)
		box.space, box.device = nil, nil
	})
	m.discard(box)
}

// discard has ticks empty a mailbox that has no space.
func (m *machine) discard(box *mailbox) {
	box.backfill = nil
	m.mailboxes[box.ID()] = box
	m.saveMailbox(box)
	if !box.Empty() {
		box.Discard()
	}
	m.touch(box)
	m.buryMailbox(box)
}

// buryMailbox forgets a deleted mailbox once it is empty.
func (m *machine) buryMailbox(box *mailbox) {
	if box.space == nil && box.Empty() {
		delete(m.mailboxes, box.ID())
		m.queues.Remove(box.Queue)
		m.state.Delete(mailboxKey(box.ID()))
	}
}

// savedMailbox is all of a mailbox that the queue package does not save.
type savedMailbox struct {
	space     spaceID // zero if it is deleted
	name      string
	config    api.QueueConfig
	backfill  []span
	seniority seniority
	device    *device
	share     shareState
	since     record.Time
}

func (s *savedMailbox) code(c *codec.Coder) {
	codec.Uint(c, &s.space)
	codec.String(c, &s.name)
	queue.CodeConfig(c, &s.config)
	codec.Slice(c, &s.backfill, codeSpan)
	codec.Nested(c, s.seniority.code)
	codeOptional(c, &s.device, (*device).code)
	codec.Since(c, format.V2, func(c *codec.Coder) {
		s.share.code(c)
		codec.Int(c, &s.since)
	})
}

func mailboxKey(id queue.ID) state.Key { return state.QueueConfigs.Key().Uint64(uint64(id)) }

func (m *machine) saveMailbox(box *mailbox) {
	saved := savedMailbox{name: box.name, config: box.Whole(), backfill: box.backfill, seniority: box.seniority, device: box.device, share: box.share, since: box.since}
	if box.space != nil {
		saved.space = box.space.id()
	}
	m.put(mailboxKey(box.ID()), saved.code)
}

func (m *machine) loadMailboxes(spaces map[spaceID]*space) {
	for key, value := range m.state.Scan(state.QueueConfigs.Key(), state.QueueConfigs.Key()) {
		var saved savedMailbox
		if !m.decode(key, value, saved.code) {
			return
		}
		selector, err := route.Compile(routeSpec(&saved.config))
		if err != nil {
			m.reject(key, err)
			return
		}
		box := &mailbox{
			Queue:     m.queues.Open(queue.ID(keyNumber(key)), saved.config),
			name:      saved.name,
			space:     spaces[saved.space],
			selector:  selector,
			backfill:  saved.backfill,
			since:     saved.since,
			seniority: saved.seniority,
			device:    saved.device,
			share:     saved.share,
		}
		if box.space != nil {
			m.attach(box)
		} else {
			m.mailboxes[box.ID()] = box
			m.touch(box)
		}
	}
}
