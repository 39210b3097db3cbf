package queue

import (
	"cmp"
	"slices"
	"time"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/storage/record"
)

// model is a queue as one would first write it: a list of messages, searched
// from end to end for everything.
type model struct {
	config       api.QueueConfig
	messages     []*message // in order of arrival
	counts       api.Counts // only those that are not recounted
	deliverySeqs DeliverySeq
}

type message struct {
	ref         Ref
	seq         int
	key         KeyHash
	priority    uint8
	state       api.State
	attempts    int32
	expires     record.Time
	until       record.Time
	deliverySeq DeliverySeq
	order       int64 // of completion
	inLine      bool
	hasKey      bool
}

func (m *model) in(states ...api.State) (found []*message) {
	for _, msg := range m.messages {
		if slices.Contains(states, msg.state) {
			found = append(found, msg)
		}
	}
	return found
}

func (m *model) unfinished() int64 { return int64(len(m.messages) - len(m.in(api.StateCompleted))) }

func (m *model) line(key KeyHash) (line []*message) {
	for _, msg := range m.messages {
		if msg.inLine && msg.key == key {
			line = append(line, msg)
		}
	}
	return line
}

func (msg *message) blocked() bool { return msg.inLine && !msg.hasKey }

func (m *model) offer(msg *message) {
	msg.state = api.StatePending
	if msg.key == 0 || msg.inLine {
		return
	}
	line := m.line(msg.key)
	msg.inLine, msg.hasKey = true, len(line) == 0
	if len(line) > 0 && msg.seq < line[0].seq && line[0].hasKey && line[0].state == api.StatePending {
		line[0].hasKey, msg.hasKey = false, true
	}
}

func (m *model) leaveLine(msg *message) {
	hadKey := msg.hasKey
	msg.inLine, msg.hasKey = false, false
	if line := m.line(msg.key); hadKey && len(line) > 0 {
		line[0].hasKey = true
	}
}

func (m *model) remove(msg *message, exits *int64) {
	m.leaveLine(msg)
	m.messages = slices.DeleteFunc(m.messages, func(other *message) bool { return other == msg })
	if msg.state != api.StateCompleted {
		*exits++
	}
}

func (m *model) add(now record.Time, msg *message, due record.Time) {
	m.counts.TotalReceived++
	msg.seq = int(m.counts.TotalReceived)
	limit := m.config.MaxMessages
	if leased := int64(len(m.in(api.StateActive, api.StateDelayed))); limit > 0 &&
		((m.config.Overflow == api.OverflowDropNewest && m.unfinished() >= limit) ||
			(m.config.Overflow == api.OverflowDropOldest && leased >= limit)) {
		m.counts.Dropped++
		return
	}
	if m.config.TTL > 0 {
		msg.expires = earlier(msg.expires, max(now, due).Add(m.config.TTL))
	}
	m.messages = append(m.messages, msg)
	if due > now {
		msg.state, msg.until = api.StateScheduled, due
	} else {
		m.offer(msg)
	}
}

func (m *model) dropExcess() {
	for m.config.Overflow == api.OverflowDropOldest && m.unfinished() > m.config.MaxMessages {
		candidates := m.in(api.StatePending, api.StateFailed)
		if scheduled := m.listed(api.StateScheduled); len(scheduled) > 0 {
			candidates = append(candidates, scheduled[0])
		}
		m.remove(slices.MinFunc(candidates, func(a, b *message) int { return a.seq - b.seq }), &m.counts.Dropped)
	}
}

// listed returns the messages of a state in the order that a walk gives.
func (m *model) listed(state api.State) []*message {
	list := m.in(state)
	slices.SortStableFunc(list, func(a, b *message) int {
		switch state {
		case api.StateScheduled:
			return cmp.Compare(a.until, b.until)
		case api.StatePending:
			return cmp.Compare(b.priority, a.priority)
		case api.StateActive, api.StateDelayed:
			return cmp.Compare(a.deliverySeq, b.deliverySeq)
		}
		return cmp.Compare(a.order, b.order)
	})
	return list
}

func (m *model) pull(now record.Time, limit int) (pulled []*message) {
	if m.config.MaxActive > 0 {
		limit = min(limit, m.config.MaxActive-len(m.in(api.StateActive)))
	}
	for _, msg := range m.listed(api.StatePending) {
		if len(pulled) < limit && !msg.blocked() {
			msg.state, msg.until, msg.deliverySeq = api.StateActive, now.Add(m.config.Lease), m.deliverySeqs
			msg.attempts++
			m.deliverySeqs++
			pulled = append(pulled, msg)
		}
	}
	return pulled
}

func (m *model) settle(now record.Time, verb Verb, msg *message) {
	switch verb {
	case Complete:
		m.leaveLine(msg)
		m.counts.TotalCompleted++
		msg.state, msg.order = api.StateCompleted, m.counts.TotalCompleted
		if done := m.listed(api.StateCompleted); len(done) > max(m.config.KeepCompleted, 0) {
			m.remove(done[0], nil)
		}
	case Release:
		msg.attempts--
		m.offer(msg)
	case Fail:
		if int(msg.attempts) < m.config.MaxAttempts {
			msg.state, msg.until = api.StateScheduled, now.Add(min(m.config.Backoff.Initial<<(msg.attempts-1), m.config.Backoff.Max))
			return
		}
		msg.state, msg.expires = api.StateFailed, 0
		if m.config.OnFailure == api.OnFailureSkip {
			m.leaveLine(msg)
		}
	}
}

func (m *model) tick(now record.Time) {
	leased := m.in(api.StateActive, api.StateDelayed)
	slices.SortFunc(leased, func(a, b *message) int { return cmp.Compare(a.deliverySeq, b.deliverySeq) })
	for _, msg := range leased {
		if msg.state == api.StateActive && msg.until <= now {
			msg.state, msg.until = api.StateDelayed, msg.until.Add(max(m.config.Grace, time.Duration(0)))
		}
		if msg.state == api.StateDelayed && msg.until <= now {
			m.settle(now, Fail, msg)
		}
	}
	for _, msg := range m.listed(api.StateScheduled) {
		if msg.until <= now {
			m.offer(msg)
		}
	}
	for _, msg := range m.in(api.StateScheduled, api.StatePending) {
		if msg.expires != 0 && msg.expires <= now {
			m.remove(msg, &m.counts.Expired)
		}
	}
}

func (m *model) recount() api.Counts {
	c := m.counts
	for _, msg := range m.messages {
		*map[api.State]*int64{
			api.StateScheduled: &c.Scheduled, api.StatePending: &c.Pending, api.StateActive: &c.Active,
			api.StateDelayed: &c.Delayed, api.StateFailed: &c.Failed, api.StateCompleted: &c.Completed,
		}[msg.state]++
		if msg.blocked() {
			c.Blocked++
		}
	}
	return c
}
