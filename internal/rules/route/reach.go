package route

import "github.com/fanlog/fanlog/internal/rules/selector"

// reach bounds how many filters one topic can match. Of the filters that have the same
// wildcards in the same levels, as "devices/7/#" and "devices/8/#" do, it can match only one.
type reach struct {
	total      int // the sum of the patterns' widest
	patterns   map[uint64]pattern
	whereTests int // of the subscribers, for each of their filters
}

// pattern counts such filters, and the most subscribers that one has had.
type pattern struct{ filters, widest int }

// patternOf hashes the kinds of a filter's steps, and the lengths of its prefixes.
func patternOf(f filter) (hash uint64) {
	for next, tail := f.firstStep(); ; next, tail = f.syntax.cutStep(tail[1:]) {
		n := uint64(next.kind)
		if next.kind&(topicPrefix|levelPrefix) != 0 {
			n |= uint64(len(next.label)) << 8
		}
		const prime = 0x100000001b3 // FNV's
		hash = (hash ^ n) * prime
		if tail == "" {
			return hash
		}
	}
}

// count notes that a filter has gained or lost a subscriber, and now has so many.
func (r *reach) count(f filter, change, subscribers int) {
	if r.patterns == nil {
		r.patterns = map[uint64]pattern{}
	}
	key := patternOf(f)
	p := r.patterns[key]
	r.total -= p.widest
	p = pattern{p.filters + change, max(p.widest, subscribers)}
	if p.filters == 0 {
		delete(r.patterns, key)
		return
	}
	r.patterns[key], r.total = p, r.total+p.widest
}

// Reach is at least the number of subscribers' filters that any one topic matches.
func (x *Index[T]) Reach() int { return x.reach.total }

// WhereTests is at least the tests of where that any one message is put to.
func (x *Index[T]) WhereTests() int { return min(x.reach.whereTests, x.reach.total*selector.MaxTests) }

// join adds a member to a filter, and reports whether it is new there.
func (x *Index[T]) join(f filter, m member[T]) bool {
	n := x.trie.insert(f)
	added := n.members.add(m)
	if added {
		x.reach.count(f, +1, n.members.len())
		tests, _ := m.selector.whereTests()
		x.reach.whereTests += tests
	}
	return added
}

// leave is the opposite of join.
func (x *Index[T]) leave(f filter, m member[T]) bool {
	n := x.trie.find(f)
	removed := n != nil && n.members.remove(m)
	if removed {
		x.reach.count(f, -1, 0)
		tests, _ := m.selector.whereTests()
		x.reach.whereTests -= tests
		x.trie.prune(n)
	}
	return removed
}
