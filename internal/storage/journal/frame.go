package journal

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
)

// A frame holds one entry. Numbers are little-endian; checksums are CRC-32C.
//
//	0      8       16     24       32       36     37     38  40         44           48
//	| salt | index | term | synced | length | type | mark | 0 | body sum | header sum | body…
//
// The salt is drawn anew each time a file is used, and both sums depend on it,
// so nothing left from an earlier use can pass for a frame. It also lets frames
// be found past a hole. Synced is the last index that was known to be durable
// when the frame was written.
//
// A mark is a frame with no entry. One follows every write, and is overwritten
// by the next: it tells old bytes in a recycled file from a torn write. It is
// written again after a sync, to declare the entries before it synced.
const frameHeaderSize = 48

// MaxEntryBytes is the most data that one entry can hold.
const MaxEntryBytes = 1 << 30

var (
	le         = binary.LittleEndian
	castagnoli = crc32.MakeTable(crc32.Castagnoli)
)

type salt uint64

// seed is the value from which a body's sum starts.
func (s salt) seed() uint32 { return uint32(s) ^ uint32(s>>32) }

type frame struct {
	index, synced Index
	term          uint64
	length        uint32
	entryType     uint8
	mark          bool
	bodySum       uint32
}

func newFrame(e Entry, s salt, synced Index) frame {
	f := frame{index: e.Index, synced: synced, term: e.Term, entryType: e.Type, bodySum: s.seed()}
	for _, part := range e.Data {
		f.length += uint32(len(part))
		f.bodySum = crc32.Update(f.bodySum, castagnoli, part)
	}
	return f
}

func (f frame) size() int64 { return frameHeaderSize + int64(f.length) }

func (f frame) appendHeader(b []byte, s salt) []byte {
	start := len(b)
	var mark byte
	if f.mark {
		mark = 1
	}
	b = le.AppendUint64(b, uint64(s))
	b = le.AppendUint64(b, uint64(f.index))
	b = le.AppendUint64(b, f.term)
	b = le.AppendUint64(b, uint64(f.synced))
	b = le.AppendUint32(b, f.length)
	b = append(b, f.entryType, mark, 0, 0)
	b = le.AppendUint32(b, f.bodySum)
	return appendSum(b, start)
}

// parseFrame decodes the header at the start of b, if it is a good one.
func parseFrame(b []byte, s salt) (frame, bool) {
	if !hasSum(b, frameHeaderSize) || salt(le.Uint64(b)) != s {
		return frame{}, false
	}
	f := frame{
		index:     Index(le.Uint64(b[8:])),
		term:      le.Uint64(b[16:]),
		synced:    Index(le.Uint64(b[24:])),
		length:    le.Uint32(b[32:]),
		entryType: b[36],
		mark:      b[37] != 0,
		bodySum:   le.Uint32(b[40:]),
	}
	return f, f.length <= MaxEntryBytes
}

// startsWithMark reports whether b starts with the mark before entry i. It ignores
// what differs between two writings of that mark, as a power cut may mix them.
func startsWithMark(b []byte, s salt, i Index) bool {
	mark := frame{index: i, mark: true}.appendHeader(nil, s)
	return len(b) >= frameHeaderSize && bytes.Equal(b[:24], mark[:24]) && bytes.Equal(b[32:44], mark[32:44])
}

// parseEntry decodes b, which must be exactly the frame of entry i.
func parseEntry(b []byte, s salt, i Index) (Entry, bool) {
	f, ok := parseFrame(b, s)
	if !ok || f.mark || f.index != i || f.size() != int64(len(b)) {
		return Entry{}, false
	}
	body := b[frameHeaderSize:]
	if crc32.Update(s.seed(), castagnoli, body) != f.bodySum {
		return Entry{}, false
	}
	return Entry{Index: i, Term: f.term, Type: f.entryType, Data: [][]byte{body}}, true
}

// appendSum appends the checksum of b[start:].
func appendSum(b []byte, start int) []byte {
	return le.AppendUint32(b, crc32.Checksum(b[start:], castagnoli))
}

// hasSum reports whether b starts with size bytes that end in their checksum.
func hasSum(b []byte, size int) bool {
	return len(b) >= size && crc32.Checksum(b[:size-4], castagnoli) == le.Uint32(b[size-4:])
}
