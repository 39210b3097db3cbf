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

// maxCarefulLooks bounds the search for the best moves, each of which looks at every hand of every table.
const maxCarefulLooks = 1 << 17

// assign deals every partition to a hand that reads its topic. Afterwards no
// partition could go to a hand that has two fewer than its own. Partitions
// leave a hand only to reach that, and the result depends on the input alone.
func assign(hands []*hand, partitions map[string]int) {
	readers := make(map[string][]*hand, len(partitions))
	for _, h := range hands {
		for topic := range h.held {
			readers[topic] = append(readers[topic], h)
		}
	}
	var tables []table
	seats := 0
	for _, topic := range slices.Sorted(maps.Keys(partitions)) {
		tables, seats = append(tables, table{topic, readers[topic]}), seats+len(readers[topic])
	}
	// Topics with few readers go first, and the rest fill in around them.
	slices.SortStableFunc(tables, func(a, b table) int { return cmp.Compare(len(a.hands), len(b.hands)) })
	for _, t := range tables {
		t.dealOrphans(partitions[t.topic])
	}
	for looks := 0; makeBestMove(tables); looks += seats {
		if looks > maxCarefulLooks {
			moveByTurns(tables)
			break
		}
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
	var line []seat
	for index := range partitions {
		if held[index] {
			continue
		}
		if line == nil {
			line = t.line()
		}
		first := line[0]
		first.take(t.topic, index)
		first.count++
		behind, _ := slices.BinarySearchFunc(line[1:], first, compareSeats)
		copy(line, line[1:behind+1])
		line[behind] = first
	}
}

// seat is a hand with its place at a table, and how many partitions it has there.
type seat struct {
	*hand
	count, place int
}

func compareSeats(a, b seat) int { return cmp.Or(a.load-b.load, a.count-b.count, a.place-b.place) }

// line returns the hands, the lightest first.
func (t table) line() []seat {
	line := make([]seat, len(t.hands))
	for place, h := range t.hands {
		line[place] = seat{h, len(h.held[t.topic]), place}
	}
	slices.SortFunc(line, compareSeats)
	return line
}

// moveByTurns has each table make its own best move in turn, until none has one. That may move a few more partitions than need be.
func moveByTurns(tables []table) {
	for turns := tables; ; {
		all := len(turns) == len(tables)
		turns = slices.DeleteFunc(slices.Clone(turns), func(t table) bool { return !makeBestMove([]table{t}) })
		if len(turns) == 0 && all {
			return
		} else if len(turns) == 0 {
			turns = tables
		}
	}
}

func makeBestMove(tables []table) bool {
	m, ok := bestMove(tables)
	if ok {
		m.to.take(m.topic, m.from.giveUp(m.topic))
	}
	return ok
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
