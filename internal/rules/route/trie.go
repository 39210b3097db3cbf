package route

import (
	"cmp"
	"slices"
)

// trie holds filters as paths of steps. It is flat: no node lists its children,
// and one hash table finds a child by its parent and its step. A filter without
// wildcards is a single step, so for those the table is a plain hash map.
//
// A path stops as soon as it is the only one, and its last node keeps the rest
// as text. A filter thus costs about one node, whatever its depth:
//
//	root ─┬─ wholeTopic "users/new"                       users/new
//	      ├─ topicPrefix "room:"                          room:*
//	      └─ wholeLevel "orders" ─┬─ anyLevel, "/paid"    orders/*/paid
//	                              └─ zeroOrMore           orders/#
type trie[T comparable] struct {
	root  node[T]
	table table[T] // all the other nodes

	// A prefix is found by trying each length that some label has.
	topicPrefixes, levelPrefixes lengths
}

// Always: a node other than the root has members or children, and one with a
// tail has no children.
type node[T comparable] struct {
	parent *node[T]
	label  string
	hash   uint32
	kind   stepKind
	// kinds has those of all the children, and may keep those of past ones.
	kinds    stepKind
	syntax   syntax // of the tail
	children uint32
	tail     string // what the members' filter asks of the remaining levels
	members  members[T]
}

// insert returns the node of a filter, which the caller must give a member.
func (t *trie[T]) insert(f filter) *node[T] {
	n := &t.root
	for next, tail := f.firstStep(); ; next, tail = f.syntax.cutStep(tail[1:]) {
		child := t.child(n, next)
		if child == nil {
			return t.link(n, next, filter{tail, f.syntax})
		}
		if child.tail != "" && !child.endsWith(tail, f.syntax) {
			t.unfold(child)
		}
		if child.endsWith(tail, f.syntax) {
			return child
		}
		n = child
	}
}

// find returns the node of a filter, or nil.
func (t *trie[T]) find(f filter) *node[T] {
	n := &t.root
	for next, tail := f.firstStep(); ; next, tail = f.syntax.cutStep(tail[1:]) {
		n = t.child(n, next)
		if n == nil || n.endsWith(tail, f.syntax) {
			return n
		}
		if tail == "" {
			return nil
		}
	}
}

func (n *node[T]) endsWith(tail string, s syntax) bool {
	return n.tail == tail && (tail == "" || n.syntax == s)
}

// unfold moves the members of n one step down their tail.
func (t *trie[T]) unfold(n *node[T]) {
	next, tail := n.syntax.cutStep(n.tail[1:])
	t.link(n, next, filter{tail, n.syntax}).members = n.members
	n.tail, n.members = "", members[T]{}
}

// prune drops n and its ancestors, as far as they lead to no member.
func (t *trie[T]) prune(n *node[T]) {
	for ; n != &t.root && n.children == 0 && n.members.len() == 0; n = n.parent {
		t.unlink(n)
	}
}

// match appends the nodes whose members' filters match the topic.
func (t *trie[T]) match(topic string, hits []*node[T]) []*node[T] {
	hits = t.visit(t.child(&t.root, step{wholeTopic, topic}), "", hits)
	for _, l := range t.topicPrefixes {
		if l.bytes > len(topic) {
			break
		}
		hits = t.visit(t.child(&t.root, step{topicPrefix, topic[:l.bytes]}), "", hits)
	}
	kinds := t.root.kinds
	if reserved(topic) {
		kinds &^= anyLevel | oneOrMore | zeroOrMore
	}
	return t.descend(&t.root, kinds, topic, hits)
}

// visit goes on from n, which may be nil, with what [cutLevel] has left of the topic.
func (t *trie[T]) visit(n *node[T], rest string, hits []*node[T]) []*node[T] {
	if n == nil {
		return hits
	}
	if n.members.len() > 0 && n.syntax.matchTail(n.tail, rest) {
		hits = append(hits, n)
	}
	switch {
	case n.children == 0:
		return hits
	case rest == "":
		return t.visit(t.child(n, step{kind: zeroOrMore}), "", hits)
	}
	return t.descend(n, n.kinds, rest[1:], hits)
}

// descend visits the children, of the given kinds, that accept the first level of path.
func (t *trie[T]) descend(n *node[T], kinds stepKind, path string, hits []*node[T]) []*node[T] {
	level, rest := cutLevel(path)
	hits = t.visit(t.child(n, step{wholeLevel, level}), rest, hits)
	if kinds&levelPrefix != 0 {
		for _, l := range t.levelPrefixes {
			if l.bytes > len(level) {
				break
			}
			hits = t.visit(t.child(n, step{levelPrefix, level[:l.bytes]}), rest, hits)
		}
	}
	if kinds&anyLevel != 0 {
		hits = t.visit(t.child(n, step{kind: anyLevel}), rest, hits)
	}
	if kinds&oneOrMore != 0 {
		hits = t.visit(t.child(n, step{kind: oneOrMore}), "", hits)
	}
	if kinds&zeroOrMore != 0 {
		hits = t.visit(t.child(n, step{kind: zeroOrMore}), "", hits)
	}
	return hits
}

func (t *trie[T]) child(parent *node[T], s step) *node[T] {
	if parent.kinds&s.kind == 0 {
		return nil
	}
	return t.table.get(parent, s)
}

func (t *trie[T]) link(parent *node[T], s step, tail filter) *node[T] {
	n := &node[T]{parent: parent, kind: s.kind, label: s.label, hash: s.hash(parent.hash), tail: tail.text, syntax: tail.syntax}
	t.table.add(n)
	parent.children++
	parent.kinds |= s.kind
	t.countPrefix(n, +1)
	return n
}

func (t *trie[T]) unlink(n *node[T]) {
	t.table.remove(n)
	n.parent.children--
	if n.parent.children == 0 {
		n.parent.kinds = 0
	}
	t.countPrefix(n, -1)
}

func (t *trie[T]) countPrefix(n *node[T], change int) {
	switch n.kind {
	case topicPrefix:
		t.topicPrefixes.count(len(n.label), change)
	case levelPrefix:
		t.levelPrefixes.count(len(n.label), change)
	}
}

// lengths counts labels by their length, shortest first.
type lengths []length

type length struct{ bytes, labels int }

func (ls *lengths) count(bytes, change int) {
	i, found := slices.BinarySearchFunc(*ls, bytes, func(l length, bytes int) int { return cmp.Compare(l.bytes, bytes) })
	if !found {
		*ls = slices.Insert(*ls, i, length{bytes: bytes})
	}
	(*ls)[i].labels += change
	if (*ls)[i].labels == 0 {
		*ls = slices.Delete(*ls, i, i+1)
	}
}
