package state

import (
	"bytes"
	"iter"
)

// Reader is the read side of a Store or a Snapshot. A read that meets a fault
// finds nothing, so check Err before acting on what was read.
type Reader interface {
	// Get returns the value of key.
	Get(key []byte) (value []byte, ok bool)
	// Seek returns the first key at or after from that has the prefix.
	Seek(from, prefix []byte) (key, value []byte, ok bool)
	// Scan yields the keys at or after from that have the prefix, ascending.
	Scan(from, prefix []byte) iter.Seq2[[]byte, []byte]
	// Err returns the first fault that a read met.
	Err() error
}

// scan seeks afresh for each key, so nothing is held while the loop body runs.
func scan(r Reader, from, prefix []byte) iter.Seq2[[]byte, []byte] {
	return func(yield func(key, value []byte) bool) {
		var next []byte
		key, value, ok := r.Seek(from, prefix)
		for ok && yield(key, value) {
			next = successor(next, key)
			key, value, ok = r.Seek(next, prefix)
		}
	}
}

// successor overwrites buf with the smallest key that comes after key.
func successor(buf, key []byte) []byte { return append(append(buf[:0], key...), 0) }

// A stack is the layers over main, newest first. Any of them may be nil.
type stack [3]*layer

// A finder answers reads from a stack and the main bucket under it.
type finder struct {
	store *Store
	gaps  gaps
	// Arguments are copied here, which lets callers build keys on their stacks.
	from, prefix, next []byte
}

func newFinder(s *Store) finder { return finder{store: s, gaps: newGaps()} }

func (f *finder) get(layers stack, key []byte) ([]byte, bool) {
	f.next = successor(f.next, key)
	own := f.next[:len(key)]
	for _, l := range layers {
		if l == nil {
			continue
		}
		if e, ok := l.get(own); ok {
			return e.value, !e.deleted()
		}
	}
	e, err := f.store.backend.first(mainBucket, span{from: own, before: f.next})
	if err != nil {
		f.store.fail(err)
	}
	return e.value, !e.deleted()
}

func (f *finder) seek(layers stack, from, prefix []byte) (key, value []byte, ok bool) {
	if bytes.Compare(from, prefix) < 0 {
		from = prefix
	}
	f.from = append(f.from[:0], from...)
	f.prefix = append(f.prefix[:0], prefix...)

	var e entry
	at, steps := f.from, 0
	for ; ; steps++ {
		if g, ok := f.gaps.around(at); ok {
			at = g.to
			continue
		}
		e = f.first(layers, span{from: at, prefix: f.prefix})
		if e.key == nil || !e.deleted() {
			break
		}
		f.next = successor(f.next, e.key)
		at = f.next
	}
	if steps > 1 {
		f.gaps.add(f.from, at)
	}
	return e.key, e.value, e.key != nil
}

// first returns the newest entry of the first key in s, or the zero entry.
func (f *finder) first(layers stack, s span) (found entry) {
	for _, l := range layers {
		if l == nil {
			continue
		}
		if e, ok := l.first(s); ok {
			found, s.before = e, e.key
		}
	}
	if bytes.Equal(found.key, s.from) && found.key != nil {
		return found
	}
	e, err := f.store.backend.first(mainBucket, s)
	if err != nil {
		f.store.fail(err)
		return entry{}
	}
	if e.key != nil {
		return e
	}
	return found
}
