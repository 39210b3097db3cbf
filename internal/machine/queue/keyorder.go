package queue

import "github.com/cespare/xxhash/v2"

// Under order by key, the messages of a key stand in a line. One of them has
// the key, whether it is ready, leased, backing off or failed, and all others
// are blocked. The lines are paged like shelves, so any number may wait behind
// one key without holding up another.

// KeyHash stands for a message's key. Two keys that collide share a line, which
// keeps the order of both. Zero stands for no key.
type KeyHash uint64

// HashKey returns the hash of a key, which may be nil.
func HashKey(key []byte) KeyHash {
	if key == nil {
		return 0
	}
	return KeyHash(xxhash.Sum64(key)>>8 | 1) // 56 bits take 8 bytes as a varint
}

// joinLine gives a message its place in its key's line, and reports whether it
// has the key.
func (q *Queue) joinLine(run *Run) (hasKey bool) {
	run.inLine = true
	if behind, sure := q.lines().insert(linePlace(run)); sure {
		return !behind
	}
	first, _ := q.lines().first(run.Key)
	taken := true
	if first == linePlace(run) {
		first, taken = q.lines().seek(first.next())
	}
	if at := pendingPlace(first); taken && run.seq < at.seq {
		// An older message has come back, and goes first unless the key is out.
		if holder := q.shelf(ready).seek(at); holder != nil && holder.first() == at {
			q.shelf(blocked).insert(at.rank, q.shelf(ready).remove(at, 1))
			taken = false
		}
	}
	return !taken
}

// leaveLine takes a message out of its key's line, and passes on the key if
// the message had it.
func (q *Queue) leaveLine(run *Run, wasBlocked bool) {
	if !run.inLine {
		return
	}
	run.inLine = false
	if next, ok := q.lines().remove(linePlace(run)); ok && !wasBlocked {
		at := pendingPlace(next)
		q.shelf(ready).insert(at.rank, q.shelf(blocked).remove(at, 1))
	}
}

// HasKey reports whether the entry is the message that all others of that key
// wait behind.
func (e *Entry) HasKey(key KeyHash) bool { return e.Key == key && e.inLine && !e.Blocked() }

// AheadInLine counts the messages of a blocked one's key that go before it,
// given the one that has the key.
func (q *Queue) AheadInLine(e, holder *Entry) (ahead int64) {
	own := linePlace(&e.Run)
	for at, ok := q.lines().first(e.Key); ok && at.before(own); at, ok = q.lines().seek(at.next()) {
		ahead++
	}
	if holder.seq > e.seq { // e came back while a newer message had the key
		ahead++
	}
	return ahead
}
