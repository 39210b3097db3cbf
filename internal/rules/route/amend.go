package route

import (
	"slices"
	"strings"

	"github.com/fanlog/fanlog/api"
)

// Has reports whether a subscriber has a filter with exactly that text.
// Exclusions do not count.
func (x *Index[T]) Has(s *Selector, value T, text string) bool {
	n, m := x.nodeOf(text, s.syntax), member[T]{s, value}
	return n != nil && (n.members.first == m || n.members.others.place(m) >= 0) && s.spells(text)
}

// Holders returns the subscribers that [Index.Has] the filter, in no order.
func (x *Index[T]) Holders(text string) (holders []T) {
	for s := auto; s <= glob; s++ {
		n := x.nodeOf(text, s)
		for i := 0; n != nil && i < n.members.len(); i++ {
			if m := n.members.at(i); m.selector.syntax == s && m.selector.spells(text) {
				holders = append(holders, m.value)
			}
		}
	}
	return holders
}

// AddFilter gives a subscriber a filter that it lacks, at a cost that does not
// grow with its others. It changes s, which must be this subscriber's alone.
func (x *Index[T]) AddFilter(s *Selector, value T, text string) error {
	f, excludes, err := parseFilter(text, s.syntax)
	if err != nil {
		return err
	}
	if excludes {
		return api.ErrInvalid.Withf("filter %s is an exclusion, which cannot be added by itself: set all of the filters instead", quote(text))
	}
	if len(s.filters) == 0 {
		x.size++
	}
	s.filters = append(s.filters, text)
	x.join(f, member[T]{s, value})
	return nil
}

// RemoveFilter takes from a subscriber a filter that it has. It too changes s.
func (x *Index[T]) RemoveFilter(s *Selector, value T, text string) error {
	rest := slices.DeleteFunc(slices.Clone(s.filters), func(other string) bool { return other == text })
	if len(rest) == 0 && s.vetoes != nil && len(s.exclusions) > 0 {
		return api.ErrInvalid.Withf("without filter %s only exclusions would be left: set all of the filters instead", quote(text))
	}
	n := x.nodeOf(text, s.syntax)
	s.filters = rest
	if len(rest) == 0 {
		x.size--
	}
	if !s.hasSynonyms(text) || !slices.ContainsFunc(rest, func(other string) bool { return x.nodeOf(other, s.syntax) == n }) {
		x.leave(filter{text, s.syntax}, member[T]{s, value})
	}
	return nil
}

// RemoveMQTTFilters is RemoveFilter for any number, where there are no exclusions and no two texts mean the same.
func (x *Index[T]) RemoveMQTTFilters(s *Selector, value T, texts map[string]bool) {
	before := s.filters
	s.filters = slices.DeleteFunc(slices.Clone(before), func(text string) bool { return texts[text] })
	if len(before) > 0 && len(s.filters) == 0 {
		x.size--
	}
	for _, text := range before {
		if texts[text] {
			x.leave(filter{text, s.syntax}, member[T]{s, value})
		}
	}
}

// Snapshot returns a selector that later changes to s leave as it is.
func (s *Selector) Snapshot() *Selector {
	snapshot := *s
	snapshot.filters = slices.Clip(s.filters)
	return &snapshot
}

func (x *Index[T]) nodeOf(text string, s syntax) *node[T] {
	f, excludes, err := parseFilter(text, s)
	if err != nil || excludes {
		return nil
	}
	return x.trie.find(f)
}

// hasSynonyms reports whether another text can lead to the same node of the
// trie, as "a/*" and "a/+" do.
func (s *Selector) hasSynonyms(text string) bool {
	return s.syntax == glob || s.syntax == auto && strings.ContainsAny(text, "*+")
}

// spells reports whether it is this text that has put s at the text's node.
func (s *Selector) spells(text string) bool {
	return !s.hasSynonyms(text) || slices.Contains(s.filters, text)
}
