package state

import (
	"bytes"

	"github.com/tidwall/btree"
)

// entryOverhead is the heap that an entry takes besides its bytes: two slice
// headers in a tree node that may be half empty, and the allocator's rounding.
const entryOverhead = 112

// An entry is a key with its value or, if the value is nil, a tombstone.
type entry struct{ key, value []byte }

func (e entry) deleted() bool { return e.value == nil }

func (e entry) size() int64 {
	// A value with far more capacity than bytes probably shares it with others.
	return int64(entryOverhead + len(e.key) + min(cap(e.value), 2*len(e.value)))
}

// A span is the keys at or after from that have the prefix and, unless before
// is nil, come before it. Always: from >= prefix.
type span struct{ from, prefix, before []byte }

// reaches reports whether a key at or after s.from is in the span.
func (s span) reaches(key []byte) bool {
	return bytes.HasPrefix(key, s.prefix) && (s.before == nil || bytes.Compare(key, s.before) < 0)
}

// A layer is an ordered set of entries in memory.
type layer struct {
	tree *btree.BTreeG[entry]
	size int64
	// hint leads to where the last entry was set, since the next is often its neighbour.
	hint btree.PathHint
}

func newLayer() *layer {
	less := func(a, b entry) bool { return bytes.Compare(a.key, b.key) < 0 }
	return &layer{tree: btree.NewBTreeGOptions(less, btree.Options{NoLocks: true})}
}

// clone makes a copy-on-write copy. It may run beside reads of l, but not
// beside a write or another clone.
func (l *layer) clone() *layer { return &layer{tree: l.tree.Copy(), size: l.size} }

func (l *layer) get(key []byte) (entry, bool) { return l.tree.Get(entry{key: key}) }

func (l *layer) first(s span) (found entry, ok bool) {
	l.tree.Ascend(entry{key: s.from}, func(e entry) bool {
		if s.reaches(e.key) {
			found, ok = e, true
		}
		return false
	})
	return found, ok
}

func (l *layer) set(e entry) {
	l.size += e.size()
	if old, ok := l.tree.SetHint(e, &l.hint); ok {
		l.size -= old.size()
	}
}

func (l *layer) remove(key []byte) {
	if old, ok := l.tree.Delete(entry{key: key}); ok {
		l.size -= old.size()
	}
}

// absorb lays newer over l.
func (l *layer) absorb(newer *layer) {
	for e := range newer.tree.Scan {
		l.set(e)
	}
}
