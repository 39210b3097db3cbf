package main

import (
	"bytes"
	"encoding/binary"
	"fmt"

	"github.com/fanlog/fanlog/bench/contestant"
)

// A traffic draws each message's topic, key and size from a hash of its publisher
// and its place. So every contestant gets the same messages, and a reader can check
// all of one without a record of what was sent.
type traffic struct {
	topics            uint64 // the first so many of the leaves
	keys              uint64 // 0 for messages without a key
	smallest, largest uint64 // of the values
}

var (
	mixedTraffic = traffic{topics: uint64(len(contestant.Leaves)), keys: 10_000, smallest: 16, largest: 240}
	// uniformTraffic has values of the same mean size.
	uniformTraffic = traffic{topics: 1, smallest: valueSize, largest: valueSize}
)

// mixed is the headline's workload: 40 topics under one created topic, values of
// 16 to 240 bytes, and 10,000 keys over 6 partitions.
func mixed() workload {
	w := batches()
	w.Tree, w.Partitions, w.traffic, w.valueSize = true, 6, &mixedTraffic, int(mixedTraffic.largest)
	return w
}

func mixedSingly(publishers int) workload {
	w := mixed()
	w.publishers, w.batch = publishers, 1
	return w
}

// uniform keeps a mixed workload's readers, and sends them one topic and one size,
// with no keys and no partitions.
func (w workload) uniform() workload {
	w.Partitions, w.traffic = 0, &uniformTraffic
	return w
}

// ofMixed marks entries as measuring the mixed workload.
func ofMixed(entries []entry) []entry {
	for i := range entries {
		entries[i].workload = "mixed"
	}
	return entries
}

const keySize = len("key-0000")

// keyText has all of the keys end to end, which is kinder to the cache than a slice each.
var keyText = func() (text []byte) {
	for n := range mixedTraffic.keys {
		text = fmt.Appendf(text, "key-%04d", n)
	}
	return text
}()

// A draw is what a message is like.
type draw struct{ leaf, key, size int }

func (t *traffic) draw(lane, place uint32) draw {
	const odd = 0x9e3779b97f4a7c15
	h := (uint64(lane)<<32 | uint64(place)) * odd
	h = (h ^ h>>32) * odd
	h ^= h >> 32
	return draw{
		leaf: int(h & 0xffff * t.topics >> 16),
		size: int(t.smallest + h>>16&0xffff*(t.largest-t.smallest+1)>>16),
		key:  int(h >> 32 * t.keys >> 32),
	}
}

func (t *traffic) key(d draw) []byte {
	if t.keys == 0 {
		return nil
	}
	return keyText[d.key*keySize:][:keySize]
}

// fill makes a lane's messages from a place on. Their values must have room.
func (t *traffic) fill(batch []contestant.Message, lane, first uint32) {
	for i := range batch {
		place := first + uint32(i)
		m, d := &batch[i], t.draw(lane, place)
		m.Leaf = &contestant.Leaves[d.leaf]
		m.Topic, m.Key, m.Value = m.Leaf.Topic, t.key(d), m.Value[:d.size]
		stamp(m.Value, lane, place)
	}
}

// tally counts so many of a lane's messages, from a place on, by their leaves.
func (t *traffic) tally(lane, first uint32, messages int) []int64 {
	counts := make([]int64, t.topics)
	for i := range uint32(messages) {
		counts[t.draw(lane, first+i).leaf]++
	}
	return counts
}

// identify returns where a message belongs, if it is whole and of one of so many lanes.
func (t *traffic) identify(m contestant.Received, lanes int) (lane, place uint32, d draw, err error) {
	if len(m.Value) < stampSize {
		return 0, 0, d, fmt.Errorf("a value has only %d bytes", len(m.Value))
	}
	d = t.draw(binary.BigEndian.Uint32(m.Value), binary.BigEndian.Uint32(m.Value[4:]))
	lane, place, err = readStamp(m.Value, d.size, lanes)
	leaf := &contestant.Leaves[d.leaf]
	switch {
	case err != nil:
	case m.Topic != leaf.Topic && m.Topic != leaf.Subject:
		err = fmt.Errorf("a message has the topic %q in place of %q", m.Topic, leaf.Topic)
	case !bytes.Equal(m.Key, t.key(d)):
		err = fmt.Errorf("a message has the key %q in place of %q", m.Key, t.key(d))
	}
	return lane, place, d, err
}

// inOrder checks that each lane's messages come whole and in order, with no repeat,
// and with no gap but for those that the reader does not want.
func (t *traffic) inOrder(lanes int, wants func(*contestant.Leaf) bool) check {
	next, wanted := make([]uint32, lanes), make([]bool, t.topics)
	for i := range wanted {
		wanted[i] = wants(&contestant.Leaves[i])
	}
	return func(m contestant.Received) error {
		lane, place, d, err := t.identify(m, lanes)
		if err != nil {
			return err
		}
		if !wanted[d.leaf] {
			return fmt.Errorf("a message of %s came to a reader that does not want it", m.Topic)
		}
		due := next[lane]
		for due < place && !wanted[t.draw(lane, due).leaf] {
			due++
		}
		if place != due {
			return fmt.Errorf("lane %d brought message %d in place of %d", lane, place, due)
		}
		next[lane] = place + 1
		return nil
	}
}

// inKeyOrder checks that a lane's messages of each key come whole and in order,
// with no repeat. A gap shows in the reader's count.
func (t *traffic) inKeyOrder(lanes int) check {
	least := make([]uint32, lanes*int(t.keys))
	return func(m contestant.Received) error {
		lane, place, d, err := t.identify(m, lanes)
		if err != nil {
			return err
		}
		i := d.key*lanes + int(lane)
		if place < least[i] {
			return fmt.Errorf("lane %d brought message %d of %s after message %d", lane, place, m.Key, least[i]-1)
		}
		least[i] = place + 1
		return nil
	}
}

// once checks that each message comes whole and once, in any order. Any number of
// goroutines may call it at once.
func (t *traffic) once(lanes int) check {
	seen := make([]attendance, lanes)
	return func(m contestant.Received) error {
		lane, place, _, err := t.identify(m, lanes)
		if err != nil {
			return err
		}
		return seen[lane].mark(place)
	}
}
