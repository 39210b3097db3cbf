package machine

import (
	"cmp"
	"maps"
	"math"
	"slices"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/machine/queue"
	"github.com/fanlog/fanlog/internal/machine/table"
	"github.com/fanlog/fanlog/internal/rules/slice"
	"github.com/fanlog/fanlog/internal/storage/format"
	"github.com/fanlog/fanlog/internal/storage/journal"
	"github.com/fanlog/fanlog/internal/storage/record"
)

// Leap is more than any counter can have advanced in what was lost, and namesLeap the same for
// the numbers of logs and schemas, which have 32 bits.
const (
	Leap      = 1 << 32
	namesLeap = 1 << 16
)

var keptForGood = api.TopicConfig{
	Partitions: 1, Retention: api.None, RetentionBytes: api.None, Compression: api.CompressionNone,
	Cleanup: api.CleanupDelete, DeleteRetention: format1DeleteRetention,
}

// Offline changes a machine outside its journal, for a restore or a repair. No broker may be serving it.
type Offline struct{ m *Machine }

// Store holds the saved records.
func (o Offline) Store() *table.Store { return o.m.state }

// SetFormat is for a state that may have lost its newest counters.
func (o Offline) SetFormat(v format.Version) { o.m.format = v }

// SetApplied makes the state count as that of an entry.
func (o Offline) SetApplied(index journal.Index) { o.m.applied = index }

// RaiseCounters makes sure that none of these is given out again, and reports whether any would have been.
func (o Offline) RaiseCounters(lastLog record.LogID, lastQueue queue.ID, newest record.Stamp) bool {
	m, before := o.m, o.m.meta
	m.lastLog, m.lastQueue = max(m.lastLog, lastLog), max(m.lastQueue, lastQueue)
	m.now, m.serial = max(m.now, newest.Time), max(m.serial, newest.Serial)
	return m.meta != before
}

// Renew is for a state that has lost its future. The incarnation and the epoch are
// random, because the same state may be renewed more than once.
func (o Offline) Renew(random func() uint64) {
	m := o.m
	for old := m.incarnation; m.incarnation == old; {
		m.incarnation, m.epoch = record.Incarnation(random()|1), queue.Epoch(random()>>1)
		m.markAsSlice()
	}
	m.serial += Leap
	m.lastLog += namesLeap
	for _, s := range m.namespaces {
		m.schemasOf(s).SkipIDs(namesLeap)
	}
	if m.slice.IsWide() {
		m.setDoubt(doubtLostHistory)
	}
}

// BecomeSlice is for a state that may have lost the record of which it is.
func (o Offline) BecomeSlice(s slice.Slice) { o.m.becomeSlice(s) }

// width is what the partitions of each topic are a multiple of.
func (o Offline) width() int { return max(o.m.slice.Width, 1) }

// SkipOffsets moves each created topic's partitions past whatever a lost history may have stored.
func (o Offline) SkipOffsets() {
	for _, t := range o.m.topics {
		o.skip(t)
	}
}

func (o Offline) skip(t *topicState) {
	for i := 0; i < t.config.Partitions && t.name != ""; i++ {
		if !o.m.slice.HasPartition(i) {
			continue
		}
		p := o.m.logs.Partition(t.source(i))
		if o.m.format >= format.V2 {
			t.skipped = append(t.skipped, Span{p.Source(), p.End(), p.End() + Leap})
		}
		p.Skip(Leap)
	}
	o.m.saveTopic(t)
}

// ForgetDeclared deletes what [View.Declared] returns.
func (o Offline) ForgetDeclared() { o.m.state.Delete(declaredKey) }

// Queues returns all, the deleted ones too, by id.
func (o Offline) Queues() (queues []Queue) {
	for _, id := range slices.Sorted(maps.Keys(o.m.queues)) {
		queues = append(queues, Queue{o.m.queues[id]})
	}
	return queues
}

