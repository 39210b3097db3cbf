package record

import (
	"encoding/binary"
	"hash/crc32"
	"math"
)

// MaxBodySize bounds a body, compressed or not.
const MaxBodySize = math.MaxInt32

// entry is what a record takes from those before it, resolved, so that it can
// be read alone.
type entry struct {
	// Positions in the plain records. An empty label is at 0.
	topic, sender, parts uint32

	delta uint32 // from the block's base offset
	place int32
	flags byte
}

// openBody verifies a body, and returns its plain records and their number.
func openBody(body []byte) (records []byte, count int, c codec, err error) {
	sum := len(body) - crc32.Size
	if sum < 1 || len(body) > MaxBodySize {
		return nil, 0, 0, malformed("impossible length")
	}
	if crc32.Checksum(body[:sum], castagnoli) != binary.LittleEndian.Uint32(body[sum:]) {
		return nil, 0, 0, malformed("the body fails its checksum")
	}
	shape := body[sum-1]
	numbers := sum - 1 - int(shape&0xf)
	if numbers < 0 {
		return nil, 0, 0, malformed("bad trailer")
	}
	s := scanner{data: body[numbers : sum-1]}
	records, count, c = body[:numbers], int(s.upTo(MaxBodySize)), codec(shape>>4)
	size := len(records)
	if c != plain {
		size = int(s.upTo(MaxBodySize))
	}
	if s.failed || s.more() || count > size {
		return nil, 0, 0, malformed("bad trailer")
	}
	if c != plain {
		records, err = c.expand(records, size)
	}
	return records, count, c, err
}

// index checks every record and fills in its entry.
func index(records []byte, entries []entry) error {
	var (
		s            = scanner{data: records}
		labels       = make([]uint32, 0, 32)
		e            entry
		delta, place int64
	)
	for i := range entries {
		e.flags = s.byte()
		if e.flags&hasGap != 0 {
			delta += int64(s.upTo(math.MaxInt32))
		}
		if e.flags&hasPlace != 0 {
			place += s.varint()
		}
		if e.flags&hasTopic != 0 {
			e.topic, labels = s.label(labels)
		}
		if e.flags&hasSender != 0 {
			e.sender, labels = s.label(labels)
			if e.sender != 0 && !validSender(records[e.sender:]) {
				s.fail()
			}
		}
		e.parts, e.delta, e.place = uint32(s.at), uint32(delta), int32(place)
		s.skipParts(e.flags)
		if s.failed || delta >= math.MaxInt32 || int64(e.place) != place {
			return malformed("bad record")
		}
		entries[i] = e
		delta++
		place++
	}
	if s.more() {
		return malformed("bytes after the last record")
	}
	return nil
}

func validSender(label []byte) bool {
	outer := scanner{data: label}
	s := scanner{data: outer.field()}
	for range 3 {
		s.field()
	}
	return !s.failed
}

// skipParts checks and passes over a record's own parts.
func (s *scanner) skipParts(flags byte) {
	if flags&hasKey != 0 {
		s.field()
	}
	if flags&hasValue != 0 {
		s.field()
	}
	if flags&hasExtensions != 0 && !validExtensions(s.field()) {
		s.fail()
	}
	if flags&hasHeaders != 0 {
		for range s.upTo(uint64(len(s.data) - s.at)) {
			s.field()
			s.field()
		}
	}
}
