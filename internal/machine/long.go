package machine

import (
	"github.com/fanlog/fanlog/internal/machine/queue"
	"github.com/fanlog/fanlog/internal/storage/record"
)

// LongEntry is an [Entry] that is marked Long, and has begun. It pauses after each [StepCost], and
// meanwhile the machine may be read, and may apply the later operations that pass it.
//
// Passing changes no result and no state, so a replay can apply the entry in one go.
// That holds since namespaces have little in common, and the entry keeps its own share of that: its
// time, and the serials and the ids of selections that it may need.
type LongEntry struct {
	m       *Machine
	ops     []Op
	inChain bool
	scope   scope

	// These change places with the machine's while it runs.
	applying   applying
	now        record.Time
	serial     uint64
	selections queue.Reservation

	pause     func()
	nextPause int64 // in [Machine.Steps]
}

// Begin gives a long entry its place in the order. Until [LongEntry.Apply] has returned, the machine
// must not be saved, and must be given only operations that pass it.
func (m *Machine) Begin(e Entry) *LongEntry {
	l := &LongEntry{m: m, ops: e.Ops, inChain: m.enter(e), scope: m.scopeOf(e.Ops)}
	l.applying, l.now, l.serial = applying{before: m.before, long: l}, m.now, m.serial
	if !l.inChain {
		return l
	}
	selections := 0
	for _, op := range e.Ops {
		messages := MessagesOf(op).Count
		selections += min(messages*len(m.queues), MaxReferences)
		m.serial += 2 // for the publish, and for what carries it
		if maySplit(op) {
			m.serial += uint64(messages)
		}
	}
	l.selections = m.queueStore.Reserve(selections)
	return l
}

// Apply is [Machine.Apply]. It calls pause between its steps, unless that is nil.
func (l *LongEntry) Apply(out *Effects, pause func()) error {
	m := l.m
	l.applying.fanout = spareFanouts.Get().(*fanout)
	defer spareFanouts.Put(l.applying.fanout)
	l.pause, l.nextPause = pause, m.Steps()+StepCost
	l.swap()
	defer l.swap()
	return m.applyOps(l.ops, l.inChain, out)
}

func (l *LongEntry) swap() {
	m := l.m
	m.applying, l.applying = l.applying, m.applying
	m.now, l.now = l.now, m.now
	m.serial, l.serial = l.serial, m.serial
	m.queueStore.Reserved, l.selections = l.selections, m.queueStore.Reserved
}

// advance counts steps, at a place where every queue and table is whole, so that a long entry can pause.
func (m *Machine) advance(steps int) {
	m.count(steps)
	if m.long != nil {
		m.long.pauseIfDue()
	}
}

func (l *LongEntry) pauseIfDue() {
	if l.pause == nil || l.m.Steps() < l.nextPause {
		return
	}
	l.swap()
	l.pause()
	l.swap()
	l.nextPause = l.m.Steps() + StepCost
}
