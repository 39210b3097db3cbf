package route

import (
	"hash/maphash"
	"math/bits"
	"slices"
)

// member is one subscriber of an index. Its zero value is none.
type member[T comparable] struct {
	selector *Selector
	value    T
}

// members is the set of subscribers that share a filter. Most filters have
// one, which needs no memory beyond its node.
type members[T comparable] struct {
	first  member[T] // zero only if the set is empty
	others *crowd[T] // nil rather than empty
}

type crowd[T comparable] struct {
	list   []member[T]
	places map[member[T]]int // in list; nil while that is short enough to scan
}

const maxScannedMembers = 16

func (s *members[T]) len() int {
	switch {
	case s.others != nil:
		return 1 + len(s.others.list)
	case s.first.selector != nil:
		return 1
	}
	return 0
}

func (s *members[T]) at(i int) member[T] {
	if i == 0 {
		return s.first
	}
	return s.others.list[i-1]
}

// add reports whether m is new.
func (s *members[T]) add(m member[T]) bool {
	switch {
	case s.first.selector == nil:
		s.first = m
	case s.first == m, s.others.place(m) >= 0:
		return false
	case s.others == nil:
		s.others = &crowd[T]{list: []member[T]{m}}
	default:
		s.others.push(m)
	}
	return true
}

// remove reports whether m was there.
func (s *members[T]) remove(m member[T]) bool {
	switch i := s.others.place(m); {
	case i >= 0:
		s.others.delete(i)
	case s.first != m:
		return false
	case s.others == nil:
		s.first = member[T]{}
	default:
		last := len(s.others.list) - 1
		s.first = s.others.list[last]
		s.others.delete(last)
	}
	if s.others != nil && len(s.others.list) == 0 {
		s.others = nil
	}
	return true
}

// place returns where m is in the list, or -1.
func (c *crowd[T]) place(m member[T]) int {
	if c == nil {
		return -1
	}
	if c.places == nil {
		return slices.Index(c.list, m)
	}
	if i, ok := c.places[m]; ok {
		return i
	}
	return -1
}

func (c *crowd[T]) push(m member[T]) {
	c.list = append(c.list, m)
	if c.places == nil {
		c.mapPlaces()
		return
	}
	c.places[m] = len(c.list) - 1
}

func (c *crowd[T]) delete(i int) {
	last := len(c.list) - 1
	if c.places != nil {
		c.places[c.list[last]] = i
		delete(c.places, c.list[i])
	}
	c.list[i] = c.list[last]
	c.list = slices.Delete(c.list, last, last+1)
	// Neither a slice nor a map gives memory back by itself.
	if len(c.list) < cap(c.list)/4 {
		c.list = slices.Clone(c.list)
		c.mapPlaces()
	}
}

func (c *crowd[T]) mapPlaces() {
	c.places = nil
	if len(c.list) <= maxScannedMembers {
		return
	}
	c.places = make(map[member[T]]int, len(c.list))
	for i, m := range c.list {
		c.places[m] = i
	}
}

// seen is the set of members that one Match has met. Unlike a map's, the cost
// of emptying it follows its latest use rather than its largest.
type seen[T comparable] struct {
	slots []member[T] // open addressing; all zero beyond its length
}

// add reports whether m is new. At most bound members come before a reset.
func (s *seen[T]) add(m member[T], bound int) bool {
	if len(s.slots) == 0 {
		size := 2 << bits.Len(uint(bound))
		s.slots = slices.Grow(s.slots, size)[:size]
	}
	for i := maphash.Comparable(seed, m); ; i++ {
		switch slot := &s.slots[i&uint64(len(s.slots)-1)]; {
		case slot.selector == nil:
			*slot = m
			return true
		case *slot == m:
			return false
		}
	}
}

func (s *seen[T]) reset() {
	clear(s.slots)
	s.slots = s.slots[:0]
}
