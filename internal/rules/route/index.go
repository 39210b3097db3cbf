package route

import "sync"

// Index finds the subscribers that want a topic. A subscriber is a selector and
// a value together: one value added with two selectors is two subscribers.
//
// The zero value is an empty index. Any number of Match calls may run at once,
// but not beside Add or Remove.
type Index[T comparable] struct {
	trie     trie[T]
	size     int
	reach    reach
	searches sync.Pool // of *search[T]
}

// search is the working memory of one Match.
type search[T comparable] struct {
	hits []*node[T]
	seen seen[T]
}

// Len counts the subscribers. One without filters is not kept, nor counted.
func (x *Index[T]) Len() int { return x.size }

// Add adds a subscriber, unless it is there.
func (x *Index[T]) Add(s *Selector, value T) {
	added := false
	for _, text := range s.filters {
		added = x.join(filter{text, s.syntax}, member[T]{s, value}) || added
	}
	if added {
		x.size++
	}
}

// Remove undoes the Add that had the same arguments, if there was one. It takes
// time by the selector's filters, however many others share them.
func (x *Index[T]) Remove(s *Selector, value T) {
	removed := false
	for _, text := range s.filters {
		removed = x.leave(filter{text, s.syntax}, member[T]{s, value}) || removed
	}
	if removed {
		x.size--
	}
}

// Match appends, once each, the subscribers whose selectors match the topic,
// and leaves [Selector.Admits] to the caller. Those with a filter that has no
// wildcard come first. Given capacity in into, it does not allocate.
func (x *Index[T]) Match(topic string, into []T) []T {
	if x.size == 0 {
		return into
	}
	s, _ := x.searches.Get().(*search[T])
	if s == nil {
		s = new(search[T])
	}
	s.hits = x.trie.match(topic, s.hits[:0])

	// A subscriber can come twice only by two filters, from two nodes.
	overlap, candidates, isReply := len(s.hits) > 1, 0, IsReplyAddress(topic)
	for _, n := range s.hits {
		candidates += n.members.len()
	}
	for _, n := range s.hits {
		for i := range n.members.len() {
			m := n.members.at(i)
			if overlap && len(m.selector.filters) > 1 && !s.seen.add(m, candidates) {
				continue
			}
			if m.selector.inbox == isReply && m.selector.confirms(topic) {
				into = append(into, m.value)
			}
		}
	}
	clear(s.hits)
	s.seen.reset()
	x.searches.Put(s)
	return into
}

// confirms checks what the trie does not: the exclusions, and the part of a
// glob after its literal prefix.
func (s *Selector) confirms(topic string) bool {
	if s.syntax == glob {
		return s.MatchesTopic(topic)
	}
	return !s.excludes(topic)
}
