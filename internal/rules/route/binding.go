package route

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/fanlog/fanlog/api"
)

// A binding is a selector like any other, whose topics are the paths of routing keys. What a
// filter cannot say, such as a "#" before the last word, is a veto on a wider filter.

// bindingVeto is that part of a binding.
type bindingVeto struct {
	// words, unless nil, are the whole of a pattern.
	words []string
	// wanted are the headers to match, with their values as JSON. One that is null need only be there.
	wanted api.Headers
	anyOne bool
}

const anyPath = "/#"

// CompileBinding takes arguments whose values are JSON. Selectors with the same [Selector.Identity] match alike.
func CompileBinding(kind api.ExchangeType, key string, arguments api.Headers) (*Selector, error) {
	path := KeyPath(key)
	s := &Selector{syntax: mqtt, filters: []string{anyPath}}
	var veto *bindingVeto
	switch kind {
	case api.ExchangeDirect:
		s.syntax, s.filters[0] = exact, path
	case api.ExchangeTopic:
		s.filters[0], veto = widen(path)
	case api.ExchangeHeaders:
		mode := cmp.Or(arguments.Get("x-match"), `"all"`)
		if !slices.Contains([]string{`"all"`, `"any"`, `"all-with-x"`, `"any-with-x"`}, mode) {
			return nil, api.ErrInvalid.Withf("x-match cannot be %.64s in the arguments: use all, any, all-with-x or any-with-x", mode)
		}
		veto = &bindingVeto{anyOne: strings.HasPrefix(mode, `"any`)}
		veto.wanted = slices.DeleteFunc(slices.Clone(arguments), func(h api.Header) bool {
			return h.Key == "x-match" || (strings.HasPrefix(h.Key, "x-") && !strings.Contains(mode, "-with-x"))
		})
	}
	if veto != nil {
		s.vetoes = &vetoes{binding: veto, key: fmt.Sprintf("%q %q %t", veto.words, veto.wanted, veto.anyOne)}
	}
	return s, nil
}

// widen returns a filter in MQTT's syntax that matches all that a pattern does, and a veto if it matches more.
func widen(path string) (string, *bindingVeto) {
	words := strings.Split(path, "/")
	levels, wider := slices.Clone(words), false
	for i, word := range words {
		if word == "#" {
			levels, wider = levels[:i+1], wider || i < len(words)-1
			break
		}
		if word == "*" || word == "+" {
			levels[i], wider = "+", wider || word == "+"
		}
	}
	if wider {
		return strings.Join(levels, "/"), &bindingVeto{words: words[1:]}
	}
	return strings.Join(levels, "/"), nil
}

// BindingFilter returns a filter in MQTT's syntax that covers the topics which a binding of [api.TopicExchange] matches.
func BindingFilter(key string) (string, api.Syntax) {
	filter, _ := widen(KeyPath(key))
	levels := strings.Split(filter, "/")[1:]
	for i, level := range levels {
		if len(level) > 1 && strings.ContainsAny(level, "+#") {
			levels[i] = "+"
		}
	}
	return cmp.Or(strings.Join(levels, "/"), "+"), api.SyntaxMQTT
}

// Identity is for a binding's selector.
func (s *Selector) Identity() string { return s.filters[0] + "\x00" + s.vetoKey() }

// refusesPath tries the pattern. After a mismatch only the latest "#" takes one more word, which bounds the work.
func (v *bindingVeto) refusesPath(path string) bool {
	if v.words == nil {
		return false
	}
	words := v.words
	var afterHash []string
	var untried string
	for hashed := false; len(words) > 0 || path != ""; {
		if len(words) > 0 && words[0] == "#" {
			hashed, words, afterHash, untried = true, words[1:], words[1:], path
			continue
		}
		word, rest := cutLevel(path[min(len(path), 1):])
		switch {
		case path != "" && len(words) > 0 && (words[0] == "*" || words[0] == word):
			words, path = words[1:], rest
		case hashed && untried != "":
			_, untried = cutLevel(untried[1:])
			words, path = afterHash, untried
		default:
			return true
		}
	}
	return false
}

// AdmitsHeaders is [Selector.Admits] for a binding's selector. The values are JSON.
func (s *Selector) AdmitsHeaders(headers api.Headers) bool {
	if s.vetoes == nil {
		return true
	}
	v := s.binding
	for _, wanted := range v.wanted {
		found := slices.ContainsFunc(headers, func(h api.Header) bool {
			return h.Key == wanted.Key && (h.Value == wanted.Value || wanted.Value == "null")
		})
		if found == v.anyOne {
			return found
		}
	}
	return !v.anyOne
}

// cost is what trying a group's vetoes counts for, in comparisons.
func (s *Selector) cost(path string, h api.Headers) int {
	if s == nil || s.binding == nil {
		return 1
	}
	return 1 + (len(s.binding.words)*len(path)+len(s.binding.wanted)*len(h))/8
}

// lastPath remembers the groups of the path that was routed last.
type lastPath[T comparable] struct {
	index  *Index[T]
	path   string
	groups []int32
}

// AddBy routes a message by an index of bindings too, and reports whether one matched. It
// may be called several times for a place, and the subscribers still get the message once.
func (b *Batch[T]) AddBy(x *Index[T], place int32, path string, h api.Headers) (matched bool) {
	if x.size == 0 {
		return false
	}
	if last := &b.bound; last.index != x || last.path != path {
		last.index, last.path, last.groups = x, path, last.groups[:0]
		b.hits = x.trie.match(path, b.hits[:0])
		for _, n := range b.hits {
			groups := b.groupsOf(n)
			for i := groups.from; i < groups.to; i++ {
				vetoes := b.groups[i].vetoes
				b.Comparisons += vetoes.cost(path, nil)
				if vetoes == nil || !vetoes.excludes(path) {
					last.groups = append(last.groups, int32(i))
				}
			}
		}
	}
	for _, i := range b.bound.groups {
		g := &b.groups[i]
		b.Comparisons += g.vetoes.cost("", h)
		if g.vetoes == nil || g.vetoes.AdmitsHeaders(h) {
			g.addOnce(place)
			matched = true
		}
	}
	return matched
}

func (g *group[T]) addOnce(place int32) {
	if n := len(g.places); n == 0 || g.places[n-1] != place {
		g.places = append(g.places, place)
	}
}

// Admitted is [Index.Match] for an index of bindings, with the headers tried too. A value may come more than once.
func (x *Index[T]) Admitted(path string, h api.Headers, into []T) []T {
	if x.size == 0 {
		return into
	}
	for _, n := range x.trie.match(path, nil) {
		for i := range n.members.len() {
			if m := n.members.at(i); !m.selector.excludes(path) && m.selector.AdmitsHeaders(h) {
				into = append(into, m.value)
			}
		}
	}
	return into
}
