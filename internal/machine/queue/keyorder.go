package queue

import (
	"unsafe"

	"github.com/cespare/xxhash/v2"

	"github.com/fanlog/fanlog/internal/storage/codec"
)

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
		q.unblock(pendingPlace(next))
	}
}

// unblock gives a blocked message its key.
func (q *Queue) unblock(at place) { q.shelf(ready).insert(at.rank, q.shelf(blocked).remove(at, 1)) }

// HasKey reports whether the entry is the message that all others of that key
// wait behind.
func (e *Entry) HasKey(key KeyHash) bool { return e.Key == key && e.inLine && !e.Blocked() }

// AheadInLine counts the messages of a blocked one's key that go before it, given the one that
// has the key. It counts a step's worth from the cursor on, until that is done.
func (q *Queue) AheadInLine(e, holder *Entry, c *Cursor) (ahead int64) {
	own := linePlace(&e.Run)
	at, ok := q.lines().seek(place{own.rank, c.at.seq})
	for ; ok && at.before(own); at, ok = q.lines().seek(at.next()) {
		if ahead == 4*stepRuns {
			c.at = at
			return ahead
		}
		ahead++
		q.store.visited++
	}
	c.state = stateCount
	if holder.seq > e.seq { // e came back while a newer message had the key
		ahead++
	}
	return ahead
}

// lines is the index of which messages stand in which key's line. Keys come in
// no order, so each message changes it in two random places, and what that costs
// is cache misses. So a message is no more than a place here (BenchmarkOrderByKey):
//
//	rank: the key's hash    seq: the message's, and then 4 bits of its priority
type lines struct{ paged[place] }

const priorityBits = 4

var lineFormat = layout[place]{
	last:      func(p *place) place { return *p },
	footprint: func(p *place) int { return int(unsafe.Sizeof(*p)) },
	code:      codePlaces,
	pages:     func(l *loaded, id shelfID) *[]loadedPage[place] { return &l.lines[id-keyLines] },
}

func codePlaces(c *codec.Coder, places *[]place) {
	var before place
	codec.Slice(c, places, func(c *codec.Coder, p *place) {
		codeDelta(c, &p.rank, before.rank)
		codeDelta(c, &p.seq, before.seq)
		before = *p
	})
}

func (q *Queue) lines() lines { return lines{paged[place]{q, keyLines, &lineFormat}} }

// linePlace is where a message stands in the lines.
func linePlace(run *Run) place {
	return place{uint64(run.Key), run.seq<<priorityBits | Seq(run.Priority)}
}

// pendingPlace is where the message at a place in the lines is while it is pending.
func pendingPlace(inLine place) place {
	return place{priorityRank(uint8(inLine.seq & (1<<priorityBits - 1))), inLine.seq >> priorityBits}
}

func (l lines) find(at place) (*page[place], int) {
	p := l.page(at)
	items, n := p.items, len(p.items)
	if n == 0 {
		return p, 0
	}
	if i := int(p.found); i < n && items[i] == at {
		return p, i
	}
	i := guess(at, items[0], items[n-1], n)
	for i > 0 && !items[i-1].before(at) {
		i--
	}
	for i < n && items[i].before(at) {
		i++
	}
	p.found = uint8(i)
	return p, i
}

// seek returns the first place from at on that is in the same key's line.
func (l lines) seek(at place) (place, bool) {
	found, ok := l.from(at)
	return found, ok && found.rank == at.rank
}

// from returns the first place from at on, in whichever line.
func (l lines) from(at place) (place, bool) {
	for l.size() > 0 {
		p, i := l.find(at)
		if i < len(p.items) {
			return p.items[i], true
		}
		if p.high == lastPlace {
			break
		}
		at = p.high.next()
	}
	return place{}, false
}

func (l lines) size() int64 { return l.q.sizes[l.id] }

// delete takes out a place.
func (l lines) delete(at place) {
	p, i := l.find(at) // first, since no page is loaded for an empty list
	l.q.sizes[l.id]--
	l.erase(p, i)
}

func (l lines) first(key KeyHash) (place, bool) { return l.seek(place{rank: uint64(key)}) }

// insert adds a place. If its neighbours make it sure that it is either behind an
// older one of its key or alone in its line, it says which, and saves a search.
func (l lines) insert(at place) (behind, sure bool) {
	p, i := l.find(at)
	if i > 0 {
		behind = p.items[i-1].rank == at.rank
		sure = behind || (i < len(p.items) && p.items[i].rank != at.rank)
	}
	l.q.sizes[l.id]++
	l.put(p, i, at)
	return behind, sure
}

// remove takes out a place, and returns the first that is left of its line.
func (l lines) remove(at place) (first place, ok bool) {
	p, i := l.find(at)
	sure := i > 0 && p.items[i-1].rank != at.rank && i+1 < len(p.items)
	l.q.sizes[l.id]--
	l.erase(p, i)
	if sure {
		return p.items[i], p.items[i].rank == at.rank
	}
	return l.first(KeyHash(at.rank))
}
