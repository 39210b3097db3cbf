package machine

import (
	"iter"
	"slices"
	"time"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/machine/queue"
	"github.com/fanlog/fanlog/internal/machine/table/keyindex"
	"github.com/fanlog/fanlog/internal/storage/codec"
	"github.com/fanlog/fanlog/internal/storage/record"
)

// A publish does nothing for compaction. The shard reads a compacted topic's new records
// afterwards, and proposes their keys. See package keyindex.

// usualCompactionLag lets a reader that keeps up see every message.
const usualCompactionLag = 10 * time.Second

// CompactionLag returns the age from which a topic's replaced messages are removed.
func CompactionLag(c api.TopicConfig) time.Duration {
	lag := max(c.MinCompactionLag, usualCompactionLag)
	if c.MaxCompactionLag > 0 {
		return min(lag, c.MaxCompactionLag)
	}
	return lag
}

// tombstonesBy returns the time by which a tombstone must have been indexed to go now.
func tombstonesBy(c api.TopicConfig, now record.Time) record.Time {
	return now.Add(-CompactionLag(c)).Add(-max(c.DeleteRetention, 0))
}

// IndexKeysOp adds records of compacted topics to their indexes.
type IndexKeysOp struct{ Steps []IndexStep }

// IndexStep is for a span of one partition. It counts only if that begins where the index ends.
type IndexStep struct {
	Span
	// Records are the span's, but for those that a later one of the partition replaces.
	Records []keyindex.Keyed
}

func (op *IndexKeysOp) code(c *codec.Coder) {
	codec.Slice(c, &op.Steps, func(c *codec.Coder, step *IndexStep) {
		codeSpan(c, &step.Span)
		codec.Slice(c, &step.Records, func(c *codec.Coder, r *keyindex.Keyed) {
			r.Entry.Code(c)
			r.Hash.Code(c)
		})
	})
}

func (op *IndexKeysOp) apply(m *Machine) error {
	for _, step := range op.Steps {
		p := m.readable(step.Source)
		if p == nil || !m.topics[step.Source.Log].config.Cleanup.Compacts() || step.Next != m.keys.Progress(step.Source).Indexed {
			continue
		}
		records := step.Records
		for len(records) > 0 && records[0].Offset < p.Start() { // retention has passed it since it was read
			records = records[1:]
		}
		m.keys.Add(step.Source, records, step.End, m.now)
	}
	return nil
}

// compactionBudget bounds the work of a [CompactOp].
const compactionBudget keyindex.Budget = 256

// CompactOp moves the horizons of a log's partitions, removes the tombstones whose time has passed,
// and frees what its index no longer needs. Its result is 1 if it has left some of that to do.
type CompactOp struct {
	Log      record.LogID
	Horizons []queue.Ref
}

func (op *CompactOp) code(c *codec.Coder) {
	codec.Uint(c, &op.Log)
	codec.Slice(c, &op.Horizons, queue.CodeRef)
}

func (op *CompactOp) apply(m *Machine) error {
	budget := compactionBudget
	switch t := m.topics[op.Log]; {
	case t == nil:
		m.keys.Erase(op.Log, &budget)
	case t.namespace != nil:
		op.compact(m, t, &budget)
	}
	if budget.Spent() {
		m.result.Number = 1
	}
	return nil
}

func (op *CompactOp) compact(m *Machine, t *topicState, budget *keyindex.Budget) {
	compacts := t.config.Cleanup.Compacts()
	for _, to := range op.Horizons {
		if p := m.readable(to.Source); p != nil && compacts {
			m.keys.Advance(to.Source, to.Offset, budget)
			p.SetHorizon(m.keys.Progress(to.Source).Horizon)
		}
	}
	for i := range t.config.Partitions {
		m.keys.Trim(t.source(i), m.logs.Partition(t.source(i)).Start(), budget)
	}
	for i := 0; compacts && i < t.config.Partitions; i++ {
		m.keys.Expire(t.source(i), tombstonesBy(t.config, m.now), budget)
	}
	m.keys.Sweep(t.id, budget)
}

// loadKeyIndexes also tells the logs their horizons, unless the machine is only being checked.
func (m *Machine) loadKeyIndexes() {
	m.keys = keyindex.Load(m.state)
	for _, id := range m.keys.Logs() {
		t := m.topics[id]
		for i := 0; m.logs != nil && t != nil && i < t.config.Partitions; i++ {
			if p := m.logs.Partition(t.source(i)); p != nil {
				p.SetHorizon(m.keys.Progress(t.source(i)).Horizon)
			}
		}
	}
}

