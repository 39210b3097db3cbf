package state

import (
	"bytes"

	"github.com/tidwall/btree"
)

// maxGapsSize bounds the memory of one finder's gaps.
const maxGapsSize = 4 << 20

// A gap is a range that holds no live key. Always: from < to, and to is outside.
type gap struct{ from, to []byte }

func (g gap) size() int { return entryOverhead + len(g.from) + len(g.to) }

// gaps remembers the runs of tombstones that seeks have crossed. Without it,
// draining a prefix from its front would cross them all again for each key.
// Gaps never overlap. They describe the contents, not a layer, so checkpoints
// and merges leave them true, and forgetting one costs only time.
type gaps struct {
	tree          *btree.BTreeG[gap]
	size, maxSize int
}

func newGaps() gaps {
	less := func(a, b gap) bool { return bytes.Compare(a.to, b.to) < 0 }
	return gaps{tree: btree.NewBTreeGOptions(less, btree.Options{NoLocks: true}), maxSize: maxGapsSize}
}

// limit forgets all gaps if they take more than size.
func (gs *gaps) limit(size int) {
	if gs.size > size {
		*gs = newGaps()
	}
	gs.maxSize = size
}

// next returns the first gap that ends after key.
func (gs *gaps) next(key []byte) (found gap, ok bool) {
	gs.tree.Ascend(gap{to: key}, func(g gap) bool {
		found, ok = g, !bytes.Equal(g.to, key)
		return !ok
	})
	return found, ok
}

// around returns the gap that key lies in.
func (gs *gaps) around(key []byte) (gap, bool) {
	g, ok := gs.next(key)
	return g, ok && bytes.Compare(g.from, key) <= 0
}

// add records a gap, joining it with those that it overlaps. No gap may lie
// around to.
func (gs *gaps) add(from, to []byte) {
	joined := gap{bytes.Clone(from), bytes.Clone(to)}
	for {
		g, ok := gs.next(from)
		if !ok || bytes.Compare(g.from, to) >= 0 {
			break
		}
		if bytes.Compare(g.from, joined.from) < 0 {
			joined.from = g.from
		}
		gs.remove(g)
	}
	gs.insert(joined)
}

// fill cuts key, which is now live, out of its gap. It keeps key.
func (gs *gaps) fill(key []byte) {
	if g, ok := gs.around(key); ok {
		gs.remove(g)
		gs.insert(gap{g.from, key})
		gs.insert(gap{successor(nil, key), g.to})
	}
}

func (gs *gaps) insert(g gap) {
	if bytes.Equal(g.from, g.to) {
		return
	}
	gs.limit(gs.maxSize)
	gs.tree.Set(g)
	gs.size += g.size()
}

func (gs *gaps) remove(g gap) {
	gs.tree.Delete(g)
	gs.size -= g.size()
}
