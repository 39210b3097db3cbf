package disk

import (
	"maps"
	"math/rand/v2"
	"slices"
)

// sectorSize is the most that a drive writes atomically.
const sectorSize = 512

// history is what a [Sim] knows of a node beyond its present: what is safely on
// the drive, and the changes since, each of which a power cut may lose.
type history struct {
	children    map[string]*node
	nameChanges []nameChange

	content pages
	edits   []edit
}

// edit is a write, as the whole sectors that it left behind, or, with no
// sectors, a truncation.
type edit struct {
	offset  int64
	sectors []byte
	size    int64 // of the file afterwards
}

// past returns n's history. A node starts with nothing on the drive.
func (n *node) past() *history {
	if n.history == nil {
		n.history = &history{children: map[string]*node{}}
	}
	return n.history
}

func (n *node) recordWrite(offset, length int64) {
	if length == 0 {
		return
	}
	start := offset / sectorSize * sectorSize
	sectors := make([]byte, (offset+length-start+sectorSize-1)/sectorSize*sectorSize)
	n.content.read(sectors, start)
	n.past().edits = append(n.past().edits, edit{start, sectors, n.content.size})
}

func (n *node) recordTruncate() {
	n.past().edits = append(n.past().edits, edit{size: n.content.size})
}

// luck decides which unsynced changes reach the drive.
type luck struct {
	*rand.Rand
	odds float64
}

// newLuck favours the extremes, since losing all, none, or one sector of many
// would hardly ever come up by tossing a fair coin for each.
func newLuck(r *rand.Rand) luck {
	odds := []float64{0, 0.1, 0.5, 0.5, 0.9, 0.98, 1}
	return luck{r, odds[r.IntN(len(odds))]}
}

func (l luck) survives() bool { return l.Float64() < l.odds }

func always() bool { return true }

// replay makes those of the edits that survive, sector by sector, and returns
// the last length that did.
func replay(content *pages, edits []edit, survives func() bool) (size int64) {
	size = content.size
	for _, e := range edits {
		if survives() {
			size = e.size
			if e.sectors == nil {
				content.truncate(size)
			}
		}
		for at := 0; at < len(e.sectors); at += sectorSize {
			if survives() {
				content.write(e.sectors[at:at+sectorSize], e.offset+int64(at))
			}
		}
	}
	return size
}

func (n *node) sync() {
	h := n.past()
	for _, c := range h.nameChanges {
		c.apply(h.children)
		if c.move != nil {
			c.move.durable = true
		}
	}
	replay(&h.content, h.edits, always)
	h.content.truncate(n.content.size)
	h.nameChanges, h.edits = nil, nil
}

// failSync does as Linux does: pages that could not be written stay readable
// but count as clean, so no later sync writes them.
func (n *node) failSync(l luck) {
	h := n.past()
	h.content.truncate(replay(&h.content, h.edits, l.survives))
	h.edits = nil
}

// survivor returns what is found of n after a power cut, all of it durable. Moves
// holds the fate of each rename between folders, once it is drawn.
func (n *node) survivor(r *rand.Rand, moves map[*move]bool) *node {
	h, l := n.past(), newLuck(r)
	if n.children == nil {
		content := h.content.clone()
		size := replay(&content, h.edits, l.survives)
		if size < n.content.size && l.survives() {
			// A long write lengthens its file bit by bit.
			size = max(size, (size+r.Int64N(n.content.size-size))/sectorSize*sectorSize)
		}
		content.truncate(size)
		return &node{content: content, history: &history{content: content.clone()}}
	}
	children := maps.Clone(h.children)
	for _, c := range h.nameChanges {
		if c.survives(l, moves) {
			// Whichever earlier renames were lost, a file has one name at most.
			maps.DeleteFunc(children, func(_ string, child *node) bool { return child == c.node })
			c.apply(children)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(children)) {
		children[name] = children[name].survivor(r, moves)
	}
	return &node{children: children, history: &history{children: maps.Clone(children)}}
}

func (c nameChange) survives(l luck, moves map[*move]bool) bool {
	if c.move == nil {
		return l.survives()
	}
	if _, drawn := moves[c.move]; !drawn {
		moves[c.move] = c.move.durable || l.survives()
	}
	return moves[c.move]
}

// bytes returns the length of a file, or of all the files under a folder.
func (n *node) bytes() int64 {
	total := n.content.size
	for _, child := range n.children {
		total += child.bytes()
	}
	return total
}
