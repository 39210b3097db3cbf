package sim

import (
	"cmp"
	"slices"
	"time"

	"github.com/fanlog/fanlog/api"
)

// queue is the model of one.
type queue struct {
	name   string
	config api.QueueConfig
	paused bool
	// bindings are never written over.
	bindings []string
	entries  []*entry
	counts   api.Counts // those that no recount can give
	lastSeq  int
	served   turns
	fullAt   time.Time // when its rate has room for a whole burst
	settled  []settled
	// history is what a new queue is still to get, and chores what ticks are to do.
	history []stored
	chores  []chore
	session session
	// suspended reports a shared subscription that only keeps its backlog.
	suspended bool

	consumers
	lastUsed time.Time
}

// entry is a message in a queue.
type entry struct {
	stored
	seq      int // of its arrival
	turn     int // of its delivery if it is leased, or of its completion
	state    api.State
	attempts int
	consumer string
	until    time.Time
	expires  time.Time
	// lastError is forgotten along with its event.
	lastError  string
	sinceError int
	// Of a key's entries that are in line, one has the key.
	inLine, hasKey bool
}

var (
	states     = []api.State{api.StateScheduled, api.StatePending, api.StateActive, api.StateDelayed, api.StateFailed, api.StateCompleted}
	unfinished = states[:5]
	leased     = states[2:4]
)

func (sp *space) queue(name string) *queue {
	return find(sp.queues, func(q *queue) bool { return q.name == name })
}

func (q *queue) detach() {
	q.entries = cloneEach(q.entries, nil)
	q.settled, q.chores = slices.Clip(q.settled), slices.Clip(q.chores)
}

func (e *entry) blocked() bool { return e.inLine && !e.hasKey }

// enter is a change of state that the entry's history records.
func (e *entry) enter(state api.State, failure string) {
	const maxEvents = 16
	e.state, e.sinceError = state, e.sinceError+1
	if failure != "" {
		e.lastError, e.sinceError = failure, 0
	} else if e.sinceError >= maxEvents {
		e.lastError = ""
	}
}

// list returns the entries of some states, in the order in which Browse does.
func (q *queue) list(wanted ...api.State) []*entry {
	list := make([]*entry, 0, len(q.entries))
	for _, state := range wanted {
		from := len(list)
		for _, e := range q.entries {
			if e.state == state {
				list = append(list, e)
			}
		}
		slices.SortFunc(list[from:], func(a, b *entry) int {
			switch state {
			case api.StateScheduled:
				return cmp.Or(a.until.Compare(b.until), a.seq-b.seq)
			case api.StatePending:
				return cmp.Or(b.Priority-a.Priority, a.seq-b.seq)
			case api.StateFailed:
				return a.seq - b.seq
			}
			return a.turn - b.turn
		})
	}
	return list
}

// leases returns the leased entries in the order of their delivery.
func (q *queue) leases() []*entry {
	list := q.list(leased...)
	slices.SortFunc(list, func(a, b *entry) int { return a.turn - b.turn })
	return list
}

// admit takes in a message, unless the overflow policy drops it.
func (q *queue) admit(w *world, s stored, seq int) bool {
	q.counts.TotalReceived++
	if q.config.Overflow != api.OverflowReject && !q.keeps(load{1, s.size}) {
		q.counts.Dropped++
		return false
	}
	e := &entry{stored: s, seq: seq, state: api.StateScheduled, until: s.at.Add(s.DeliverAfter)}
	if !s.DeliverAt.IsZero() {
		e.until = s.DeliverAt.Add(w.ahead)
	}
	if e.until.Before(w.now) {
		e.until = w.now
	}
	for _, ttl := range []time.Duration{s.TTL, q.config.TTL} {
		if at := e.until.Add(ttl); ttl > 0 && (e.expires.IsZero() || at.Before(e.expires)) {
			e.expires = at
		}
	}
	q.entries = append(q.entries, e)
	if !e.until.After(w.now) {
		q.offer(e)
	}
	q.dropExcess()
	return true
}

// offer makes an entry pending. One that comes back takes its key from a newer
// one, unless that has been out already.
func (q *queue) offer(e *entry) {
	e.state = api.StatePending
	if q.config.Order != api.OrderKey || e.key == nil || e.inLine {
		return
	}
	first := q.firstInLine(e.key)
	e.inLine, e.hasKey = true, first == nil
	if first != nil && e.seq < first.seq && first.hasKey && first.state == api.StatePending {
		first.hasKey, e.hasKey = false, true
	}
}

func (q *queue) firstInLine(key []byte) (first *entry) {
	for _, e := range q.entries {
		if e.inLine && string(e.key) == string(key) && (first == nil || e.seq < first.seq) {
			first = e
		}
	}
	return first
}

func (q *queue) leaveLine(e *entry) {
	hadKey := e.hasKey
	e.inLine, e.hasKey = false, false
	if hadKey {
		if next := q.firstInLine(e.key); next != nil {
			next.hasKey = true
		}
	}
}

// remove counts an unfinished entry among exits.
func (q *queue) remove(e *entry, exits *int64) {
	q.leaveLine(e)
	q.entries = without(q.entries, e)
	if e.state != api.StateCompleted {
		*exits++
	}
}
