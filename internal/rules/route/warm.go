package route

// Where each message goes to a subscriber of its own, routing is mostly cache misses: a slot, a node and a label for
// each level. One topic after another they add up, but those of a short loop overlap (the row "devices" of bench).

const (
	// WarmBatch is how many topics are worth reading together.
	WarmBatch = 32
	// minWarmNodes is the size from which an index is unlikely to be in the CPU's cache.
	minWarmNodes = 4096
)

// IsCold reports whether [Batch.Warm] is worth its time: the index is large, and the topics so far have seldom repeated.
func (b *Batch[T]) IsCold() bool {
	return b.index.trie.table.size >= minWarmNodes && b.repeats <= WarmBatch*(1+len(b.byTopic.of)/8)
}

// Warm precedes the Add of up to [WarmBatch] topics. It reads the nodes that they lead to without a wildcard.
func (b *Batch[T]) Warm(topics []string) {
	t := &b.index.trie
	var walks [WarmBatch]walk[T]
	for _, kind := range [...]stepKind{wholeTopic, wholeLevel} {
		if t.root.kinds&kind == 0 {
			continue
		}
		for i, topic := range topics {
			walks[i] = walk[T]{at: &t.root, rest: topic}
		}
		for going := walks[:len(topics)]; len(going) > 0; {
			going = b.warmStep(going, kind)
		}
	}
}

// walk is a topic on its way down the trie.
type walk[T comparable] struct {
	at   *node[T]
	rest string
	hash uint32
}

// warmStep takes each walk to its next node, and returns those that go on. It trusts the marks, since a wrong node does no harm.
func (b *Batch[T]) warmStep(walks []walk[T], kind stepKind) []walk[T] {
	t, warmth := &b.index.trie.table, 0
	for i := range walks {
		w := &walks[i]
		label, rest := w.rest, ""
		if kind == wholeLevel {
			label, rest = cutLevel(w.rest)
		}
		w.hash, w.rest = step{kind, label}.hash(w.at.hash), rest
	}
	for i := range walks {
		slot := t.wrap(walks[i].hash)
		walks[i].at, warmth = t.nodes[slot], warmth+int(t.marks[slot])
	}
	found := walks[:0]
	for _, w := range walks {
		slot := t.wrap(w.hash)
		for t.marks[slot] != 0 && t.marks[slot] != markOf(w.hash) {
			slot = t.wrap(slot + 1)
		}
		if n := t.nodes[slot]; n != nil {
			found = append(found, walk[T]{at: n, rest: w.rest})
		}
	}
	for i := range found {
		n := found[i].at
		warmth += len(n.label) + len(n.tail) + n.members.len()
	}
	going := walks[:0]
	for _, w := range found {
		if w.at.label != "" {
			warmth += int(w.at.label[0])
		}
		if s := w.at.members.first.selector; s != nil {
			warmth += len(s.filters)
		}
		if w.rest != "" && w.at.kinds&wholeLevel != 0 {
			going = append(going, walk[T]{at: w.at, rest: w.rest[1:]})
		}
	}
	b.warmth += warmth
	return going
}
