package access

import (
	"encoding/binary"
	"slices"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/rules/route"
)

// search looks for a topic that a filter matches and that a rule decides in a
// given way. It spells topics byte by byte, shortest first, with the filter and
// all of the rule's filters following along, and goes on from each combination
// of positions only once. So finding none proves that there is none.
type search struct {
	followers []follower
	// wantsException says which side of the rule's default is looked for.
	wantsException bool
	budget         int
}

// maxSteps bounds the work for all the filters of one subscriber.
const maxSteps = 1 << 21

var errIntricate = api.ErrForbidden.Withf("the filters are too many or too intricate to be checked against the subscribe rule: use fewer or simpler ones")

type follower struct {
	automaton
	side side
}

// side is what it means that a follower matches.
type side uint8

const (
	excepted   side = iota // the rule's default is reversed
	unexcepted             // but not for this topic
	unwanted               // the subscriber excludes the topic itself
)

// spelling is the start of a topic, and where that leaves each automaton.
type spelling struct {
	previous *spelling // nil for the empty one
	last     byte
	at       int     // in the filter that is being judged
	alive    []place // the followers that may yet match
}

type place struct{ follower, at int32 }

func newSearch(r *rule, wanted api.Decision) *search {
	s := &search{wantsException: r.allow != (wanted == api.Allow), budget: maxSteps}
	for _, shape := range r.filters {
		s.add(shape, excepted)
	}
	for _, shape := range r.exclusions {
		s.add(shape, unexcepted)
	}
	return s
}

func (s *search) add(shape route.Shape, side side) {
	s.followers = append(s.followers, follower{fromShape(shape), side})
}

func (s *search) find(filter automaton) (topic string, found bool, err error) {
	start := &spelling{alive: make([]place, len(s.followers))}
	for i := range start.alive {
		start.alive[i].follower = int32(i)
	}
	seen := map[string]bool{}
	for line := []*spelling{start}; len(line) > 0; line = line[1:] {
		from := line[0]
		if from != start && filter.ends(from.at) && s.isWanted(from) {
			return from.text(), true, nil
		}
		// A piece that repeats may also be passed by.
		for at, passes := from.at, true; passes && at < len(filter.pieces); at++ {
			passes = filter.pieces[at].repeats
			for _, c := range s.choices(&filter.pieces[at], from) {
				s.budget -= 4 + len(from.alive)
				if s.budget < 0 {
					return "", false, errIntricate
				}
				if from == start && c == '$' && filter.skipsReserved {
					continue
				}
				next := s.extend(from, c, filter.after(at))
				if key := next.key(); !seen[key] {
					seen[key], line = true, append(line, next)
				}
			}
		}
	}
	return "", false, nil
}

// choices returns one byte for each way in which the piece can go on: those that
// mean something to a follower, and first one that stands for all the others.
func (s *search) choices(p *piece, from *spelling) []byte {
	if p.class == nil {
		return []byte{p.literal}
	}
	var special [256]bool
	special[0], special['/'], special['$'] = true, true, true
	for _, place := range from.alive {
		if pieces := s.followers[place.follower].pieces; int(place.at) < len(pieces) {
			special[pieces[place.at].literal] = true
		}
	}
	var choices []byte
	for i := range 256 {
		// From "x" on, which reads well in an example.
		if c := byte('x' + i); !special[c] && p.class(c) {
			choices = append(choices, c)
			break
		}
	}
	for c := 1; c < len(special); c++ { // no topic has a NUL
		if special[c] && p.class(byte(c)) {
			choices = append(choices, byte(c))
		}
	}
	s.budget -= 16
	return choices
}

func (s *search) extend(from *spelling, c byte, at int) *spelling {
	next := &spelling{previous: from, last: c, at: at}
	for _, p := range from.alive {
		if at, ok := s.followers[p.follower].advance(int(p.at), c, from.previous == nil); ok {
			next.alive = append(next.alive, place{p.follower, int32(at)})
		}
	}
	return next
}

func (s *search) isWanted(topic *spelling) bool {
	var matched [unwanted + 1]bool
	for _, p := range topic.alive {
		if f := &s.followers[p.follower]; f.ends(int(p.at)) {
			matched[f.side] = true
		}
	}
	return !matched[unwanted] && (matched[excepted] && !matched[unexcepted]) == s.wantsException
}

func (t *spelling) key() string {
	key := binary.AppendUvarint(make([]byte, 0, 32), uint64(t.at))
	for _, p := range t.alive {
		key = binary.AppendUvarint(binary.AppendUvarint(key, uint64(p.follower)), uint64(p.at))
	}
	return string(key)
}

func (t *spelling) text() string {
	var text []byte
	for ; t.previous != nil; t = t.previous {
		text = append(text, t.last)
	}
	slices.Reverse(text)
	return string(text)
}
