package group

import (
	"cmp"
	"maps"
	"slices"
)

// hand is one member's partitions while they are being dealt.
type hand struct {
	held map[string][]int // has an entry for each topic that the member reads
	load int
}

func newHand(held map[string][]int) *hand {
	h := &hand{held: held}
	for _, indexes := range held {
		h.load += len(indexes)
	}
	return h
}

// table is one topic with the hands that may take its partitions.
type table struct {
	topic string
	hands []*hand
}

// assign deals every partition to a hand that reads its topic. Afterwards no
// partition could go to a hand that has two fewer than its own. Partitions
// leave a hand only to reach that, and the result depends on the input alone.
func assign(hands []*hand, partitions map[string]int) {
	var tables []table
	for _, topic := range slices.Sorted(maps.Keys(partitions)) {
		t := table{topic: topic}
		for _, h := range hands {
			if _, reads := h.held[topic]; reads {
				t.hands = append(t.hands, h)
			}
		}
		tables = append(tables, t)
	}
	// Topics with few readers go first, and the rest fill in around them.
	slices.SortStableFunc(tables, func(a, b table) int { return cmp.Compare(len(a.hands), len(b.hands)) })
	for _, t := range tables {
		t.dealOrphans(partitions[t.topic])
	}
	for m, ok := bestMove(tables); ok; m, ok = bestMove(tables) {
		m.to.take(m.topic, m.from.giveUp(m.topic))
	}
	for _, h := range hands {
		for _, indexes := range h.held {
			slices.Sort(indexes)
		}
	}
}

func (t table) dealOrphans(partitions int) {
	held := make([]bool, partitions)
	for _, h := range t.hands {
		for _, index := range h.held[t.topic] {
			held[index] = true
		}
	}
	for index := range partitions {
		if !held[index] {
			t.lightest().take(t.topic, index)
		}
	}
}

func (t table) lightest() *hand {
	return slices.MinFunc(t.hands, func(a, b *hand) int {
		return cmp.Or(cmp.Compare(a.load, b.load), cmp.Compare(len(a.held[t.topic]), len(b.held[t.topic])))
	})
}

type move struct {
	topic    string
	from, to *hand
}

// bestMove takes from the fullest hand that can give, for the emptiest that can
// take, and of the topic that they share most unevenly. Every move lowers the
// sum of the loads' squares, so moves run out.
func bestMove(tables []table) (best move, ok bool) {
	for _, t := range tables {
		to := t.lightest()
		for _, from := range t.hands {
			if from.load < to.load+2 || len(from.held[t.topic]) == 0 {
				continue
			}
			if m := (move{t.topic, from, to}); !ok || m.beats(best) {
				best, ok = m, true
			}
		}
	}
	return best, ok
}

func (m move) beats(other move) bool {
	return cmp.Or(
		cmp.Compare(m.from.load, other.from.load),
		cmp.Compare(other.to.load, m.to.load),
		cmp.Compare(m.skew(), other.skew()),
	) > 0
}

func (m move) skew() int { return len(m.from.held[m.topic]) - len(m.to.held[m.topic]) }

func (h *hand) take(topic string, index int) {
	h.held[topic] = append(h.held[topic], index)
	h.load++
}

// giveUp parts with the partition taken last, which may not have been read yet.
func (h *hand) giveUp(topic string) int {
	indexes := h.held[topic]
	h.held[topic] = indexes[:len(indexes)-1]
	h.load--
	return indexes[len(indexes)-1]
}