// uncompacted yields what is left of runs that were read from the logs. A record that compaction
// has removed meanwhile must get no reference, since some node may have freed it.
func (m *Machine) uncompacted(runs []Injected) iter.Seq[Injected] {
	return func(yield func(Injected) bool) {
		for _, run := range runs {
			for from, to := range m.keys.Survivors(run.Source).Stretches(run.Offset, run.Offset+record.Offset(run.Count)) {
				part := run
				part.Offset, part.Count = from, int32(to-from)
				part.Bytes = uint32(int64(run.Bytes) * int64(part.Count) / int64(run.Count))
				if !yield(part) {
					return
				}
			}
		}
	}
}

// countFrom returns how many records of a partition can be read from an offset on.
func (m *Machine) countFrom(source record.Source, from record.Offset) int64 {
	p, s := m.logs.Partition(source), m.keys.Survivors(source)
	from = max(from, p.Start())
	if from >= s.Horizon {
		return p.Count(from)
	}
	return s.Count(from) + p.Count(s.Horizon)
}

// CountMessages returns how many a partition has for readers.
func (v View) CountMessages(source record.Source) int64 { return v.m.countFrom(source, 0) }

// CountMessagesFrom is the same from an offset on.
func (v View) CountMessagesFrom(source record.Source, from record.Offset) int64 {
	return v.m.countFrom(source, from)
}

// Survivors returns what compaction has left of a partition.
func (v View) Survivors(source record.Source) keyindex.Survivors { return v.m.keys.Survivors(source) }

// HasKeyIndexes reports whether any log has one.
func (v View) HasKeyIndexes() bool { return !v.m.keys.IsEmpty() }

// AuditKeyIndexes returns a log whose index does not fit together, if there is one.
func (o Offline) AuditKeyIndexes() (_ record.LogID, sound bool) {
	return o.m.keys.Audit(func(id record.LogID) bool { return o.m.topics[id] != nil })
}

// ForgetLostSurvivors takes the records that are no longer stored out of the counts of compacted topics.
func (o Offline) ForgetLostSurvivors(isStored func(record.Source, record.Offset) bool) {
	o.m.keys.ForgetLost(isStored)
}

// CompactedLogs returns those that are compacted or still have an index, in order.
func (v View) CompactedLogs() []record.LogID {
	logs := v.m.keys.Logs()
	for t := range v.Topics {
		if t.state.config.Cleanup.Compacts() && !v.m.keys.Has(t.ID()) {
			logs = append(logs, t.ID())
		}
	}
	slices.Sort(logs)
	return logs
}

// Unindexed returns the records of a compacted topic that its index lacks.
func (v View) Unindexed(id record.LogID) (spans []Span) {
	t := v.m.topics[id]
	if t == nil || t.namespace == nil || !t.config.Cleanup.Compacts() {
		return nil
	}
	for i := range t.config.Partitions {
		if span := (Span{t.source(i), v.m.keys.Progress(t.source(i)).Indexed, v.m.logs.Partition(t.source(i)).End()}); span.Next < span.End {
			spans = append(spans, span)
		}
	}
	return spans
}

// NewestIndexed returns the last record of a key that a topic's index has.
func (v View) NewestIndexed(t Topic, key keyindex.Hash) (record.Source, keyindex.Entry, bool) {
	partition, e, ok := v.m.keys.Newest(t.ID(), key, func(partition uint32) record.Offset {
		return v.m.logs.Partition(t.Source(int(partition))).Start()
	})
	return t.Source(int(partition)), e, ok
}

// Compaction is what a [CompactOp] has to do for one log.
type Compaction struct {
	// Lagging are the spans between horizon and index, which wait for Lag.
	Lagging []Span
	Lag     time.Duration
	// Due reports other work, and NextTombstone is how long until there may be more, or zero.
	Due           bool
	NextTombstone time.Duration
}

// Compaction looks at a log.
func (v View) Compaction(id record.LogID, now record.Time) Compaction {
	t := v.m.topics[id]
	if t == nil || t.namespace == nil {
		return Compaction{Due: t == nil && v.m.keys.Has(id)}
	}
	c, by := Compaction{Lag: CompactionLag(t.config), Due: v.m.keys.NeedsSweep(id)}, tombstonesBy(t.config, now)
	var first record.Time
	for i := range t.config.Partitions {
		p := v.m.keys.Progress(t.source(i))
		c.Due = c.Due || p.NeedsTrim(v.m.logs.Partition(t.source(i)).Start())
		if !t.config.Cleanup.Compacts() {
			continue
		}
		if p.Horizon < p.Indexed {
			c.Lagging = append(c.Lagging, Span{t.source(i), p.Horizon, p.Indexed})
		}
		c.Due, first = c.Due || p.HasTombstoneBy(by), record.Earliest(first, p.FirstTombstone)
	}
	if first > by && first != 0 {
		c.NextTombstone = record.Between(by, min(first, by.Add(time.Hour)))
	}
	return c
}