// Pause pauses a queue.
func (Offline) Pause(q Queue) { q.state.SetPaused(true) }

// Reopen reads a queue again, whose saved pages have been rebuilt.
func (o Offline) Reopen(q Queue) { q.state.Queue = o.m.queueStore.Open(q.ID(), q.Config()) }

// EndWork ends what a queue's head and settings have to agree on, and reports whether it
// was still being given its history.
func (o Offline) EndWork(q Queue) (wasFilling bool) {
	q.state.StopFilling()
	wasFilling = q.state.backfill != nil
	if wasFilling {
		q.state.backfill = nil
		o.m.saveQueue(q.state)
	}
	if q.Deleted() {
		o.m.discard(q.state)
	}
	return wasFilling
}

// CountReferences counts the queues' references into the logs anew.
func (o Offline) CountReferences() error {
	o.m.Save()
	miscounts, err := queue.AuditSelections(o.m.state.Store)
	if err != nil {
		return err
	}
	miscounts.Mend(o.m.state.Store)
	o.m.retained.ForgetCopies()
	o.m.logs.ClearPins()
	return queue.References(o.m.state.Store, pins(o).Pin)
}

// CreatePartitions makes those that the logs lack.
func (o Offline) CreatePartitions() {
	for _, id := range slices.Sorted(maps.Keys(o.m.topics)) {
		o.createPartitions(o.m.topics[id], o.m.topics[id].config.Partitions)
	}
}

// createPartitions makes those of the first n that are missing. A hidden log keeps nothing for readers.
func (o Offline) createPartitions(t *topicState, n int) {
	for i := range n {
		p := o.m.logs.Create(t.source(i), cmp.Or(t.name, HiddenLogName))
		if t.name == "" {
			p.SetStart(p.End())
		}
	}
}

// EnsureNamespace makes one, whatever the limit.
func (o Offline) EnsureNamespace(name string) Namespace {
	s, _ := o.m.ensureNamespace(NamespaceRef{name, math.MaxInt}) // Only the limit can refuse.
	return Namespace{s}
}

// AdoptLog gives a log that no topic has a topic which keeps all. Without a name that is a
// deleted one, which lasts as long as queues refer to it.
func (o Offline) AdoptLog(id record.LogID, partitions int, namespace, name string) {
	t, config := &topicState{id: id, name: name}, keptForGood
	if name != "" {
		partitions = (partitions + o.width() - 1) / o.width() * o.width()
		t.namespace = o.EnsureNamespace(namespace).state
	}
	config.Partitions = partitions
	o.createPartitions(t, partitions)
	o.m.openTopic(t, config)
	o.skip(t)
}

// NamespaceOf names the namespace that a log belongs to, if it does.
func (o Offline) NamespaceOf(id record.LogID) (string, bool) {
	if t := o.m.topics[id]; t != nil && t.namespace != nil {
		return t.namespace.name, true
	}
	return "", false
}

// Keep appends the body of a block to a topic which keeps all, and makes that if need be. A slice
// uses a partition of its own, and the others get the topic when it aligns.
func (o Offline) Keep(namespace, name string, body []byte) error {
	m, s := o.m, o.EnsureNamespace(namespace).state
	t, exists := s.topics.Get(name)
	if !exists {
		m.lastLog++
		t = &topicState{id: m.lastLog, name: name, namespace: s}
		config := keptForGood
		config.Partitions = o.width()
		m.openTopic(t, config)
	}
	p := m.logs.Partition(t.source(m.slice.Index))
	m.serial++
	block, err := record.NewBlock(record.Stamp{Base: p.End(), Time: m.now, Serial: m.serial, Incarnation: m.incarnation}, body)
	if err == nil {
		p.Append(block)
	}
	return err
}

// DropUnusedLogs drops those of the deleted topics that nothing refers to.
func (o Offline) DropUnusedLogs() { o.m.dropUnusedLogs() }
