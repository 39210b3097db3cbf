package queue

import (
	"cmp"
	"encoding/binary"
	"iter"
	"math"
	"slices"
	"sort"
	"unsafe"

	"github.com/fanlog/fanlog/internal/storage/codec"
	"github.com/fanlog/fanlog/internal/storage/record"
)

// MaxSelection bounds the messages of a selection, since reading any of them loads it all.
const MaxSelection = 4096

// selectionID is never used twice. Zero stands for none.
type selectionID uint64

// selection lists messages of one commit in the order of their publishing, wherever each is
// stored and whatever its size. All queues that get just those messages share it, and hold a run
// of it as they would of a partition. It never changes, so it can be read without a lock.
type selection struct {
	messages []selected
	parts    []selectionPart
	logs     []logCount
	// smallest and largest are sizes of messages.
	smallest, largest int64
	// shared reports that several queues had it when it was made or loaded. Only speed depends on it.
	shared bool
}

type selected struct {
	part, index uint16 // among the part's offsets
	end         uint32 // the bytes of this message and all before it
}

// selectionPart is messages of a selection that are in one partition, in rising order.
type selectionPart struct {
	source  record.Source
	offsets []record.Offset
	places  []uint16
}

type logCount struct {
	log   record.LogID
	count int64
}

// Stored is a message that a selection is made of.
type Stored struct {
	Ref
	Bytes uint32
}

func newSelection(messages []Stored) *selection {
	s := &selection{messages: make([]selected, len(messages)), smallest: math.MaxInt64}
	var numbers record.SourceMap[uint16]
	var counts []uint16
	var newest []record.Offset
	var bytes uint32
	for i, m := range messages {
		part, known := numbers.Get(m.Source)
		// Offsets go back where a deleted topic's partitions have all gone to the hidden log.
		if !known || m.Offset <= newest[part] {
			part = uint16(len(s.parts))
			numbers.Put(m.Source, part)
			s.parts, counts = append(s.parts, selectionPart{source: m.Source}), append(counts, 0)
			newest = append(newest, 0)
		}
		bytes, newest[part] = bytes+m.Bytes, m.Offset
		s.messages[i] = selected{part, counts[part], bytes}
		s.smallest, s.largest = min(s.smallest, int64(m.Bytes)), max(s.largest, int64(m.Bytes))
		counts[part]++
	}
	offsets, places := make([]record.Offset, len(messages)), make([]uint16, len(messages))
	for i, n := range counts {
		p := &s.parts[i]
		p.offsets, p.places, offsets, places = offsets[:n], places[:n], offsets[n:], places[n:]
		s.logs = append(s.logs, logCount{p.source.Log, int64(n)})
	}
	for i, m := range s.messages {
		s.parts[m.part].offsets[m.index], s.parts[m.part].places[m.index] = messages[i].Offset, uint16(i)
	}
	s.logs = sumByLog(s.logs)
	return s
}

func sumByLog(counts []logCount) []logCount {
	slices.SortFunc(counts, func(a, b logCount) int { return cmp.Compare(a.log, b.log) })
	sums := counts[:1]
	for _, c := range counts[1:] {
		if last := &sums[len(sums)-1]; last.log == c.log {
			last.count += c.count
		} else {
			sums = append(sums, c)
		}
	}
	return sums
}

// selectedBytes is the memory that a selection takes for each message.
const selectedBytes = int(unsafe.Sizeof(selected{}) + unsafe.Sizeof(record.Offset(0)) + unsafe.Sizeof(uint16(0)))

func (s *selection) footprint() int {
	return int(unsafe.Sizeof(*s)) + len(s.messages)*selectedBytes + len(s.parts)*int(unsafe.Sizeof(selectionPart{}))
}

// weight is how many runs take as long to handle as the selection does to load.
func (s *selection) weight() int { return len(s.messages) / 16 }

func (s *selection) ref(place int) Ref {
	m := s.messages[place]
	p := &s.parts[m.part]
	return Ref{p.source, p.offsets[m.index]}
}

// bytesBefore is the size of the messages before a place.
func (s *selection) bytesBefore(place int) int64 {
	if place == 0 {
		return 0
	}
	return int64(s.messages[place-1].end)
}

