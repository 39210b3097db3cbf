package keyindex

import (
	"github.com/fanlog/fanlog/internal/storage/codec"
	"github.com/fanlog/fanlog/internal/storage/record"
	"github.com/fanlog/fanlog/internal/storage/state"
)

// Budget is how many more records of the state an operation may visit. What does not fit in it is
// left for the next.
type Budget int

// Take reports whether there is room for one more.
func (b *Budget) Take() bool {
	*b--
	return !b.Spent()
}

// Spent reports whether some work has been left.
func (b *Budget) Spent() bool { return *b < 0 }

// Advance moves a partition's horizon towards an offset, as far as it is indexed.
func (t *Table) Advance(src record.Source, to record.Offset, budget *Budget) {
	s := t.Survivors(src)
	to = min(to, s.Indexed)
	if to <= s.Horizon || !budget.Take() {
		return
	}
	p := t.ensure(src)
	for page := range s.pages(s.Horizon, to) {
		p.kept += page.count(s.Horizon, to)
		if !budget.Take() {
			to = min(to, page.end())
			break
		}
	}
	p.Horizon = to
	t.state.Save(progressKey(src), p.code)
}

// NeedsTrim reports whether retention has passed some of what is indexed.
func (p Progress) NeedsTrim(start record.Offset) bool { return p.trimmed < min(start, p.Indexed) }

// Trim forgets the survivors and tombstones below a partition's start. Their entries cannot be
// found by offset, and are left to [Table.Sweep].
func (t *Table) Trim(src record.Source, start record.Offset, budget *Budget) {
	s := t.Survivors(src)
	if !s.NeedsTrim(start) || !budget.Take() {
		return
	}
	l, p := t.logs[src.Log], t.ensure(src)
	for key := range t.state.Scan(listKey(src, tombstoneTag), listKey(src, tombstoneTag)) {
		if lastOffset(key) >= start || !budget.Take() {
			break
		}
		t.state.Delete(key)
	}
	for page := range s.pages(0, start) {
		if !budget.Take() {
			break
		}
		p.kept -= page.count(0, min(start, p.Horizon))
		for o := page.next(0); o < min(start, page.end()); o = page.next(o) {
			page.flip(o)
			l.stale++
		}
		t.savePage(src, page)
	}
	if !budget.Spent() {
		p.trimmed = start
	}
	t.state.Save(progressKey(src), p.code)
	t.state.Save(logKey(src.Log), l.code)
}

// NeedsSweep waits until stale entries are a good share of all, since a sweep reads them all.
func (t *Table) NeedsSweep(log record.LogID) bool {
	l := t.logs[log]
	if l == nil {
		return false
	}
	var kept int64
	for _, p := range l.partitions {
		kept += p.kept + int64(p.Indexed-max(p.Horizon, min(p.trimmed, p.Indexed)))
	}
	return l.cursor != "" || 4*l.stale > kept
}

// Sweep deletes the entries that have been trimmed.
func (t *Table) Sweep(log record.LogID, budget *Budget) {
	if budget.Spent() || !t.NeedsSweep(log) {
		return
	}
	l := t.logs[log]
	from := []byte(l.cursor)
	if l.cursor == "" {
		l.stale = 0
	}
	l.cursor = ""
	for key, value := range t.state.Scan(from, indexKey(log).Byte(entryTag)) {
		if !budget.Take() {
			l.cursor = string(key)
			break
		}
		var e Entry
		if t.state.Decode(key, value, e.Code) && e.Offset < t.Progress(record.Source{Log: log, Partition: lastPartition(key)}).trimmed {
			t.state.Delete(key)
		}
	}
	t.state.Save(logKey(log), l.code)
}

// tombstone is the record of one that is still a survivor.
type tombstone struct {
	hash    Hash
	indexed record.Time
}

func (t *tombstone) code(c *codec.Coder) {
	t.hash.Code(c)
	codec.Int(c, &t.indexed)
}

// HasTombstoneBy reports whether one may have been indexed at a time or before.
func (p Progress) HasTombstoneBy(t record.Time) bool {
	return p.FirstTombstone != 0 && p.FirstTombstone <= t
}

// Expire removes the tombstones that were indexed by a time. It takes only those below the
// horizon, where no older record of their keys can be read.
func (t *Table) Expire(src record.Source, by record.Time, budget *Budget) {
	if !t.Progress(src).HasTombstoneBy(by) || budget.Spent() {
		return
	}
	p, pages := t.ensure(src), t.editPages(src)
	p.FirstTombstone = 0
	for key, value := range t.state.Scan(listKey(src, tombstoneTag), listKey(src, tombstoneTag)) {
		var found tombstone
		t.state.Decode(key, value, found.code)
		if found.indexed > by || lastOffset(key) >= p.Horizon || !budget.Take() {
			p.FirstTombstone = found.indexed
			break
		}
		t.retire(src, &Entry{Offset: lastOffset(key), Kind: Tombstone}, pages)
		t.forgetKey(src, found.hash, budget)
	}
	pages.save()
	t.state.Save(progressKey(src), p.code)
}

// forgetKey deletes a tombstone's entry. What other partitions had of the key before it stays in
// their logs, but must not become its value again.
func (t *Table) forgetKey(src record.Source, h Hash, budget *Budget) {
	prefix := entriesKey(src.Log, h)
	var deleted Entry
	t.state.Load(prefix.Uint32(src.Partition), deleted.Code)
	t.state.Delete(prefix.Uint32(src.Partition))
	for key, value := range t.state.Scan(prefix, prefix) {
		budget.Take()
		var e Entry
		if t.state.Decode(key, value, e.Code) && e.Kind == Value && deleted.After(e) {
			e.Kind = outdated
			t.state.Save(key, e.Code)
		}
	}
}

// Erase deletes the index of a log that has been dropped.
func (t *Table) Erase(log record.LogID, budget *Budget) {
	for key := range t.state.Scan(indexKey(log), indexKey(log)) {
		if !budget.Take() {
			return
		}
		t.state.Delete(key)
	}
	deleteAll(t.state.Store, logKey(log))
	delete(t.logs, log)
}

func deleteAll(saved *state.Store, prefix state.Key) {
	for key := range saved.Scan(prefix, prefix) {
		saved.Delete(key)
	}
}
