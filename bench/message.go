package main

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"strconv"
	"sync"
	"time"

	"github.com/fanlog/fanlog/bench/contestant"
)

// A value says where it belongs, so that a reader can check it:
//
//	lane (4 bytes) | place in the lane (4) | filler
//
// Every contestant keeps order within a lane, which is a publisher, or one of its
// keys where it takes them in turn.
const (
	valueSize = 128 // the usual
	stampSize = 8
)

// filler is cut differently for each message, so that a value compresses poorly.
var filler = func() []byte {
	b := make([]byte, 2<<16)
	_, _ = rand.NewChaCha8([32]byte{}).Read(b)
	return b
}()

// fillerFor returns the filler of a value of that size, or else as much of its
// start as there is. The rest repeats it.
func fillerFor(lane, place uint32, size int) []byte {
	start := filler[uint16((lane*31+place)*valueSize+place>>9):]
	return start[:min(size-stampSize, 1<<16)]
}

// stamp overwrites a value with that of a place in a lane.
func stamp(value []byte, lane, place uint32) {
	binary.BigEndian.PutUint32(value, lane)
	binary.BigEndian.PutUint32(value[4:], place)
	for fill, rest := fillerFor(lane, place, len(value)), value[stampSize:]; len(rest) > 0; {
		rest = rest[copy(rest, fill):]
	}
}

// readStamp returns where a value belongs, if it is whole and of one of so many lanes.
func readStamp(value []byte, size, lanes int) (lane, place uint32, err error) {
	if len(value) != size {
		return 0, 0, fmt.Errorf("a value has %d bytes in place of %d", len(value), size)
	}
	lane, place = binary.BigEndian.Uint32(value), binary.BigEndian.Uint32(value[4:])
	fill, rest := fillerFor(lane, place, size), value[stampSize:]
	for len(rest) > len(fill) && bytes.HasPrefix(rest, fill) {
		rest = rest[len(fill):]
	}
	if lane >= uint32(lanes) || !bytes.HasPrefix(fill, rest) {
		return 0, 0, fmt.Errorf("a value is damaged: %.128x", value)
	}
	return lane, place, nil
}

// A source makes one publisher's messages. Without traffic to draw from, it takes
// its keys in turn.
type source struct {
	traffic   *traffic
	keys      [][]byte
	firstLane uint32
	made      int64
	batch     []contestant.Message
}

func newSource(w workload, publisher int) *source {
	s := &source{traffic: w.traffic, keys: make([][]byte, w.lanesEach()), firstLane: uint32(publisher * w.lanesEach())}
	for i := range w.keys {
		s.keys[i] = strconv.AppendInt([]byte("key-"), int64(i), 10)
	}
	for range w.batch {
		m := contestant.Message{Value: make([]byte, w.valueSize)}
		if w.scheduled {
			m.Delay = 24*time.Hour + rand.N(24*time.Hour)
		}
		s.batch = append(s.batch, m)
	}
	return s
}

// next returns a batch, which is valid until the next call.
func (s *source) next() []contestant.Message {
	if s.traffic != nil {
		s.traffic.fill(s.batch, s.firstLane, uint32(s.made))
		s.made += int64(len(s.batch))
		return s.batch
	}
	for i := range s.batch {
		key, place := s.made%int64(len(s.keys)), uint32(s.made/int64(len(s.keys)))
		m, lane := &s.batch[i], s.firstLane+uint32(key)
		m.Key = s.keys[key]
		stamp(m.Value, lane, place)
		s.made++
	}
	return s.batch
}

// A check fails for a message that should not have come next.
type check func(contestant.Received) error

// inOrder checks that each lane's messages come whole, with no gap or repeat.
func inOrder(size, lanes int) check {
	next := make([]uint32, lanes)
	return func(m contestant.Received) error {
		lane, place, err := readStamp(m.Value, size, lanes)
		switch {
		case err != nil:
			return err
		case place != next[lane]:
			return fmt.Errorf("lane %d brought message %d in place of %d", lane, place, next[lane])
		}
		next[lane]++
		return nil
	}
}

// An attendance notes which of a lane's messages have come, to readers that share it.
type attendance struct {
	mu   sync.Mutex
	seen []bool // by place
}

func (a *attendance) mark(place uint32) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	for int(place) >= len(a.seen) {
		a.seen = append(a.seen, false)
	}
	if a.seen[place] {
		return fmt.Errorf("message %d came twice", place)
	}
	a.seen[place] = true
	return nil
}
