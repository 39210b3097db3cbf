package keyindex

import (
	"math"

	"github.com/fanlog/fanlog/internal/storage/record"
	"github.com/fanlog/fanlog/internal/storage/state"
)

// Audit holds the indexes' records against each other, and returns the first log whose do not fit.
// It passes over those that are not in use, which may be half erased.
func (t *Table) Audit(inUse func(record.LogID) bool) (_ record.LogID, sound bool) {
	for key, _, ok := t.state.Seek(nil, state.KeyIndexes.Key()); ok; key, _, ok = t.state.Seek(indexKey(logOf(key)+1), state.KeyIndexes.Key()) {
		if !t.Has(logOf(key)) {
			return logOf(key), false
		}
	}
	for _, log := range t.Logs() {
		if inUse(log) && !t.isSound(log) {
			return log, false
		}
	}
	return 0, true
}

func (t *Table) isSound(log record.LogID) bool {
	for i := range t.logs[log].partitions {
		s, kept := t.Survivors(record.Source{Log: log, Partition: uint32(i)}), int64(0)
		for p := range s.pages(0, math.MaxInt64) {
			if p.next(s.Indexed) < p.end() {
				return false
			}
			kept += p.count(0, s.Horizon)
		}
		if kept != s.kept {
			return false
		}
	}
	prefix := indexKey(log).Byte(entryTag)
	for key, value := range t.state.Scan(prefix, prefix) {
		var e Entry
		if !t.state.Decode(key, value, e.Code) || e.Offset >= t.Progress(record.Source{Log: log, Partition: lastPartition(key)}).Indexed {
			return false
		}
	}
	return true
}

// Reset deletes all indexes from a state that has lost records, where they could hide a key's only
// value. It reports whether there were any. Compaction then starts again, from what the logs hold.
func Reset(saved *state.Store) (hadAny bool) {
	for _, prefix := range []state.Key{state.Compactions.Key(), state.KeyIndexes.Key()} {
		_, _, found := saved.Seek(prefix, prefix)
		hadAny = hadAny || found
		deleteAll(saved, prefix)
	}
	return hadAny
}

// ForgetLost ends the time of the survivors that a repair has not found, so that they are not counted.
// Their entries stay, and so no older value of their keys comes back.
func (t *Table) ForgetLost(isStored func(record.Source, record.Offset) bool) {
	for _, log := range t.Logs() {
		for i := range t.logs[log].partitions {
			src := record.Source{Log: log, Partition: uint32(i)}
			edits := t.editPages(src)
			for p := range t.Survivors(src).pages(0, math.MaxInt64) {
				for o := p.next(0); o < p.end(); o = p.next(o + 1) {
					if !isStored(src, o) {
						t.retire(src, &Entry{Offset: o}, edits)
					}
				}
			}
			edits.save()
			t.state.Save(progressKey(src), t.ensure(src).code)
		}
	}
}