func (s *selection) size(place int) int64 { return s.bytesBefore(place+1) - s.bytesBefore(place) }

// fitting counts those of a run's first messages that take so many bytes at most.
func (s *selection) fitting(r *Run, bytes int64) int {
	from := int(r.Offset)
	limit := s.bytesBefore(from) + min(bytes, int64(r.Bytes))
	return sort.Search(int(r.Count), func(i int) bool { return int64(s.messages[from+i].end) > limit })
}

// leading counts those of a run's first messages whose sizes are all within a limit, or all past it.
func (s *selection) leading(r *Run, limit int64, within bool) int32 {
	if s.largest <= limit || s.smallest > limit {
		if within == (s.largest <= limit) {
			return r.Count
		}
		return 0
	}
	n := int32(0)
	for n < r.Count && within == (s.size(int(r.Offset)+int(n)) <= limit) {
		n++
	}
	return n
}

// offsets yields a run's messages by partition, in no order. A partition may come more than once.
func (s *selection) offsets(r *Run) iter.Seq2[record.Source, []record.Offset] {
	from, to := int(r.Offset), int(r.Offset)+int(r.Count)
	return func(yield func(record.Source, []record.Offset) bool) {
		if to-from <= len(s.parts) {
			for _, m := range s.messages[from:to] {
				if p := &s.parts[m.part]; !yield(p.source, p.offsets[m.index:][:1]) {
					return
				}
			}
			return
		}
		for i := range s.parts {
			p := &s.parts[i]
			first, _ := slices.BinarySearch(p.places, uint16(from))
			end, _ := slices.BinarySearch(p.places, uint16(to))
			if first < end && !yield(p.source, p.offsets[first:end]) {
				return
			}
		}
	}
}

// A selection is stored as its partitions and then its messages:
//
//	count  (log  partition  first offset)…  count  (2 × partition's number + skips  [offsets skipped]  bytes)…
//
// So a message takes two or three bytes, once for all queues.
func (s *selection) encode() []byte {
	firsts := make([]Ref, len(s.parts))
	for i, p := range s.parts {
		firsts[i] = Ref{p.source, p.offsets[0]}
	}
	b := codec.Encode(make([]byte, 0, 16*len(firsts)+3*len(s.messages)), func(c *codec.Coder) { codec.Slice(c, &firsts, CodeRef) })
	// A checkpoint does this under the lock, for every message that still waits (the row "publish-batch" of bench).
	b = binary.AppendUvarint(b, uint64(len(s.messages)))
	var before uint32
	for _, m := range s.messages {
		var skipped record.Offset
		if offsets := s.parts[m.part].offsets; m.index > 0 {
			skipped = offsets[m.index] - offsets[m.index-1] - 1
		}
		if skipped == 0 {
			b = binary.AppendUvarint(b, 2*uint64(m.part))
		} else {
			b = binary.AppendVarint(binary.AppendUvarint(b, 2*uint64(m.part)+1), int64(skipped))
		}
		b, before = binary.AppendUvarint(b, uint64(m.end-before)), m.end
	}
	return b
}

func decodeSelection(encoded []byte) (*selection, error) {
	var messages []Stored
	if err := codec.Decode(encoded, func(c *codec.Coder) { messages = readSelected(c) }); err != nil {
		return nil, err
	}
	if len(messages) == 0 || len(messages) > MaxSelection {
		return nil, codec.ErrMalformed
	}
	return newSelection(messages), nil
}

func readSelected(c *codec.Coder) (messages []Stored) {
	var next []Ref // in each partition
	codec.Slice(c, &next, CodeRef)
	codec.Slice(c, &messages, func(c *codec.Coder, m *Stored) {
		var tag uint32
		codec.Uint(c, &tag)
		if int(tag/2) >= len(next) {
			c.Reject(codec.ErrMalformed)
			return
		}
		expected := &next[tag/2]
		if tag%2 == 1 {
			codeDelta(c, &m.Offset, expected.Offset)
			expected.Offset = m.Offset
		}
		m.Ref = *expected
		expected.Offset++
		codec.Uint(c, &m.Bytes)
	})
	return messages
}
