package route

import "hash/maphash"

// table finds a node by its parent and its step. Most look-ups find nothing, so
// the slots' marks are kept apart: at a byte each they stay in the processor's
// cache, and answer those without touching a node.
//
// Always: a quarter of the slots are free, and none lies between the slot that
// a node's hash picks and the one that it is in.
type table[T comparable] struct {
	marks []uint8 // 0 for a free slot; a power of two of them, or none
	nodes []*node[T]
	size  int
}

var seed = maphash.MakeSeed()

func (s step) hash(parent uint32) uint32 {
	h := uint64(parent)<<8 | uint64(s.kind)
	if s.label != "" {
		h ^= maphash.String(seed, s.label)
	}
	const goldenRatio = 0x9e3779b97f4a7c15 // spreads every bit into the upper half
	return uint32(h * goldenRatio >> 32)
}

func markOf(hash uint32) uint8 { return max(uint8(hash>>24), 1) }

func (t *table[T]) wrap(slot uint32) uint32 { return slot & uint32(len(t.marks)-1) }

// get returns the node or nil. The table must not be empty.
func (t *table[T]) get(parent *node[T], s step) *node[T] {
	hash := s.hash(parent.hash)
	for i := t.wrap(hash); t.marks[i] != 0; i = t.wrap(i + 1) {
		if t.marks[i] != markOf(hash) {
			continue
		}
		if n := t.nodes[i]; n.parent == parent && n.kind == s.kind && n.label == s.label {
			return n
		}
	}
	return nil
}

func (t *table[T]) add(n *node[T]) {
	t.size++
	if 4*t.size > 3*len(t.marks) {
		t.resize(max(2*len(t.marks), 4))
	}
	t.place(n)
}

func (t *table[T]) place(n *node[T]) {
	i := t.wrap(n.hash)
	for t.marks[i] != 0 {
		i = t.wrap(i + 1)
	}
	t.marks[i], t.nodes[i] = markOf(n.hash), n
}

func (t *table[T]) remove(n *node[T]) {
	hole := t.wrap(n.hash)
	for t.nodes[hole] != n {
		hole = t.wrap(hole + 1)
	}
	// Each later node that was pushed past the hole moves back into it.
	for i := t.wrap(hole + 1); t.marks[i] != 0; i = t.wrap(i + 1) {
		if t.wrap(i-t.nodes[i].hash) >= t.wrap(i-hole) {
			t.marks[hole], t.nodes[hole] = t.marks[i], t.nodes[i]
			hole = i
		}
	}
	t.marks[hole], t.nodes[hole] = 0, nil
	t.size--
	if t.size < len(t.marks)/8 {
		t.resize(len(t.marks) / 2)
	}
}

func (t *table[T]) resize(slots int) {
	old := t.nodes
	t.marks, t.nodes = make([]uint8, slots), make([]*node[T], slots)
	for _, n := range old {
		if n != nil {
			t.place(n)
		}
	}
}
